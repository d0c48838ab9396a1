"""Changes that only the user can make in Claude Code, each with an estimate of what it would save.

They change what the agent does, which replay cannot see. So cgtui prices them and never applies them.
"""

from cgtui.advice.arm import ArmBill
from cgtui.advice.suggestions import Suggestion
from cgtui.advice.trial import Estimate
from cgtui.ledger.traffic import scaled_usage
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.wire.history import History
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.tokens import Family, family_of

_CHEAPER_MODEL = "claude-sonnet-5-6"
_PROMPT_TOKENS = 3_000  # about what the three settings take off a first request
_IN_SETTINGS = "In Claude Code's settings.json, under `env`:"


def _half_the_thinking(bill: ArmBill, prices: PriceBook) -> Money:
    """Half of what thinking cost: as output, and then in each later turn's prompt."""
    saved, held = 0, {"": 0}  # the tokens of thinking in each history

    def thinking_in(history: History, family: Family) -> int:
        unknown = []
        while history.id not in held:
            unknown.append(history)
            history = history.parent
        for prefix in reversed(unknown):
            own = sum(block.size.at(family) for block in prefix.message.blocks if block.signature)
            held[prefix.id] = held[prefix.parent.id] + own
        return held[unknown[0].id if unknown else history.id]

    for step, request, usage, *_ in bill.turns:
        if rates := step.rates:
            reply = step.turn.reply.blocks if step.turn.reply else ()
            thought = sum(block.size.at(request.family) for block in reply if block.signature)
            carried = min(thinking_in(request.history, request.family), usage.prompt)
            read = usage.cache_read / (usage.prompt or 1)
            rate = read * rates.cache_read + (1 - read) * rates.write(request.ttl)
            saved += min(thought, usage.output) * rates.output + round(carried * rate)
    return saved // 2


def _cheaper_subagents(bill: ArmBill, prices: PriceBook) -> Money:
    """Each subagent's turn on that model, with its tokenizer. One that ran on a cheaper model loses."""
    saved = 0
    for step, request, usage, *_ in bill.turns:
        if step.thread.is_subagent and step.rates:
            size = request.history.size
            scale = max(size.at(family_of(_CHEAPER_MODEL)), 1) / max(size.at(request.family), 1)
            paid = prices.cost(step.turn.record.model, usage, step.priced_at) or 0
            saved += paid - (prices.cost(_CHEAPER_MODEL, scaled_usage(usage, scale)) or 0)
    return saved


def _smaller_prompt(bill: ArmBill, prices: PriceBook) -> Money:
    """The fixed prompt leads each request, so it is the first to be read from the cache."""
    saved = 0
    for step, request, usage, *_ in bill.turns:
        if step.thread.kind is ThreadKind.MAIN and step.rates and step.smallest > 2 * _PROMPT_TOKENS:
            read = min(usage.cache_read, _PROMPT_TOKENS)
            saved += read * step.rates.cache_read + (_PROMPT_TOKENS - read) * step.rates.write(request.ttl)
    return saved


def _change(name: str, title: str, how: str, tradeoff: str) -> Suggestion:
    return Suggestion(name, name, title, tradeoff, in_client=how)


CLIENT_CHANGES: list[tuple[Suggestion, Estimate]] = [
    (
        _change(
            "effort",
            "Lower the effort",
            "In Claude Code: /effort low",
            "The agent solves less. On Anthropic's subset of SWE-bench Pro, Opus 5.5 solved 87.4% at low"
            " effort and 92.8% at medium. The estimate is for half the thinking, and otherwise equal work.",
        ),
        _half_the_thinking,
    ),
    (
        _change(
            "subagent_model",
            "Run subagents on Sonnet",
            f"{_IN_SETTINGS}\nCLAUDE_CODE_SUBAGENT_MODEL=sonnet\nCLAUDE_CODE_SUBAGENT_MODEL_FORCE=1",
            "A weaker model searches and reviews for the agent, and may need more turns to do it. It also"
            " replaces Haiku where a subagent used that. The estimate is for the same work on Sonnet 5.6.",
        ),
        _cheaper_subagents,
    ),
    (
        _change(
            "fixed_prompt",
            "Shorten the fixed prompt",
            f"{_IN_SETTINGS}\nCLAUDE_CODE_DISABLE_WORKFLOWS=1\nCLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS=1"
            "\nCLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
            "The agent loses workflows, its instructions for commits and pull requests, and its memory"
            f" between sessions. The estimate is for {_PROMPT_TOKENS:,} fewer tokens in every main turn."
            " Cutting as much from CLAUDE.md saves the same.",
        ),
        _smaller_prompt,
    ),
]
