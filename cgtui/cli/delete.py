import shlex

import click

from cgtui.cli.output import printable


@click.command("delete")
@click.argument("session", metavar="ID")
@click.option("--purge", is_flag=True, help="Also delete its forms and originals, which a resume needs.")
def command(session: str, purge: bool) -> None:
    """Delete a recorded session. Unless purged, it can still be resumed."""
    for line in _purge(session) if purge else _delete(session):
        click.echo(printable(line))


def _delete(session: str) -> list[str]:
    from contextlib import closing

    from cgtui.paths import Home
    from cgtui.store.captures import Captures

    with closing(Captures(Home.locate())) as captures:
        found = captures.find(session)
        captures.delete(found.id)
    return [
        f"Deleted {found.id}: {found.turns:,} turns.",
        "Its shortened tool results and their originals stay, so that it can be resumed. "
        f"`cgtui delete {shlex.quote(found.id)} --purge` removes them too.",
    ]


def _purge(session: str) -> list[str]:
    from cgtui.paths import Home
    from cgtui.store.purge import purge

    purged = purge(Home.locate(), session)
    return [
        f"Deleted {purged.id}: {purged.turns:,} turns, and what was kept of {purged.results:,} tool results.",
        *(
            f"Session {other} holds {count:,} of its tool results too. Those stay until it is purged."
            for other, count in purged.shared.items()
        ),
        "Resuming it now costs one cache rewrite and its earlier thinking.",
    ]
