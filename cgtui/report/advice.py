"""Advice as tables and paragraphs, for the command and the screen alike."""

from collections.abc import Iterator

from rich.text import Text

from cgtui.advice.advice import Advice, Advisory
from cgtui.advice.proof import LEAST_SESSIONS, Contrast, MeasuredChange, Proof
from cgtui.advice.suggestions import Suggestion
from cgtui.engine.config.settings import Config
from cgtui.ledger.tools import ToolInventory
from cgtui.model.money.rates import DOLLAR
from cgtui.model.text import clock, counted, dollars, model_name, net, plain, share, tokens
from cgtui.report.replay import CLIENTS, UNSEEN, caveats, percent
from cgtui.report.table import Table

_DEAREST_TOOLS = 15
_STYLES = {"lower": "good", "higher": "bad"}
_DATE = "%-d %b %Y"


def what_was_paid(advisory: Advisory) -> str:
    bill, days = advisory.bill, dict.fromkeys(clock(at, _DATE) for at in advisory.span or ())
    when = f", {' to '.join(days)}" if days else ""
    return f"You paid {dollars(bill.recorded)} for {counted(len(bill.sessions), 'session')}{when}"


def baseline_of(advisory: Advisory) -> str:
    """What the savings are measured from, if that is not simply what was paid."""
    bill = advisory.bill
    if dollars(bill.baseline) == dollars(bill.recorded):
        return ""
    parts = [model_name(bill.model or ""), CLIENTS.get(bill.client or "", ""), "your config"]
    *first, last = filter(None, parts)
    return (
        f"With {', '.join(first)}{' and ' * bool(first)}{last}, the same work would cost"
        f" {dollars(bill.baseline)}. The savings are from that."
    )


def advice_table(advisory: Advisory) -> Table:
    sampled = f" ≈ is priced on {counted(advisory.sampled_sessions, 'session')} drawn by lot."
    yours = " * is a change in Claude Code, which only you can make."
    table = Table(
        "What would cut the bill",
        ["<change", "saves", "share", "<who gains", "worst"],
        "Each change is replayed alone, so they do not add up. Worst is the session that fares worst."
        f"{sampled * any(each.sampled for each in advisory.advice)}{yours} {UNSEEN}",
    )
    for advice in advisory.advice:
        suggestion, saving, is_sampled, saves_now = advice
        title = "* " * bool(suggestion.in_client) + suggestion.title
        if saves_now is None:
            money = Text("≈" * (is_sampled and bool(saving.money))) + net(saving.money)
            table.add(title, money, percent(saving.share), _who_gains(advice), percent(saving.worst))
        else:
            does = f", {'loses' if saves_now < 0 else 'saves'} {dollars(abs(saves_now))}" * bool(saves_now)
            table.add(title, "", "", plain(f"on now{does}", "bad" if saves_now < 0 else "muted"), "")
    return table


def next_step(advisory: Advisory) -> str:
    if (best := advisory.recommended) is None:
        return "No change to cgtui's config is worth recommending."
    saves = f"{dollars(best.saving.money)}, or {share(best.saving.share, 1)}"
    return (
        f"Recommended: “{best.suggestion.title}” would have saved {saves}. `cgtui advise --apply` sets it up."
    )


def spread_of(advice: Advice) -> str:
    """How the saving falls on single sessions, in a sentence."""
    saving = advice.saving
    if saving.sessions < 2 or not saving.gainers:
        return ""
    who = f"{saving.gainers:,} of {saving.sessions:,}{' sampled' * advice.sampled}"
    if saving.threshold:
        who = f"Only sessions over {tokens(saving.threshold)} tokens gain: {who}."
    else:
        who += f" sessions gain{'s' * (saving.gainers == 1)}."
    loss = percent(-saving.worst).plain
    return f"{who} {f'The worst loses {loss}' if saving.worst < 0 and loss != '0%' else 'None loses'}."


def trades_of(suggestion: Suggestion) -> list[str]:
    """What the user gives up: a paragraph for the change, or one for each of its parts."""
    return [f"{each.title}: {each.tradeoff}" for each in suggestion.parts] or [suggestion.tradeoff]


def tools_table(inventory: ToolInventory) -> Table:
    """An MCP server's tools make one row."""
    table = Table(
        "The dearest declared tools",
        ["<tool or server", "tokens", "cost", "calls"],
        "What carrying each definition cost, as recorded. Older transcripts hold no definitions.",
    )
    servers = inventory.servers()
    groups = {f"mcp__{name} ({counted(len(own), 'tool')})": [*own.values()] for name, own in servers.items()}
    groups |= {name: [use] for name, use in inventory.tools.items() if not name.startswith("mcp__")}
    costs = {name: sum(use.cost for use in uses) for name, uses in groups.items()}
    for name in sorted(filter(costs.get, costs), key=lambda name: -costs[name])[:_DEAREST_TOOLS]:
        size, calls = sum(use.tokens for use in groups[name]), sum(use.calls for use in groups[name])
        table.add(name, size, dollars(costs[name]), calls or plain("never", "warn"))
    return table


def proof_lines(proof: Proof) -> Iterator[str]:
    """The prediction against the credit."""
    day, applied = clock(proof.since, _DATE), proof.applied
    if applied:
        promise = f"cgtui would then save {share(applied.predicted, 1)} in all"
        yield f"On {day} you applied “{applied.title}”. Replay predicted that {promise}."
    if proof.under_cgtui:
        yield (
            f"Since {'then' if applied else day}, cgtui is credited with {dollars(proof.credited)}, or"
            f" {share(proof.credited_share, 1)}, on {counted(proof.under_cgtui, 'session')}."
            " That assumes that the agent did the same work, which the figures below check."
        )
    else:
        yield "It has acted on no session since. Start Claude Code with `cgtui claude`."


def contrast_table(contrast: Contrast) -> Table:
    without, with_it = counted(contrast.sessions_without, "session"), f"{contrast.sessions_with:,}"
    if contrast.by_lot:
        title, sides = (
            f"{without} that `holdout` left alone, against {with_it} with levers",
            ["control", "levers"],
        )
        note = "The lot chose the groups, so a difference is the levers' doing."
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
    if advisory.tools.search_off:
        yield (
            "tool search is off, so every request carries every MCP tool;"
            " update Claude Code, or set ENABLE_TOOL_SEARCH=true"
        )
    if not advisory.advice:
        yield "there is no priced history yet; use Claude Code first, or name a folder of transcripts"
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
