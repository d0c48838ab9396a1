"""`cgtui export`"""

from pathlib import Path

import click

from cgtui.cli.options import before_the_command
from cgtui.cli.output import warn
from cgtui.errors import UserError


@click.command()
@click.argument("name", metavar="ID")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write, such as session.html, session.md or session.cgtui.",
)
@click.option("--no-mask", is_flag=True, help="Leave likely secrets as they are.")
def command(name: str, output: Path, no_mask: bool) -> None:
    """Write one session as a page to read, or as a portable file.

    A file that ends in .html or .md is a page. Any other holds the whole session, for `cgtui open`.
    ID is a session's id or the start of it, or the path of a transcript.
    """
    from cgtui.history.follow import load
    from cgtui.history.locate import locate
    from cgtui.paths import Home
    from cgtui.report.export import export

    home = Home.locate()
    target = locate(name, home)
    if isinstance(target, Path) and target.is_dir():
        raise UserError(f"{target} holds several sessions; name one of its files")
    if isinstance(target, Path) and output.exists() and output.samefile(target):
        raise UserError(f"{output} is the session's own file; name another with -o")
    warn(export(load(home, target), output, before_the_command().config, mask=not no_mask))
