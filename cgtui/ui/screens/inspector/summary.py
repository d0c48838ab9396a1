"""The lines above a turn's transcript: its regions, its bill, and what came of it."""

from collections.abc import Iterator
from itertools import islice

from rich.text import Text

from cgtui.analysis.entries import Entry
from cgtui.analysis.misses import Miss
from cgtui.analysis.summary import regions
from cgtui.engine.record import Outcome, SweepRecord
from cgtui.ui import cache_text
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.inspector.turns import EVENT_STYLES, trouble
from cgtui.ui.text import (
    clock,
    counted,
    dollars,
    duration,
    fit,
    model_name,
    net,
    one_line,
    plain,
    share,
    side_by_side,
    tokens,
)
from cgtui.ui.wrapping import flow

_MOST_ROWS = 3  # of a miss, a sweep or an event
OUTCOMES = {
    Outcome.NO_TOOL_RESULTS: "no tool results",
    Outcome.ALL_FROZEN: "every result is frozen",
    Outcome.NOTHING_REDUCIBLE: "no new result was reducible",
    Outcome.BELOW_FLOOR: "what was reducible is below a floor",
    Outcome.OFF: "every component was off",
    Outcome.UNDONE: "its changes were undone",
    Outcome.UNINSPECTED: "it was not inspected",
    Outcome.FAILED: "the request failed",
}


def title(view: SessionView, entry: Entry, width: int) -> str:
    record = entry.turn.record
    agent = view.timeline.agent_of(entry.position)
    thread = agent.title.partition(":")[0] if agent else record.thread.kind
    label = f"cache {entry.label}" if entry.label == "hit" else entry.label
    facts = (f"Turn {entry.position + 1} of {len(view.entries)}", thread, label, model_name(record.model))
    return side_by_side(map(one_line, facts), width, " · ").plain


def timing(entry: Entry) -> str:
    record = entry.turn.record
    took = duration(record.seconds) if record.seconds else ""
    held = f"held {duration(record.added_seconds)}" if record.added_seconds else ""
    return " · ".join(filter(None, (clock(record.started, "%b %d %H:%M:%S"), took, held)))


def summary_lines(view: SessionView, entry: Entry, width: int) -> Iterator[Text]:
    record = entry.turn.record
    yield _regions(entry, width)
    yield _labelled("billed", _bill(entry), width)
    yield _labelled("would" if record.decision.observing else "saved", _outcome(entry), width)
    if finding := view.finding(entry):
        cost = [plain(f"+{dollars(finding.cost)}", "bad")] if isinstance(finding, Miss) else []
        why = Text(" ").join([*cost, one_line(cache_text.summary(finding), "bad")])
        yield from _in_full("miss", [why, plain(f"by {finding.finding.by}", "muted")], width)
    elif not record.succeeded or record.refused_first:
        yield from _in_full("error", [one_line(trouble(record), "bad")], width)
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


def _regions(entry: Entry, width: int) -> Text:
    record = entry.turn.record
    frozen, attempted = regions(entry.turn)
    if record.usage:  # the bill knows what an estimate cannot: a transcript lacks the tools and system
        removed = sum(tally.first for tally in record.decision.removed.values())
        frozen = max(record.usage.context - max(attempted - removed, 0), 0)
    count = "{:,}".format if width > 70 else tokens
    left = plain(f"frozen {count(frozen)} ({share(frozen, frozen + attempted)}) ", "frozen")
    right = plain(f" {count(attempted)} attempted", "attempted")
    room = max(width - left.cell_len - right.cell_len, 0)
    new = min(max(round(room * attempted / max(frozen + attempted, 1)), bool(attempted)), room)
    return Text.assemble(left, ("━" * (room - new), "frozen"), ("■" * new, "attempted"), right)


def _bill(entry: Entry) -> list[Text]:
    usage = entry.turn.record.usage
    if usage is None:
        return [plain("unknown: the reply gave no usage", "muted")]
    tiers = (
        (usage.cache_read, "read", "read"),
        (usage.cache_write_5m, "written 5m", "written"),
        (usage.cache_write_1h, "written 1h", "written"),
        (usage.input, "fresh", "fresh"),
        (usage.output, "or more out" if usage.incomplete else "out", "muted"),
    )
    billed = [Text.assemble(tokens(count), " ", (name, style)) for count, name, style in tiers if count]
    return [plain(dollars(entry.spend), "bold"), *billed]


def _outcome(entry: Entry) -> list[Text]:
    record = entry.turn.record
    decision = record.decision
    tallies = (decision.would_remove if decision.observing else decision.removed).values()
    first, total = sum(tally.first for tally in tallies), sum(tally.total for tally in tallies)
    facts = []
    if total and record.succeeded:
        would = plain(f"save {dollars(entry.would_save)}", "whatif")
        facts.append(would if decision.observing else net(entry.saved))
        facts += [plain(f"{first:,} tokens newly removed")] * bool(first)
        facts += [plain(f"{total - first:,} replayed", "muted")] * (total > first)
    else:
        reason = OUTCOMES.get(decision.outcome if record.succeeded else Outcome.FAILED, "nothing is new")
        facts.append(plain(f"{'save ' * decision.observing}nothing: {reason}", "muted"))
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
        return [plain(f"none: {sweep.gate}", "muted"), *facts]
    account = view.ledger.sweeps.get(sweep.anchor)
    if account is None:
        return facts
    paid = "not yet repaid" if account.paid_at is None else f"repaid by turn {account.paid_at + 1}"
    return [Text.assemble(net(account.saved - account.cost), f" {paid}"), *facts]
