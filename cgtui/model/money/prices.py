"""What a model's tokens cost: the user's own prices, then `genai-prices` and the models that it lacks."""

import re
from collections.abc import Mapping
from functools import lru_cache
from operator import attrgetter, mul
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cgtui.model.money.listed import DAY, SizeTiers, listed_on, priority_factor, provider_of
from cgtui.model.money.rates import DOLLAR, Money, Rates, per_token
from cgtui.model.wire.models import parse_model
from cgtui.model.wire.usage import TIERS, Usage

if TYPE_CHECKING:
    from cgtui.model.money.overrides import PriceOverride

WEB_SEARCH: Money = DOLLAR // 100

_FIRST_DAY, _LAST_DAY = 19_000, 2_000_000  # counted from 1970: in the years 2022 and 7445
_DECORATION = re.compile(r"^.*[./](?=claude-)|(?:[-@]\d{8})?(?:-v\d+(?::\d+)?)?(?:\[\w+\])?$")
_BEDROCK_REGION = re.compile(r"(?:^|/)(?:us|eu|jp|au|apac)\.anthropic\.")
_REGIONAL, _BATCH = 1.1, 0.5
_STANDARD, _NO_MODELS = Usage(), frozenset[str]()
_by_tier = attrgetter(*TIERS)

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
    if name := parse_model(model):
        return name.canonical
    bare = model.lower().removeprefix("openai/")
    return bare if provider_of(bare) == "openai" else undecorated(model)


def is_openai(model: str) -> bool:
    return provider_of(plain_name(model)) == "openai"


def fast_factor(model: str) -> float:
    """How many times the standard price fast mode costs. Of Claude's models only Opus has one."""
    if is_openai(model):
        return priority_factor(plain_name(model))
    if (name := parse_model(model)) and name.line != "opus":
        return 1
    return 6 if plain_name(model) in ("claude-opus-4-6", "claude-opus-4-7") else 2


def _is_regional(model: str) -> bool:
    """Whether it is the name of a Bedrock endpoint in one region, which costs more from version 4.5 on."""
    name = parse_model(model)
    return bool(name and name.version >= (4, 5) and _BEDROCK_REGION.search(model.lower()))


class PriceBook:
    """The rates of every model: the user's overrides, laid over the list prices."""

    def __init__(self, overrides: Mapping[str, "PriceOverride"] | None = None) -> None:
        self._overrides = {undecorated(model): price for model, price in (overrides or {}).items()}
        self._known: dict[tuple[object, ...], SizeTiers] = {}  # by all that `_tiers` depends on

    def __repr__(self) -> str:
        return f"PriceBook({self._overrides})"

    def rates(self, model: str, at: float | None = None, usage: Usage | None = None) -> Rates | None:
        """A model's rates, or None if it is unpriced. `usage` chooses the size tier, speed and region."""
        usage = usage or _STANDARD
        # A clock that counts from the start of its capture tells no date, so it gets the latest prices.
        day = int(at // DAY) if at is not None and _FIRST_DAY <= at // DAY < _LAST_DAY else _LAST_DAY
        key = model, day, usage.free, usage.fast, usage.us_only, usage.batch
        if (tiers := self._known.get(key)) is None:
            tiers = self._known[key] = self._tiers(model, day, usage)
        for start, rates in tiers:
            if start < 0 or usage.context > start:
                return rates
        return None

    def cost(self, model: str, usage: Usage, at: float | None = None) -> Money | None:
        """A turn's cost, or None if its own model is unpriced. An unpriced extra step adds nothing."""
        spend, unpriced = self.charge(model, usage, at)
        return None if model in unpriced else spend

    def charge(self, model: str, usage: Usage, at: float | None = None) -> tuple[Money, frozenset[str]]:
        """A turn's cost, and the unpriced models that it leaves out."""
        spend, unpriced = usage.web_searches * WEB_SEARCH, _NO_MODELS
        for name, step in _steps(model, usage):
            if rates := self.rates(name, at, step):
                spend += sum(map(mul, _by_tier(step), _by_tier(rates)))
            else:
                unpriced |= {name}
        return spend, unpriced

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

    def _tiers(self, model: str, day: int, served: Usage) -> SizeTiers:
        plain, name = plain_name(model), parse_model(model)
        tiers = [(-1, _OVERLAY[plain])] if plain in _OVERLAY else listed_on(day, plain)
        own = self._overrides.get(undecorated(model))
        if override := own or self._overrides.get(undecorated(plain)):
            tiers = [(start, override.rates(rates)) for start, rates in tiers] or [(-1, override.rates(None))]
        # A price that the user gave for a fast model's own name already includes the speed.
        fast = not own if name and name.fast else served.fast
        factor = (
            (0 if served.free else 1)
            * (fast_factor(model) if fast else 1)
            * (_REGIONAL if served.us_only or (_is_regional(model) and not override) else 1)
            * (_BATCH if served.batch else 1)
        )
        if factor == 1:
            return tiers
        return [(start, Rates(*(round(rate * factor) for rate in _by_tier(rates)))) for start, rates in tiers]


def _steps(model: str, usage: Usage) -> list[tuple[str, Usage]]:
    """The turn and its extra steps, each with its model. Only the turn says how they were served."""
    steps = [(model, usage)]
    for step in usage.extra_steps:
        fast = step.fast or (usage.fast and not step.model)
        steps.append(
            (step.model or model, replace(step, fast=fast, us_only=usage.us_only, batch=usage.batch))
        )
    return steps
