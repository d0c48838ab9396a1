"""The rows above a turn's blocks: its regions, its bill, and what the switches did."""

from collections.abc import Iterator
from itertools import islice

from rich.text import Text

from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Entry
from cgtui.ledger.misses import Miss
from cgtui.ledger.sizes import TurnSizes
from cgtui.model.session.record import Outcome, SweepRecord
from cgtui.model.text import (
    counted,
    dollars,
    fit,
    net,
    one_line,
    plain,
    side_by_side,
    tokens,
)
from cgtui.report import cache as cache_text
from cgtui.report.gates import gate_meanings, lever_words
from cgtui.report.passages import EVENT_STYLES
from cgtui.report.remedies import remedy
from cgtui.report.wrapping import flow
from cgtui.ui.model.view import SessionView

_ROOMY = 70  # cells
_MOST_ROWS = 3  # of a miss, a sweep or an event
_OUTCOMES = {
    Outcome.NO_TOOL_RESULTS: "no tool results",
    Outcome.ALL_FROZEN: "every result is frozen",
    Outcome.NOTHING_REDUCIBLE: "no new result was reducible",
    Outcome.BELOW_FLOOR: "what was reducible is below a floor",
    Outcome.OFF: "every component was off",
    Outcome.UNDONE: "its changes were undone",
    Outcome.UNINSPECTED: "it was not inspected",
    Outcome.FAILED: "the request failed",
}


def summary_lines(view: SessionView, entry: Entry, switches_key: str, width: int) -> Iterator[Text]:
    """The rows above a turn's blocks. A small pane loses the last of them, so trouble comes early."""
    record = entry.turn.record
    yield _regions(entry, view.sizes(entry), width)
    yield _labelled("billed", _bill(entry, width), width)
    if finding := view.finding(entry):
        cost = [plain(f"+{dollars(finding.cost)}", "bad")] if isinstance(finding, Miss) else []
        why = Text(" ").join([*cost, one_line(cache_text.summary(finding), "bad")])
        yield from _in_full("miss", [why], width)
        yield from _in_full("to do", [plain(remedy(finding, switches_key))], width)
    elif problem := view.timeline.trouble(entry):
        yield from _in_full("error", [one_line(problem, "bad")], width)
    levers = _levers(entry)
    if levers:
        yield _labelled("levers", levers, width)
    label = "would" if record.decision.observing else "trim" if levers else "saved"
    yield _labelled(label, _outcome(entry), width)
    if sweep := record.decision.sweep:
        yield from _in_full("sweep", _sweep(view, sweep), width, rows=1 if sweep.gate else _MOST_ROWS)
    for label, position in (("before", entry.position), ("since", entry.position + 1)):
        events = view.timeline.events.get(position, [])
        if events and (label == "before" or position == len(view.entries)):
            newest = events[-1]
            yield from _in_full(label, [one_line(f"◆ {newest.text}", EVENT_STYLES[newest.kind])], width)


def _labelled(label: str, facts: list[Text], width: int) -> Text:
    return Text.assemble((f"{label:7}", "muted"), side_by_side(facts, width - 7, " · "))


def _in_full(label: str, facts: list[Text], width: int, rows: int = _MOST_ROWS) -> Iterator[Text]:
    shown = list(islice(flow(facts, width - 7, " · "), rows + 1))
    if len(shown) > rows:
        shown[-2:] = [fit(shown[-2] + Text(" " * width), width - 7)]  # ends it with an ellipsis
    for at, row in enumerate(shown):
        yield Text.assemble((f"{'' if at else label:7}", "muted"), row)


def _regions(entry: Entry, sizes: TurnSizes, width: int) -> Text:
    record, frozen, attempted = entry.turn.record, sizes.head + sizes.frozen, sizes.new
    count = "{:,}".format if width > 70 else tokens
    left, style = plain(f"frozen {count(frozen)}, sent before ", "frozen"), "frozen"
    if record.usage and entry.label is not CacheLabel.HIT and frozen > record.usage.cache_read:
        unread = f"{count(frozen - record.usage.cache_read)} " if record.usage.cache_read else ""
        style = "bad" if entry.label.is_miss else "frozen"
        left = plain(f"frozen {count(frozen)}, ", "frozen") + plain(f"{unread}not cached ", style)
    right = plain(f" {count(attempted)} attempted", "attempted")
    room = max(width - left.cell_len - right.cell_len, 0)
    new = min(max(round(room * attempted / max(frozen + attempted, 1)), bool(attempted)), room)
    return Text.assemble(left, ("━" * (room - new), style), ("■" * new, "attempted"), right)


