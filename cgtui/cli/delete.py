"""`cgtui delete`"""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from cgtui.cli.output import printable, warn

if TYPE_CHECKING:
    from cgtui.history.deleting import Deleted


@click.command("delete")
@click.argument("session", metavar="ID")
@click.option("--purge", is_flag=True, help="Delete its forms and originals even if it may be resumed.")
def command(session: str, purge: bool) -> None:
    """Delete a session's recording, figures, kept transcript and indexed words."""
    from cgtui.history.deleting import delete
    from cgtui.paths import Home

    for line in _described(delete(Home.locate(), session, warn, purging=purge)):
        click.echo(printable(line))


def _described(deleted: "Deleted") -> Iterator[str]:
    done = f"Deleted {deleted.id}: {deleted.turns:,} turns"
    if purged := deleted.purged:
        yield f"{done}, and what was kept of {purged.results:,} tool results."
        for other, count in purged.shared.items():
            yield f"Session {other} holds {count:,} of its tool results too. Those stay until it is purged."
        yield "Resuming it now costs one cache rewrite and its earlier thinking."
    else:
        yield f"{done}."
    if deleted.copied_by:
        yield f"Its turns were copied into {', '.join(deleted.copied_by)}, and will count there instead."
    if deleted.results_stay:
        yield (
            "Its shortened tool results and their originals stay, so that it can be resumed. "
            f"`cgtui delete {shlex.quote(deleted.id)} --purge` removes them too."
        )
    for path in deleted.transcripts:
        yield f"The client's own {path} stays, and counts in your totals until it is deleted."
