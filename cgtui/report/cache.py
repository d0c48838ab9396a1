"""Misses and the cold predictor in words and tables, for the screens and for `report` alike."""

from collections import defaultdict
from collections.abc import Iterator

from rich.text import Text

from cgtui.ledger.cache_review import (
    CELLS,
    CONTEXT_BANDS,
    FEWEST_CLOSE_CALLS,
    MARGINS,
    CacheReview,
    Calibration,
    MissesAfterChanges,
    TurnGroup,
)
from cgtui.ledger.misses import Miss, MissCause, Party, ThinkingRefusal
from cgtui.model.cache.difference import Cause
from cgtui.model.money.rates import Money
from cgtui.model.text import counted, dollars, duration, one_line, plain, share, tokens
from cgtui.paths import short_id
from cgtui.report.remedies import remedy
from cgtui.report.table import Table

_REFUSAL_MEANS = (
    "The provider refused a thinking block because something before it had changed. Claude Code hides "
    "this: it drops its earlier thinking, rewrites the cache and goes on."
)
_SIGNS = {"-": "dropped", "+": "good"}


def summary(item: Miss | ThinkingRefusal) -> str:
    """The cause of a miss or a refusal, in one line."""
    finding = item.finding
    if isinstance(item, ThinkingRefusal):
        return f"thinking refused: {finding.what}"
    if finding.cause is Cause.IDLE:
        return f"idle {duration(item.idle or 0)}: {finding.what}"
    return f"cannot tell: {finding.what}" if finding.cause is Cause.UNKNOWN else finding.what


def finding_lines(item: Miss | ThinkingRefusal) -> Iterator[Text]:
    """All that is known of a miss or a refusal, ending with the diff."""
    yield plain(summary(item), "bold")
    yield plain(remedy(item))
    yield _fact("caused by", _party(item.finding))
    if isinstance(item, Miss):
        earlier = "" if item.idle is None else f", last used {duration(item.idle)} before"
        written = f"{item.tokens:,} tokens written anew, {item.read:,} still read"
        yield _fact("cached by", plain(f"turn {item.source + 1}{earlier}"))
        yield _fact("extra cost", plain(f"{dollars(item.cost)}: {written}"))
    else:
        yield _fact("error", plain(item.error))
        yield plain(_REFUSAL_MEANS, "muted")
    yield from diff_lines(item.finding.diff)


def diff_lines(diff: tuple[str, ...]) -> Iterator[Text]:
    return (plain(line, _SIGNS.get(line[:1], "muted")) for line in diff)


def findings_table(items: list[Miss | ThinkingRefusal]) -> Table:
    table = Table("Misses", ["Turn", "Extra", "<By", "<Why"])
    for item in items:
        cost = dollars(item.cost) if isinstance(item, Miss) else plain("400", "bad")
        table.add(_turn(item), cost, _party(item.finding), summary(item), turn=item.position)
    return table


def review_tables(review: CacheReview, margin: float) -> Iterator[Table]:
    yield _causes(review.misses)
    yield _confusion(review.calibration, margin)
    yield _margins(review.calibration, margin)
    yield _aftermath(review.aftermath)


def report_tables(review: CacheReview, margin: float) -> Iterator[Table]:
    note = "`cgtui open SESSION`, then c, shows each with its diff."
    costliest = Table(
        "Most expensive misses", ["<Session", "Turn", "Extra", "<By", "<Why"], note, ranked=True
    )
    for miss in sorted(review.misses, key=lambda miss: (miss.cost or 0, miss.tokens), reverse=True):
        costliest.add(
            short_id(miss.session), _turn(miss), dollars(miss.cost), _party(miss.finding), summary(miss)
        )
    refused = Table("Thinking refused", ["<Session", "Turn", "<By", "<Why"], _REFUSAL_MEANS, ranked=True)
    for each in review.refusals:
        refused.add(short_id(each.session), _turn(each), _party(each.finding), each.finding.what)
    yield from (costliest, refused, *review_tables(review, margin))


