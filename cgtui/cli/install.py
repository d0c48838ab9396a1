"""`cgtui install`: the plugin, for every Claude Code of this user."""

import shutil

import click

from cgtui.cli.output import is_interactive, printable, warn
from cgtui.errors import UserError


@click.command("install")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def command(yes: bool) -> None:
    """Add the plugin to every Claude Code of this user.

    It works in the terminal, the IDE and the desktop app, and sets no base URL.
    `cgtui uninstall` takes it out.
    """
    from cgtui.agents.claude.plugin import why_not_loaded
    from cgtui.agents.claude.settings import UserSettings
    from cgtui.cli.client.installation import Installation
    from cgtui.cli.client.queries import loaded_settings, version_of
    from cgtui.paths import Home

    installation, client = Installation(Home.locate()), shutil.which("claude")
    if client is None:
        raise UserError("`claude` is not on PATH; install Claude Code first")
    changes = installation.changes()
    if (loaded := loaded_settings(client, ["user"])) and loaded.refused:
        raise UserError(f"Claude Code finds a mistake in {loaded.refused[0]}. It was left as it is")
    if why := why_not_loaded(UserSettings.read(), version_of(client)):
        raise UserError(f"the plugin would not load: {why}. `cgtui claude` works without it")
    if changes:
        click.echo(f"In {printable(str(installation.settings_file))}, this will:")
        click.echo("\n".join(f"  - {printable(change)}" for change in changes))
        if not (yes or is_interactive()):
            raise UserError("there is no terminal to ask on; give --yes")
        if not (yes or click.confirm("Go on?", default=True)):
            raise click.Abort
    installation.install()
    done = "Installed. New Claude Code sessions load the plugin." if changes else "It is installed already."
    click.echo(f"{done} Run `cgtui` to watch them, or type /bill in one.")
    _offer_advice(ask=not yes)


def _offer_advice(*, ask: bool) -> None:
    """Trimming alone saves little, so end with what would save this user most. Only they may turn that on."""
    from cgtui.cli import advise

    click.echo("\nLooking for what would cut your bill…")
    try:
        click.get_current_context().invoke(advise.command, applies=ask and is_interactive())
    except UserError as error:
        warn(f"no advice yet: {error}")
