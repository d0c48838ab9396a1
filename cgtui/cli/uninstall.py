"""`cgtui uninstall`: takes out what `cgtui install` added."""

import click


@click.command("uninstall")
def command() -> None:
    """Take the plugin out of Claude Code. Your config and recorded data stay."""
    from cgtui.cli.client.installation import Installation
    from cgtui.paths import Home

    was_installed = Installation(Home.locate()).uninstall()
    click.echo("Uninstalled. New sessions run without cgtui." if was_installed else "It is not installed.")
