"""Advice as tables and paragraphs, for the command and the screen alike."""

from collections.abc import Iterator

from rich.text import Text

from cgtui.advice.advice import Advice, Advisory
from cgtui.advice.comparison import NOTICEABLE
from cgtui.advice.own_window import OwnWindow
from cgtui.advice.proof import LEAST_SESSIONS, Contrast, MeasuredChange, Proof
from cgtui.agents.registry import AGENTS
from cgtui.engine.config.settings import Config
from cgtui.history.plan import PlanRates
from cgtui.ledger.tools import ToolInventory
from cgtui.model.cache.difference import Cause
from cgtui.model.money.rates import DOLLAR, Money, usd
from cgtui.model.text import clock, counted, dollars, model_name, net, plain, share, tokens
from cgtui.report.remedies import REMEDIES
from cgtui.report.replay import CLIENTS, UNSEEN, caveats, percent, waiting
from cgtui.report.status import in_limits
from cgtui.report.table import Table

_TOOLS_SHOWN = 15
_STYLES = {"lower": "good", "higher": "bad"}
_DAY, _MONTH = 86_400, 30
_LEAST_DAYS = 7  # a shorter history counts as this long, since nobody works at one day's pace all month
_CAUSES = {
    Cause.MODEL: "a switch of model",
    Cause.TOOLS: "changed tools",
    Cause.SYSTEM: "a changed system prompt",
    Cause.SETTINGS: "changed settings",
    Cause.MESSAGE: "an edited message",
    Cause.UNKNOWN: "no visible cause",
}
_DATE = "%-d %b %Y"


def what_was_paid(advisory: Advisory) -> str:
    bill, days = advisory.bill, dict.fromkeys(clock(at, _DATE) for at in advisory.bill.span or ())
    when = f", {' to '.join(days)}" if days else ""
    sessions = counted(len(bill.sessions), "session")
    if advisory.paid != bill.recorded:
        sessions += f" of {AGENTS[bill.sessions[0].agent].label}"
    return f"You paid {dollars(bill.recorded)} for {sessions}{when}"


def baseline_of(advisory: Advisory) -> str:
    """What the savings are measured from, if that is not simply what was paid."""
    bill = advisory.bill
    if dollars(bill.baseline) == dollars(bill.recorded):
        return ""
    parts = [model_name(bill.model or ""), CLIENTS.get(bill.client or "", ""), "your config"]
    *first, last = filter(None, parts)
    return (
        f"With {', '.join(first)}{' and ' if first else ''}{last}, the same work would cost"
        f" {dollars(bill.baseline)}. The savings are from that."
    )


def advice_table(advisory: Advisory) -> Table:
    sampled = f" ≈ is priced on {counted(advisory.sampled_sessions, 'session')} chosen at random."
    yours = " * is a change in the agent, which only you can make."
    table = Table(
        "What would cut the bill",
        ["<change", "saves", "share", "<who gains", "worst"],
        "Each change is replayed alone, so they do not add up. Worst is the session that fares worst."
        f"{sampled if any(each.sampled for each in advisory.advice) else ''}{yours} {UNSEEN}",
    )
    for advice in advisory.advice:
        suggestion, saving, is_sampled, saves_now = advice
        title = f"* {suggestion.title}" if suggestion.in_client else suggestion.title
        if saves_now is None:
            money = Text("≈" if is_sampled and saving.money else "") + net(saving.money)
            table.add(title, money, percent(saving.share), _who_gains(advice), percent(saving.worst))
        else:
            does = f", {_saves(saves_now)}" if saves_now else ""
            table.add(title, "", "", plain(f"on now{does}", "bad" if saves_now < 0 else "muted"), "")
    return table


def monthly(advisory: Advisory, amount: Money) -> Money:
    """An amount of the whole history, at the same pace for 30 days."""
    first, last = advisory.bill.span or (0, 0)
    return round(amount * _MONTH / max((last - first) / _DAY, _LEAST_DAYS))


