"""List prices: those of `genai-prices`, and an overlay for the models it lacks."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from cgtui.money.rates import DOLLAR, Money, Rates
from cgtui.wire.models import parse_model

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, TieredPrices

WEB_SEARCH: Money = DOLLAR // 100

# In the order of the fields of `Rates`.
_PRICE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")
_DAY = 86_400
_FIRST_DAY, _LAST_DAY = 19_000, 2_000_000  # counted from 1970: in the years 2022 and 7445
_DECORATION = re.compile(r"^.*[./](?=claude-)|(?:[-@]\d{8})?(?:-v\d+(?::\d+)?)?(?:\[\w+\])?$")


def per_token(dollars_per_million: float | Decimal) -> Money:
    return round(dollars_per_million * (DOLLAR // 1_000_000))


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


def listed_rates(model: str, at: float | None, prompt_tokens: int) -> Rates | None:
    """The standard rates at that time (the latest, if it is unknown) for a prompt of that size."""
    name = plain_name(model)
    if name in _OVERLAY:
        return _OVERLAY[name]
    # A clock that counts from the start of its capture tells no date.
    day = int(at // _DAY) if at is not None and _FIRST_DAY <= at // _DAY < _LAST_DAY else _LAST_DAY
    return next((rates for start, rates in _tiers(name, day) if prompt_tokens > start), None)


@lru_cache(maxsize=1024)
def _tiers(name: str, day: int) -> list[tuple[int, Rates]]:
    """The rates above each size of prompt at which one of them changes, largest first."""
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