def remedies(review: CacheReview) -> Table:
    table = Table("What to do about misses", ["Misses", "Extra", "<To do"], ranked=True)
    groups: dict[str, list[Money]] = defaultdict(list)
    for miss in review.misses:
        groups[remedy(miss)].append(miss.cost or 0)
    for advice, costs in sorted(groups.items(), key=lambda pair: -sum(pair[1])):
        table.add(len(costs), dollars(sum(costs) or None), advice)
    return table


def _confusion(calibration: Calibration, margin: float) -> Table:
    table = Table("The cold predictor", ["<Predicted", "<Billed", "Turns", "Cost of error"])
    for cell in CELLS if calibration.turns else ():
        said, was = ("cold" if cold else "warm" for cold in cell)
        cost = calibration.cost[cell]
        table.add(
            said,
            was,
            calibration.turns[cell],
            plain(dollars(cost) if said != was else "", "bad" if cost else ""),
        )
    table.note = (
        f"It predicts cold from {margin:g} s past the TTL. An error costs one cache rewrite: a sweep "
        f"would pay for a needless one, or pass up a free one. Left out: "
        f"{counted(calibration.unjudged, 'turn')} with no history, no clock or a changed prefix."
    )
    return table


def _margins(calibration: Calibration, present: float) -> Table:
    table = Table("Margin past the TTL", ["Margin", "Errors", "Their cost", "Turns in this range", "Cold"])
    supported = calibration.supported_margin(present)
    for margin, gaps in calibration.bands().items() if calibration.close_calls else ():
        errors = calibration.errors_at(margin)
        seen = len(gaps), sum(gap.cold for gap in gaps)
        table.add(
            f"{'▸ ' if margin == supported else ''}{margin} s", errors.turns, dollars(errors.cost), *seen
        )
    table.note = "The errors that each margin would have made, and the turns between it and the next. "
    if supported is None:
        table.note += (
            f"Judging the margin takes {FEWEST_CLOSE_CALLS} turns that came within "
            f"{duration(MARGINS[-1])} after their TTL; so far, {calibration.close_calls}."
        )
    else:
        table.note += (
            f"These {calibration.close_calls} close calls support a margin of {supported:g} s. "
            f"`sweep.margin_seconds` is {present:g}."
        )
    return table


def _causes(misses: list[Miss]) -> Table:
    groups: dict[tuple[Cause, Party], list[Miss]] = defaultdict(list)
    for miss in misses:
        groups[miss.finding.cause, miss.finding.by].append(miss)
    table = Table("Misses by cause", ["<Cause", "<By", "Misses", "Tokens", "Extra"])
    for (cause, _), group in sorted(groups.items(), key=lambda pair: -sum(m.cost or 0 for m in pair[1])):
        priced = [miss.cost for miss in group if miss.cost is not None]
        lost, cost = sum(miss.tokens for miss in group), sum(priced) if priced else None
        table.add(cause.replace("_", " "), _party(group[0].finding), len(group), tokens(lost), dollars(cost))
    return table


def _aftermath(aftermath: MissesAfterChanges) -> Table:
    def rate(group: TurnGroup) -> str:
        misses, turns = aftermath.misses[group], aftermath.turns[group]
        return f"{misses}/{turns:,} {share(misses, turns):>4}"

    table = Table(
        "Misses after cgtui's changes (observational)",
        ["Context", "After a change", "Otherwise", "Excess"],
        "Misses inside the TTL. Turns are not changed at random, so the excess is in no saving.",
    )
    if any(group.after_change for group in aftermath.turns):
        for band in CONTEXT_BANDS:
            groups, excess = (TurnGroup(band, True), TurnGroup(band, False)), aftermath.excess(band)
            if any(aftermath.turns[group] for group in groups):
                shown = "–" if excess is None else dollars(excess, signed=True)
                table.add(f"from {tokens(band)}", *map(rate, groups), shown)
    return table


def _fact(name: str, value: Text) -> Text:
    return Text.assemble((f"{name:<12}", "muted"), value)


def _party(finding: MissCause) -> Text:
    if finding.cause is Cause.IDLE:  # the client did nothing wrong
        return plain("a pause")
    return one_line(finding.by, {Party.CGTUI: "bad", Party.UNKNOWN: "muted"}.get(finding.by, ""))


def _turn(item: Miss | ThinkingRefusal) -> str:
    return "?" if item.position is None else str(item.position + 1)