def _bill(entry: Entry, width: int) -> list[Text]:
    """The turn's cost, and then its tiers, the most expensive first."""
    usage = entry.turn.record.usage
    if usage is None:
        return [plain("unknown: the reply gave no usage", "muted")]
    tiers = {
        "cache_read": ("read", "read"),
        "cache_write_5m": ("written" if entry.cache.automatic else "written 5m", "written"),
        "cache_write_1h": ("written 1h", "written"),
        "input": ("fresh", "fresh"),
        "output": ("or more in the reply" if usage.incomplete else "reply", "accent"),
    }
    facts = [plain(dollars(entry.spend), "bold")]
    for tier in sorted(tiers, key=lambda tier: -entry.bill.get(tier, 0)):
        if count := getattr(usage, tier):
            cost = f" {dollars(entry.bill[tier])}" if entry.bill.get(tier) and width > _ROOMY else ""
            facts.append(Text.assemble(tokens(count), " ", tiers[tier], (cost, "muted")))
    return facts


def _levers(entry: Entry) -> list[Text]:
    """What the levers saved on this turn, then each one's decision. Those that acted come first."""
    saved = sum(account.net for account in entry.levers.values())
    facts = [net(saved)] if saved else []
    for each in sorted(entry.turn.record.decision.levers, key=lambda each: not each.effect):
        facts.append(one_line(f"{each.lever}: {lever_words(each)}", "good" if each.effect else "muted"))
    return facts


def _outcome(entry: Entry) -> list[Text]:
    record = entry.turn.record
    decision = record.decision
    tallies = (decision.would_remove if decision.observing else decision.removed).values()
    first, total = sum(tally.first for tally in tallies), sum(tally.total for tally in tallies)
    facts = []
    if total and record.succeeded:
        would = plain(f"save {dollars(entry.would_save)}", "whatif")
        facts.append(would if decision.observing else net(entry.saved))
        facts += [plain(f"{first:,} tokens newly removed")] if first else []
        facts += [plain(f"{total - first:,} replayed", "muted")] if total > first else []
    else:
        reason = _OUTCOMES.get(decision.outcome if record.succeeded else Outcome.FAILED, "nothing is new")
        reason = reason if record.status else "it was interrupted"
        facts.append(plain(f"{'save ' if decision.observing else ''}nothing: {reason}", "muted"))
    if entry.saved and (decision.observing or not total):
        facts.append(Text.assemble("really saved ", net(entry.saved)))
    if decision.calls:
        facts.append(plain(f"{counted(len(decision.calls), 'model call')} {dollars(-entry.llm)}", "bad"))
    if entry.overhead:
        facts.append(plain(f"overhead {dollars(-entry.overhead)}", "bad"))
    if decision.split_at:
        facts.append(plain("system prompt split", "muted"))
    if decision.dropped_thinking:
        facts.append(plain(f"{counted(decision.dropped_thinking, 'thinking block')} dropped", "warn"))
    return facts


def _sweep(view: SessionView, sweep: SweepRecord) -> list[Text]:
    sign = "≥" if sweep.reads_paid >= sweep.rewrite_cost else "<"
    sums = f"reads paid {dollars(sweep.reads_paid)} {sign} rewrite {dollars(sweep.rewrite_cost)}"
    facts = [plain(f"{tokens(sweep.removable_tokens)} tokens {'removable' if sweep.gate else 'removed'}")]
    facts.append(plain(sums if sweep.trigger == "break_even" else "the cache was expected cold"))
    if sweep.gate:
        return [plain(f"none: {gate_meanings().get(sweep.gate, sweep.gate)}", "muted"), *facts]
    account = view.ledger.sweeps.get(sweep.anchor)
    if account is None:
        return facts
    paid = "not yet repaid" if account.paid_at is None else f"repaid by turn {account.paid_at + 1}"
    return [Text.assemble(net(account.saved - account.cost), f" {paid}"), *facts]
