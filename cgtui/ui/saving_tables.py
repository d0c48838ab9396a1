"""What the components did and saved, as tables for `cgtui report` and the bill screen."""

from cgtui.analysis.accounts import PROMPT_TIERS, RUN_OUTCOMES
from cgtui.analysis.summary import Summary
from cgtui.components.gates import CACHED_PREFIX
from cgtui.ui.bill_tables import TIER_NAMES
from cgtui.ui.tables import Table, bar
from cgtui.ui.text import dollars, net, plain, share, tokens


def components(summary: Summary) -> Table:
    headings = ["<Component", "Net", "Saved", "LLM", "Overhead"]
    note = "First and Replay split what was saved between the turn that removed a token and those after."
    observed = bool(summary.totals.overall.would.parts)
    table = Table("Savings by component", [*headings, *["Would save"] * observed, "First", "Replay"], note)
    for name, its in summary.totals.components.items():
        if its.savings.parts or its.would.parts or its.net:
            would = [plain(dollars(its.would_save), "whatif")] * observed
            first, replay = (dollars(its.savings.of(first=first).money) for first in (True, False))
            table.add(
                name, net(its.net), *map(dollars, (its.saved, its.llm, its.overhead)), *would, first, replay
            )
    return table


def by_tier(summary: Summary) -> Table:
    note = "A first removal avoids a write. A replay avoids a read, or on a cold turn another write."
    table = Table("Savings by tier", ["<Tier", "First tokens", "Saved", "Replayed tokens", "Saved"], note)
    savings = summary.totals.overall.savings
    for tier in PROMPT_TIERS if savings.parts else ():
        first, replay = savings.of(tier, first=True), savings.of(tier, first=False)
        table.add(TIER_NAMES[tier], first.tokens, dollars(first.money), replay.tokens, dollars(replay.money))
    return table


def valuations(summary: Summary) -> Table:
    real = bool(summary.removed.gross_tokens)
    value = summary.removed if real else summary.would_remove
    note = "The same removed tokens, valued each way. cgtui reports the billed tier."
    if value.inflation:
        note += f" Counting them all as fresh input would give {value.inflation:.1f} times that."
    if value.gross_tokens and not real:
        note = f"What would have been removed. {note} Replay gives the effect on the whole bill."
    table = Table("Honest numbers", ["<Valued as", "Tokens", "Worth", "Factor"], note)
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
    note = (
        "Why candidates were declined. A frozen one counts again in every turn that holds it, so has no bar."
    )
    table = Table("Gates", ["<Component", "<Gate", "Candidates", "<"], note)
    for name, its in summary.totals.components.items():
        attempted = its.gates.total() - its.gates[CACHED_PREFIX.name]
        for rank, (gate, count) in enumerate(its.gates.most_common()):
            table.add(
                "" if rank else name, gate, count, "" if gate == CACHED_PREFIX.name else bar(count, attempted)
            )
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
