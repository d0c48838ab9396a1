"""`cgtui verdict`: the text of the plugin's `/bill`."""

import click

from cgtui.cli.output import printable


@click.command("verdict", hidden=True)
@click.argument("name", metavar="ID")
def command(name: str) -> None:
    """Print one session's cost and its verdict."""
    from cgtui.engine.config.load import load_config
    from cgtui.history.follow import load
    from cgtui.history.locate import locate
    from cgtui.history.plan import plan_rates
    from cgtui.ledger.conversation import Conversation
    from cgtui.ledger.ledger import Ledger
    from cgtui.paths import Home
    from cgtui.proxy.session_bill import bill_in_words
    from cgtui.report.verdict import Verdict

    home, config = Home.locate(), load_config()
    session = load(home, locate(name, home))
    ledger = Ledger(config.price_book(), session.turns)
    rate = plan_rates(home, ledger.prices, session).get("5h", 0)
    verdict = Verdict.of(Conversation(session, ledger.entries)).on_plan(ledger.totals, rate)
    verdict = verdict.with_change(session, ledger.totals.spend, config)
    for line in (bill_in_words(ledger.totals, session.id), *(each.text.plain for each in verdict.sentences)):
        click.echo(printable(line))
