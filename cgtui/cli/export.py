"""`cgtui export`"""

from pathlib import Path

import click

from cgtui.cli.output import warn
from cgtui.errors import UserError


@click.command()
@click.argument("name", metavar="ID")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write, such as session.cgtui.",
)
@click.option("--no-mask", is_flag=True, help="Leave likely secrets as they are.")
def command(name: str, output: Path, no_mask: bool) -> None:
    """Write one session as a portable file, which `cgtui open` reads.

    ID is a session's id or the start of it, or the path of a transcript.
    """
    from cgtui.importers.export import write_export
    from cgtui.importers.locate import load, locate
    from cgtui.importers.masking import masked
    from cgtui.paths import Home
    from cgtui.report.text import counted

    home = Home.locate()
    target = locate(name, home)
    if isinstance(target, Path) and target.is_dir():
        raise UserError(f"{target} holds several sessions; name one of its files")
    if isinstance(target, Path) and output.exists() and output.samefile(target):
        raise UserError(f"{output} is the session's own file; name another with -o")
    session, note = load(target, home), "nothing masked"
    if not no_mask:
        session, count = masked(session)
        note = f"{counted(count, 'likely secret')} masked"
    write_export(session, output)
    warn(f"wrote {counted(len(session.turns), 'turn')} to {output}, {note}; look it over before you share it")
