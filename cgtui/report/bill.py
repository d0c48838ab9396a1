"""The figures of a report, and its tables in the order in which they are read."""

from cgtui.ledger.ledger import Ledger
from cgtui.ledger.shadow import whole_bill_saving
from cgtui.ledger.summary import Summary, summarise
from cgtui.model.session.session import Session
from cgtui.report import savings as saving
from cgtui.report import spend as bill
from cgtui.report.table import Table


def figures_of(session: Session, ledger: Ledger) -> Summary:
    summary = summarise(session, ledger)
    if summary.removed.gross_tokens:
        summary.whole_bill = whole_bill_saving(session, ledger.prices)
    return summary


def main_tables(summary: Summary) -> list[Table]:
    """The tables that most readers want. The first is the sum of the others."""
    return [bill.overview(summary), bill.by_tier(summary), bill.by_model(summary), saving.switches(summary)]


def content_tables(summary: Summary) -> list[Table]:
    """What the context held, summed over sessions. For one session, the context screen shows this."""
    return [bill.by_content(summary), bill.results(summary), bill.tools(summary)]


def more_tables(summary: Summary) -> list[Table]:
    """The diagnostics."""
    return [
        bill.side_calls(summary),
        bill.costliest_blocks(summary),
        saving.components(summary),
        saving.by_tier(summary),
        saving.valuations(summary),
        saving.sweeps(summary),
        saving.activity(summary),
        saving.gates(summary),
        bill.unmatched(summary),
        bill.saved_nothing(summary),
        bill.frozen_shares(summary),
        bill.cache(summary),
    ]
