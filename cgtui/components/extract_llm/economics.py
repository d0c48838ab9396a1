"""The economic gate: the price of the real prompt, against what its program is expected to save."""

from dataclasses import dataclass

from cgtui.components.services import Model, Prompt
from cgtui.money.rates import Money, Rates, usd
from cgtui.wire.request import Request
from cgtui.wire.tokens import family_of, size_of
from cgtui.wire.usage import Usage

USUAL_REPLY_TOKENS = 400
MAX_REPLY_TOKENS = 1500
# A conversation is expected to go on for as long as it has run, within these bounds.
_FEWEST_TURNS, _MOST_TURNS = 10, 50


def shared_tokens(prompt: Prompt, model: str) -> int:
    """The part of the prompt that every call of one turn has in common."""
    return (size_of(prompt.instructions) + size_of(prompt.context)).at(family_of(model))


def expected_usage(
    prompt: Prompt, model: str, *, warm: bool = False, reply: int = USUAL_REPLY_TOKENS
) -> Usage:
    """`warm` says that an earlier call has written the shared part to the cache."""
    shared, task = shared_tokens(prompt, model), size_of(prompt.task).at(family_of(model))
    if not prompt.cache_context:
        return Usage(input=shared + task, output=reply)
    if warm:
        return Usage(input=task, cache_read=shared, output=reply)
    return Usage(input=task, cache_write_5m=shared, output=reply)


def worst_cost(prompt: Prompt, model: Model) -> Money:
    """What the dollar cap sets aside for a call."""
    return model.price(expected_usage(prompt, model.name, reply=MAX_REPLY_TOKENS))


@dataclass(frozen=True, slots=True)
class Outlook:
    """What a token is worth that is removed from this request."""

    now: Money
    later: Money  # on each of the turns to come
    turns: int

    @classmethod
    def of(cls, request: Request, rates: Rates) -> "Outlook":
        turns = min(max(request.history.depth // 2, _FEWEST_TURNS), _MOST_TURNS)
        return cls(rates.write(request.ttl), rates.cache_read if request.ttl else rates.input, turns)

    @property
    def token_worth(self) -> Money:
        return self.now + self.turns * self.later


@dataclass(frozen=True, slots=True)
class Wager:
    """One call's price, and what it may win."""

    model: str
    prompt_tokens: int
    cost: Money
    removed: int  # tokens, expected
    outlook: Outlook | None  # None if the agent's model is unpriced
    sunk: Money = 0  # on earlier calls for the same result

    @property
    def token_worth(self) -> Money:
        return self.outlook.token_worth if self.outlook else 0

    @property
    def pays(self) -> bool:
        return not self.cost or self.removed * self.token_worth > self.cost + self.sunk

    def __str__(self) -> str:
        call = f"call ${usd(self.cost):.4f} ({self.prompt_tokens:,} prompt tokens on {self.model})"
        if self.sunk:
            call += f" + ${usd(self.sunk):.4f} already spent"
        if self.outlook is None:
            return f"{call}; the saving is unpriced"
        now, later = usd(self.outlook.now * 10**6), usd(self.outlook.later * 10**6)
        return (
            f"{call} {'<' if self.pays else '≥'} saving ${usd(self.removed * self.token_worth):.4f} "
            f"({self.removed:,} tokens × (${now:g} now + {self.outlook.turns} turns × ${later:g})/MTok)"
        )
