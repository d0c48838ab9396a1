"""Changes that only the user can make in Claude Code, each with an estimate of what it would save.

They change what the agent does, which replay cannot see. So cgtui prices them and never applies them.
"""

from cgtui.advice.arm import Arm
from cgtui.advice.suggestions import Suggestion
from cgtui.advice.what_if import Estimate
from cgtui.ledger.simulator import Simulated
from cgtui.ledger.traffic import scaled_usage, token_scale
from cgtui.model.money.rates import Money
from cgtui.model.wire.threads import ThreadKind

_CHEAPER_MODEL = "claude-sonnet-5-6"
_PROMPT_TOKENS = 3_000  # about what the three settings take off a first request
_IN_SETTINGS = "In Claude Code's settings.json, under `env`:"


def _own_steps(arm: Arm) -> list[Simulated]:
    return [each for index, each in arm.simulated.items() if index in arm.costs]


def _half_the_thinking(arm: Arm) -> Money:
    """Half of what thinking cost: as output, and then in each later turn's prompt."""
    assert arm.rewriter is not None
    saved, held = 0, dict[int | None, int]()  # the tokens of thinking in the history after each step
    for index, each in arm.simulated.items():
        step, usage = each.step, each.usage
        thought = min(arm.rewriter.thinking(step), usage.output)
        carried = min(held.get(step.follows, 0), max(usage.prompt - step.fixed, 0) or usage.prompt)
        held[index] = carried + thought
        if step.rates and index in arm.costs:
            read = usage.cache_read / (usage.prompt or 1)
            rate = read * step.rates.cache_read + (1 - read) * step.rates.write(each.sent.ttl)
            saved += thought * step.rates.output + round(carried * rate)
    return saved // 2


def _cheaper_subagents(arm: Arm) -> Money:
    """Each subagent's turn on that model, with its tokenizer. One that ran on a cheaper model loses."""
    saved, prices = 0, arm.traffic.prices
    for each in _own_steps(arm):
        if each.step.step.thread.is_subagent and each.step.rates:
            usage = scaled_usage(each.usage, token_scale(each.step.model, _CHEAPER_MODEL))
            saved += arm.traffic.cost(each.step, each.usage) - (prices.cost(_CHEAPER_MODEL, usage) or 0)
    return saved


def _smaller_prompt(arm: Arm) -> Money:
    """The fixed prompt leads each request, so it is the first to be read from the cache."""
    saved = 0
    for each in _own_steps(arm):
        step = each.step
        if step.step.thread.kind is ThreadKind.MAIN and step.rates and step.fixed > 2 * _PROMPT_TOKENS:
            read = min(each.usage.cache_read, _PROMPT_TOKENS)
            saved += read * step.rates.cache_read + (_PROMPT_TOKENS - read) * step.rates.write(each.sent.ttl)
    return saved


def _change(name: str, title: str, how: str, tradeoff: str) -> Suggestion:
    return Suggestion(name, title, tradeoff, in_client=how)


# Its estimate needs the sessions' text, which those of the others do not.
LOWER_EFFORT: tuple[Suggestion, Estimate] = (
    _change(
        "effort",
        "Lower the effort",
        "In Claude Code: /effort low",
        "The agent solves less. On Anthropic's subset of SWE-bench Pro, Opus 5.5 solved 87.4% at low"
        " effort and 92.8% at medium. The estimate is for half the thinking, and otherwise equal work.",
    ),
    _half_the_thinking,
)
CLIENT_CHANGES: list[tuple[Suggestion, Estimate]] = [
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
