"""What the levers and components did and saved, as tables for `cgtui report` and the bill screen."""

from cgtui.engine.components.gates import CACHED_PREFIX
from cgtui.ledger.accounts import PROMPT_TIERS, RUN_OUTCOMES, Savings
from cgtui.ledger.summary import Summary
from cgtui.model.text import counted, dollars, net, plain, share, tokens
from cgtui.report.spend import TIER_NAMES, priced
from cgtui.report.table import Table, bar


def levers(summary: Summary) -> Table:
    note = (
        "The bill that the same conversation would have had without the lever, less the real one. It is net"
        " of summaries, rewrites and what the agent read again, and assumes that it did the same work."
    )
    table = Table("Savings by lever", ["<Lever", "Net", "Turns acted", "<Declined"], note)
    for name, its in summary.totals.levers.items():
        declined = ", ".join(f"{gate} {count:,}" for gate, count in its.gates.most_common())
        table.add(name, net(its.net), its.acted, plain(declined, "muted"))
    return table


def components(summary: Summary) -> Table:
    overall, accounts = summary.totals.overall, summary.totals.components.items()
    note = "First and Replay split the saving between the turn that removed a token and those after."
    if overall.would.parts and not (overall.savings.parts or overall.net):
        table = Table("Savings by component", ["<Component", "Would save", "First", "Replay"], note)
        for name, its in accounts:
            if its.would.parts:
                table.add(name, *(plain(worth, "whatif") for worth in _split(its.would, summary)))
        return table
    observed = bool(overall.would.parts)
    headings = ["<Component", "Net", "Saved", "LLM", "Overhead", *["Would save"] * observed]
    table = Table("Savings by component", [*headings, "First", "Replay"], note)
    for name, its in accounts:
        if its.savings.parts or its.would.parts or its.net:
            would = [plain(dollars(its.would_save), "whatif")] * observed
            saved, *split = _split(its.savings, summary)
            table.add(name, net(its.net), saved, dollars(its.llm), dollars(its.overhead), *would, *split)
    return table


def _split(savings: Savings, summary: Summary) -> list[str]:
    """What all of them are worth, then the first removals, then the replays."""
    parts = (savings.of(first=first) for first in (None, True, False))
    return [priced(part.money, part.tokens, summary) for part in parts]


def by_tier(summary: Summary) -> Table:
    note = "Tokens removed. The first time avoids a write; a replay avoids a read, or when cold a write."
    table = Table("Savings by tier", ["<Tier", "First", "Saved", "Replayed", "Saved"], note)
    savings = summary.totals.overall.savings
    for tier in PROMPT_TIERS:
        if any(savings.of(tier)):
            first, replay = savings.of(tier, first=True), savings.of(tier, first=False)
            first_worth, replay_worth = (priced(part.money, part.tokens, summary) for part in (first, replay))
            table.add(TIER_NAMES[tier], first.tokens, first_worth, replay.tokens, replay_worth)
    return table


def valuations(summary: Summary) -> Table:
    real = bool(summary.removed.gross_tokens)
    value = summary.removed if real else summary.would_remove
    note = "The same removed tokens, valued each way. cgtui reports the billed tier."
    if value.inflation:
        note += f" Counting them all as fresh input would inflate it {value.inflation:.1f} times."
    if value.gross_tokens and not real:
        note = f"What would have been removed. {note} Replay gives the effect on the whole bill."
    table = Table("Other ways to count", ["<Valued as", "Tokens", "Worth", "Factor"], note)
    ways = {
        "gross, at the fresh rate": (value.gross_tokens, value.gross_at_fresh),
        "unique, at the fresh rate": (value.unique_tokens, value.unique_at_fresh),
        "at the billed tier": (value.gross_tokens, value.at_billed_tier),
    }
    if real:
        ways["whole bill, replayed"] = (value.gross_tokens, summary.whole_bill)
    for way, (count, worth) in ways.items() if value.at_billed_tier else ():
        table.add(way, count, dollars(worth), f"{worth / value.at_billed_tier:.2f}×")
    return table


def activity(summary: Summary) -> Table:
    note = (
        "In turns. Acted: it newly removed tokens. Mutated: the request differed by it, replays included."
        " Cut: of the content that it acted on."
    )
    observed = any(its.runs["would_act"] for its in summary.totals.components.values())
    counts = [*RUN_OUTCOMES[:2], *["would_act"] * observed, *RUN_OUTCOMES[2:]]
    headings = [count.replace("_", " ").capitalize() for count in counts]
    table = Table("Component activity", ["<Component", "Cut", *headings], note)
    for name, its in summary.totals.components.items():
        table.add(name, share(its.cut_tokens, its.acted_on_tokens), *(its.runs[count] for count in counts))
    return table


def gates(summary: Summary) -> Table:
    accounts = summary.totals.components
    note = "Why attempted candidates were declined."
    if frozen := max((its.gates[CACHED_PREFIX.name] for its in accounts.values()), default=0):
        note += f" Frozen ones stood at {CACHED_PREFIX.name} {counted(frozen, 'time')}, once in each turn."
    table = Table("Gates", ["<Component", "<Gate", "Count", "<"], note)
    for name, its in accounts.items():
        declined = {gate: count for gate, count in its.gates.most_common() if gate != CACHED_PREFIX.name}
        for rank, (gate, count) in enumerate(declined.items()):
            table.add("" if rank else name, gate, count, bar(count, sum(declined.values())))
    return table


def sweeps(summary: Summary) -> Table:
    note = "A sweep's cost is its rewrite of a warm cache and its model calls."
    table = Table("Sweeps", ["Turn", "<Trigger", "<Paid", "Cost", "Saved", "Tokens", "Turns"], note)
    for sweep in summary.sweeps:
        paid = (
            plain("not yet", "bad") if sweep.paid_at is None else plain(f"turn {sweep.paid_at + 1}", "good")
        )
        figures = (dollars(sweep.cost), dollars(sweep.saved), tokens(sweep.tokens), sweep.turns)
        table.add(sweep.position + 1, sweep.trigger, paid, *figures, turn=sweep.position)
    return table