def answer(advisory: Advisory, plan: PlanRates) -> tuple[str, str]:
    """What to turn on, and what that saves."""
    if (best := advisory.recommended) is None:
        if other := next((each for each in advisory.others if _gains(each)), None):
            return (
                f"{other.suggestion.title}.",
                "Only you can make that change.",
            )
        on = (each for each in advisory.advice if each.saves_now)
        saving = "".join(
            f" “{each.suggestion.title}” is on, and {_saves(each.saves_now or 0)}." for each in on
        )
        return "Nothing more is worth turning on.", f"No change gains steadily and at little risk.{saving}"
    ends = [dollars(monthly(advisory, end)) for end in advisory.interval or ()]
    interval = f"90% interval {' to '.join(ends)}" if ends else "too few sessions for an interval"
    saves = (
        f"That saves about {dollars(monthly(advisory, best.saving.money))} a month ({interval})."
        f"{_on_plan(monthly(advisory, best.saving.money), plan)}"
        f" On this history it comes to {dollars(best.saving.money)}, or {share(best.saving.share, 1)}."
    )
    return f"Turn on {_titles(best)}.", f"{saves} {spread_of(best)}".strip()


def brief_answer(advisory: Advisory, plan: PlanRates) -> str:
    """The same in one line, or nothing."""
    if (best := advisory.recommended) is None:
        return ""
    saved = monthly(advisory, best.saving.money)
    on_plan = f", or {in_limits(saved, plan['5h'])}" if "5h" in plan else ""
    return f"Save about {dollars(saved)} a month{on_plan}: {_titles(best)}."


def _titles(advice: Advice) -> str:
    return " and ".join(f"“{each.title}”" for each in advice.suggestion.parts or [advice.suggestion])


def _on_plan(each_month: Money, plan: PlanRates) -> str:
    said = [f"{in_limits(each_month, plan['5h'])} a month"] if "5h" in plan else []
    if "7d" in plan:
        said.append(f"{share(usd(each_month) * 7 / _MONTH * plan['7d'], 100)} of each week's limit")
    return f" On your plan that is about {', or '.join(said)}." if said else ""


def other_agents(advisory: Advisory) -> Iterator[tuple[str, str]]:
    """For each agent in which cgtui cannot act: what its own window would do, and the setting if it gains."""
    for other in advisory.others:
        advice, sessions = (
            Advice(other.suggestion, other.saving),
            counted(len(other.bill.sessions), "session"),
        )
        paid = f"{other.label}'s {sessions} cost {dollars(other.bill.recorded)}."
        if not _gains(other):
            yield f"{paid} Compacting them sooner gains too little, or not steadily.", ""
            continue
        saves = f"would have saved {dollars(other.saving.money)}, or {share(other.saving.share, 1)}."
        sentences = [paid, f"“{other.suggestion.title}”", saves, spread_of(advice), *trades_of(advice)]
        yield " ".join(filter(None, sentences)), other.suggestion.in_client


def _gains(other: OwnWindow) -> bool:
    return Advice(other.suggestion, other.saving).is_worthwhile


def _saves(amount: Money) -> str:
    return f"{'loses' if amount < 0 else 'saves'} {dollars(abs(amount))}"


def misses_of(advisory: Advisory) -> str:
    """The misses inside the cache's lifetime, by cause and price. Empty if they cost little."""
    causes = sorted(advisory.spending.misses.items(), key=lambda pair: -pair[1].cost)
    cost, paid = sum(total.cost for _, total in causes), advisory.bill.recorded
    if not cost or cost < NOTICEABLE * paid:
        return ""
    listed = ", ".join(
        f"{total.misses:,} with {_CAUSES[cause]} ({dollars(total.cost)})" for cause, total in causes
    )
    avoidable = next((cause for cause, _ in causes if cause not in (Cause.UNKNOWN, Cause.MESSAGE)), None)
    to_do = REMEDIES[avoidable] if avoidable else "`cgtui report` shows each one."
    return f"Cache misses inside the lifetime cost {dollars(cost)}, or {share(cost, paid)}: {listed}. {to_do}"


def spread_of(advice: Advice) -> str:
    """How the saving falls on single sessions, in a sentence."""
    saving = advice.saving
    if saving.sessions < 2 or not saving.gainers:
        return ""
    who = f"{saving.gainers:,} of {saving.sessions:,}{' sampled' if advice.sampled else ''}"
    if saving.threshold:
        who = f"Only sessions over {tokens(saving.threshold)} tokens gain: {who}."
    else:
        who += f" sessions gain{'s' if saving.gainers == 1 else ''}."
    loss = percent(-saving.worst).plain
    return f"{who} {f'The worst loses {loss}' if saving.worst < 0 and loss != '0%' else 'None loses'}."


