"""The price book, which turns a reply's usage into money."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Annotated

from msgspec.structs import replace
from pydantic import BaseModel, ConfigDict, Field

from cgtui.money.listed import WEB_SEARCH, fast_factor, listed_rates, per_token, plain_name, undecorated
from cgtui.money.rates import Money, Rates
from cgtui.wire.models import parse_model
from cgtui.wire.usage import TIERS, Usage

_US_ONLY, _BATCH = 1.1, 0.5
_USUAL_RATIOS = Rates(input=100, cache_read=10, cache_write_5m=125, cache_write_1h=200, output=500)

_Price = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False)]


class PriceOverride(BaseModel):
    """A user's price for a model, in dollars per million tokens.

    A cache rate that is left out keeps its ratio to `input`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    input: _Price
    output: _Price
    cache_read: _Price | None = None
    cache_write_5m: _Price | None = None
    cache_write_1h: _Price | None = None

    def rates(self, ratios: Rates = _USUAL_RATIOS) -> Rates:
        def rate(tier: str) -> Money:
            given = getattr(self, tier)
            return per_token(self.input * getattr(ratios, tier) / ratios.input if given is None else given)

        return Rates(*map(rate, TIERS))


class PriceBook:
    """The rates of every model: the user's overrides, laid over the list prices."""

    def __init__(self, overrides: Mapping[str, PriceOverride] | None = None) -> None:
        self._overrides = {undecorated(model): price for model, price in (overrides or {}).items()}

    def rates(self, model: str, at: float | None = None, usage: Usage | None = None) -> Rates | None:
        """A model's rates, or None if it is unpriced. `usage` chooses the size tier, speed and region."""
        usage = usage or Usage()
        rates = listed_rates(model, at, usage.context)
        own = self._overrides.get(undecorated(model))
        if override := own or self._overrides.get(plain_name(model)):
            rates = override.rates(rates or _USUAL_RATIOS)
        name = parse_model(model)
        # A price that the user gave for a fast model's own name already includes the speed.
        fast = not own if name and name.fast else usage.fast
        factor = (
            (0 if usage.free else 1)
            * (fast_factor(model) if fast else 1)
            * (_US_ONLY if usage.us_only else 1)
            * (_BATCH if usage.batch else 1)
        )
        if rates is None or factor == 1:
            return rates
        return Rates(*(round(rate * factor) for rate in astuple(rates)))

    def cost(self, model: str, usage: Usage, at: float | None = None) -> Money | None:
        """A turn's cost, or None if its own model is unpriced. An unpriced extra step adds nothing."""
        return sum(self.itemise(model, usage, at).values()) if self.rates(model) else None

    def itemise(self, model: str, usage: Usage, at: float | None = None) -> dict[str, Money]:
        """The cost of each of `TIERS` and of "web_search", leaving out what `unpriced` names."""
        items = dict.fromkeys(TIERS, 0) | {"web_search": usage.web_searches * WEB_SEARCH}
        for name, step in _steps(model, usage):
            if rates := self.rates(name, at, step):
                for tier in TIERS:
                    items[tier] += getattr(step, tier) * getattr(rates, tier)
        return items

    def unpriced(self, model: str, usage: Usage) -> set[str]:
        return {name for name, _ in _steps(model, usage) if self.rates(name) is None}


def _steps(model: str, usage: Usage) -> list[tuple[str, Usage]]:
    """The turn and its extra steps, each with its model. Only the turn says how they were served."""
    steps = [(model, usage)]
    for step in usage.extra_steps:
        fast = step.fast or (usage.fast and not step.model)
        steps.append(
            (step.model or model, replace(step, fast=fast, us_only=usage.us_only, batch=usage.batch))
        )
    return steps
