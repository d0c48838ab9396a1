"""`cgtui open`"""

import click

from cgtui.cli.options import before_the_command


@click.command()
@click.argument("name", metavar="[PATH or ID]", required=False)
def command(name: str | None) -> None:
    """Step through a recorded session, a transcript or an export.

    With no argument, or a folder, pick one from a list. A file that is still growing is followed.
    """
    from cgtui.history.locate import locate
    from cgtui.paths import Home

    target = None if name is None else locate(name, Home.locate())

    from cgtui.ui.launch import app_for

    app_for(target, before_the_command()).run()