def trades_of(advice: Advice) -> list[str]:
    """What the user gives up: a paragraph for the change or for each of its parts, and the waiting."""
    suggestion, compactions = advice.suggestion, advice.saving.compactions
    trades = [each.tradeoff for each in suggestion.parts or [suggestion]]
    if compactions > 0:
        trades.append(f"{counted(compactions, 'more compaction')} would have taken {waiting(compactions)}.")
    return trades


def tools_table(inventory: ToolInventory) -> Table:
    """An MCP server's tools make one row."""
    table = Table(
        "The most expensive declared tools",
        ["<tool or server", "tokens", "cost", "calls"],
        "What carrying each definition cost, as recorded. Older transcripts hold no definitions.",
    )
    for name, use in list(inventory.by_server().items())[:_TOOLS_SHOWN]:
        table.add(name, use.tokens, dollars(use.cost), use.calls or plain("never", "warn"))
    return table


def proof_lines(proof: Proof) -> Iterator[str]:
    """The prediction against the credit."""
    day, applied = clock(proof.since, _DATE), proof.applied
    if applied:
        promise = f"cgtui would then save {share(applied.predicted, 1)} in all"
        yield f"On {day} you applied “{applied.title}”. Advice predicted that {promise}."
    if proof.under_cgtui:
        yield (
            f"Since {'then' if applied else day}, cgtui is credited with {dollars(proof.credited)}, or"
            f" {share(proof.credited_share, 1)}, on {counted(proof.under_cgtui, 'session')}."
            " That assumes that the agent did the same work."
        )
    else:
        yield "It has acted on no session since. Start Claude Code with `cgtui claude`."


def contrast_table(contrast: Contrast) -> Table:
    without, with_it = counted(contrast.sessions_without, "session"), f"{contrast.sessions_with:,}"
    if contrast.is_random:
        title, sides = (
            f"{without} that `holdout` left alone, against {with_it} with levers",
            ["control", "levers"],
        )
        note = "The groups were chosen at random, so a difference is the levers' doing."
    else:
        title, sides = f"{without} before, against {with_it} since", ["before", "since"]
        note = "Your work and your model may have changed too. `holdout: 0.2` gives a control group."
    table = Table(
        title,
        ["<", *sides, "<verdict", "<95% interval"],
        f"{note} A verdict needs {LEAST_SESSIONS} sessions on each side. None of this measures success.",
    )
    for change in contrast.changes:
        values = (_shown(change, value) for value in (change.without, change.with_it))
        interval = " to ".join(_shown(change, end, "+") for end in change.interval or ())
        verdict = verdict_of(change)
        table.add(change.measure.title, *values, plain(verdict, _STYLES.get(verdict, "muted")), interval)
    return table


def verdict_of(change: MeasuredChange) -> str:
    if change.interval is None:
        return "too few to tell"
    low, high = change.interval
    return "lower" if high < 0 else "higher" if low > 0 else "no clear change"


def warnings(advisory: Advisory, config: Config) -> Iterator[str]:
    bill = advisory.bill
    if advisory.contents.tools.search_off:
        yield (
            "tool search is off, so every request carries every MCP tool;"
            " update Claude Code, or set ENABLE_TOOL_SEARCH=true"
        )
    if not advisory.advice:
        yield "there is no priced history yet; use your agent first, or name a folder of transcripts"
    elif config.mode == "observe":
        yield "these figures are for `mode: sync`; your `mode: observe` changes no request"
    if advisory.model and not bill.model and advisory.on_other_models > bill.recorded / 2:
        yield (
            f"most of this was paid on other models than the one that you use now;"
            f" `cgtui advise --as-model {advisory.model}` prices it all for that one"
        )
    yield from caveats(bill)


def _who_gains(advice: Advice) -> Text:
    saving = advice.saving
    if saving.money <= 0:
        return plain("loses overall", "bad") if saving.money else plain("no gain", "muted")
    if saving.threshold:
        return plain(f"sessions over {tokens(saving.threshold)}")
    if not saving.gainers:
        return plain("hardly any", "muted")
    return plain(f"{saving.gainers:,} of {counted(saving.sessions, 'session')}")


def _shown(change: MeasuredChange, value: float | None, sign: str = "") -> str:
    if value is None:
        return "–"
    if not change.measure.is_count:
        return dollars(round(value * DOLLAR), signed=bool(sign))
    places = ".1f" if change.measure.name == "requests_per_prompt" else ".1%"
    return format(value, sign + places).replace("-", "−")
