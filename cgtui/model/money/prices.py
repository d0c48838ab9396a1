"""What a model's tokens cost: the user's own prices, then `genai-prices` and the models that it lacks."""

import re
from collections.abc import Mapping
from dataclasses import astuple
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from cgtui.model.money.rates import DOLLAR, Money, Rates, per_token
from cgtui.model.wire.models import parse_model
from cgtui.model.wire.usage import TIERS, Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, TieredPrices

    from cgtui.model.money.overrides import PriceOverride

WEB_SEARCH: Money = DOLLAR // 100

# In the order of the fields of `Rates`.
_PRICE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")
_DAY = 86_400
_FIRST_DAY, _LAST_DAY = 19_000, 2_000_000  # counted from 1970: in the years 2022 and 7445
_DECORATION = re.compile(r"^.*[./](?=claude-)|(?:[-@]\d{8})?(?:-v\d+(?::\d+)?)?(?:\[\w+\])?$")
_US_ONLY, _BATCH = 1.1, 0.5

# The rates above each size of prompt at which one of them changes, largest first.
SizeTiers = list[tuple[int, Rates]]

_OVERLAY = {
    "claude-opus-5-6": Rates(*map(per_token, (4, 0.2, 5, 8, 20))),
    "claude-sonnet-5-6": Rates(*map(per_token, (2, 0.1, 2.5, 4, 10))),
    "claude-mythos-5-1": Rates(*map(per_token, (10, 0.25, 12.5, 20, 50))),
    "claude-mythos-5": Rates(*map(per_token, (10, 1, 12.5, 20, 50))),
}


@lru_cache(maxsize=256)
def undecorated(model: str) -> str:
    """A model's name without its platform prefix, date, version and window suffix."""
    return re.sub(r"(?<=\d)\.(?=\d)", "-", _DECORATION.sub("", model.lower()))


@lru_cache(maxsize=256)
def plain_name(model: str) -> str:
    """The name under which a model is listed, whatever a gateway calls it."""
    name = parse_model(model)
    return name.canonical if name else undecorated(model)


def fast_factor(model: str) -> int:
    return 6 if plain_name(model) in ("claude-opus-4-6", "claude-opus-4-7") else 2


@lru_cache(maxsize=1024)
def _tiers(name: str, day: int) -> SizeTiers:
    if not name.startswith("claude") or (entry := _entry(name)) is None:
        return []
    prices = entry.get_prices(datetime.fromtimestamp(day * _DAY, UTC))
    listed: list[Any] = [getattr(prices, key) or prices.input_mtok for key in _PRICE_KEYS]
    starts = {-1, *(tier.start for price in listed for tier in getattr(price, "tiers", ()))}
    return [
        (start, Rates(*(per_token(_at_size(price, start + 1)) for price in listed)))
        for start in sorted(starts, reverse=True)
    ]


@lru_cache(maxsize=256)
def _entry(name: str) -> "ModelInfo | None":
    # The import takes a fifth of a second, which start-up must not pay.
    from genai_prices.data import providers

    entry = next(provider for provider in providers if provider.id == "anthropic").find_model(name)
    # The library matches names by their start, which would price a version 4.10 as 4.1.
    asked, found = parse_model(name), parse_model(entry.id) if entry else None
    return None if asked and found and asked.version != found.version else entry


def _at_size(price: "Decimal | TieredPrices", prompt_tokens: int) -> Decimal:
    if isinstance(price, Decimal):
        return price
    return next((tier.price for tier in reversed(price.tiers) if prompt_tokens > tier.start), price.base)


class PriceBook:
    """The rates of every model: the user's overrides, laid over the list prices."""

    def __init__(self, overrides: Mapping[str, "PriceOverride"] | None = None) -> None:
        self._overrides = {undecorated(model): price for model, price in (overrides or {}).items()}
        # By model and day. A command that must start quickly fills it from its last run.
        self.looked_up: dict[tuple[str, int], SizeTiers] = {}

    def __repr__(self) -> str:
        return f"PriceBook({self._overrides})"

    def rates(self, model: str, at: float | None = None, usage: Usage | None = None) -> Rates | None:
        """A model's rates, or None if it is unpriced. `usage` chooses the size tier, speed and region."""
        usage = usage or Usage()
        rates = self._listed(model, at, usage.context)
        own = self._overrides.get(undecorated(model))
        if override := own or self._overrides.get(plain_name(model)):
            rates = override.rates(rates)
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

    def _listed(self, model: str, at: float | None, prompt_tokens: int) -> Rates | None:
        """The standard rates at that time (the latest, if it is unknown) for a prompt of that size."""
        name = plain_name(model)
        if name in _OVERLAY:
            return _OVERLAY[name]
        # A clock that counts from the start of its capture tells no date.
        day = int(at // _DAY) if at is not None and _FIRST_DAY <= at // _DAY < _LAST_DAY else _LAST_DAY
        if (tiers := self.looked_up.get((name, day))) is None:
            tiers = self.looked_up[name, day] = _tiers(name, day)
        return next((rates for start, rates in tiers if prompt_tokens > start), None)


def _steps(model: str, usage: Usage) -> list[tuple[str, Usage]]:
    """The turn and its extra steps, each with its model. Only the turn says how they were served."""
    steps = [(model, usage)]
    for step in usage.extra_steps:
        fast = step.fast or (usage.fast and not step.model)
        steps.append(
            (step.model or model, replace(step, fast=fast, us_only=usage.us_only, batch=usage.batch))
        )
    return steps
