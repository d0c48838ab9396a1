import click

from cgtui.cli.output import printable


@click.command("delete")
@click.argument("session", metavar="ID")
def command(session: str) -> None:
    """Delete a recorded session. It can still be resumed."""
    from cgtui.paths import Home
    from cgtui.store.captures import Captures

    captures = Captures(Home.locate())
    found = captures.find(session)
    captures.delete(found.id)
    click.echo(f"Deleted {printable(found.id)}: {found.turns:,} turns.")
