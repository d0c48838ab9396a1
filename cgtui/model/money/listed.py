"""List prices by provider, from `genai-prices`.

Importing that library takes longer than reading a month of sessions. So `listed.json` holds a copy of
its prices, which is used while the installed version is the one that was copied.
"""

from dataclasses import astuple
from datetime import UTC, date, datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from cgtui.model.money.rates import Rates, per_token
from cgtui.model.wire.models import parse_model

# By their ids in the library: how their models' names start.
PROVIDERS = {"anthropic": ("claude",), "openai": ("gpt-", "codex-", "o3", "o4")}
_COPIED = ("claude", "gpt-5", "gpt-6")
SNAPSHOT = Path(__file__).with_name("listed.json")
DAY = 86_400
_USUAL_PRIORITY = 2
_FAR_FUTURE = datetime(9000, 1, 1, tzinfo=UTC)

# The rates above each size of prompt at which one of them changes, largest first.
SizeTiers = list[tuple[int, Rates]]
# The tiers from each day on which they changed, latest first. Days count from 1970.
Schedule = list[tuple[int, SizeTiers]]

# In the order of the fields of `Rates`.
_PRICE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")


def provider_of(name: str) -> str | None:
    """The provider that lists a model, given its plain name."""
    return next((provider for provider, starts in PROVIDERS.items() if name.startswith(starts)), None)


def listed_on(day: int, name: str) -> SizeTiers:
    """A model's list prices on some day, given its plain name. An unknown model has no tiers."""
    return next((tiers for first_day, tiers in _schedule(name) if first_day <= day), [])


@cache
def priority_factor(name: str) -> float:
    """How many times the standard price OpenAI's priority tier costs for a model."""
    if name in _snapshot().get("models", ()):
        return float(_snapshot()["priority"].get(name, _USUAL_PRIORITY))
    return _priority_in_library(name)


@cache
def _schedule(name: str) -> Schedule:
    if copied := _snapshot().get("models", {}).get(name):
        return [(day, [(start, Rates(*rates)) for start, rates in tiers]) for day, tiers in copied]
    return _from_library(name)


def make_snapshot() -> dict[str, Any]:
    """The content of `listed.json` for the installed library."""
    from genai_prices import __version__
    from genai_prices.data import providers

    listed = [model for provider in providers if provider.id in PROVIDERS for model in provider.models]
    aliases = (getattr(each, "equals", "") for model in listed for each in getattr(model.match, "or_", ()))
    ids = [*(model.id for model in listed), *(alias for alias in aliases if "codex" in alias)]
    names = sorted({parsed.canonical if (parsed := parse_model(each)) else each for each in ids})
    models = {
        name: [[day, [[start, list(astuple(rates))] for start, rates in tiers]] for day, tiers in schedule]
        for name in names
        if name.startswith(_COPIED) and (schedule := _from_library(name))
    }
    priority = {name: factor for name in models if (factor := _priority_in_library(name)) != _USUAL_PRIORITY}
    return {"version": __version__, "priority": priority, "models": models}


@cache
def _snapshot() -> dict[str, Any]:
    snapshot, spec = msgspec.json.decode(SNAPSHOT.read_bytes()), find_spec("genai_prices")
    assert spec and spec.origin
    # `importlib.metadata` would tell the version too, but is itself slow to import.
    is_installed = (
        Path(spec.origin).parent.with_name(f"genai_prices-{snapshot['version']}.dist-info").exists()
    )
    return dict(snapshot) if is_installed else {}


def _entry(name: str) -> Any:
    if (provider := provider_of(name)) is None:
        return None
    from genai_prices.data import providers

    return next(each for each in providers if each.id == provider).find_model(name)


def _priority_in_library(name: str) -> float:
    """The library dates these prices from when it first checked them, so the latest ratio serves all days."""
    if not getattr(entry := _entry(name), "price_variants", None):
        return _USUAL_PRIORITY
    served = ({"service_tier": "priority"}, None)
    priority, standard = (_at_size(entry.get_prices(_FAR_FUTURE, each).input_mtok, 0) for each in served)
    return float(priority / standard) if priority != standard else _USUAL_PRIORITY


def _from_library(name: str) -> Schedule:
    entry = _entry(name)
    # The library matches names by their start, which would price a version 4.10 as 4.1.
    asked, found = parse_model(name), parse_model(entry.id) if entry else None
    if entry is None or (asked and found and asked.version != found.version):
        return []
    changes = entry.prices if isinstance(entry.prices, list) else []
    dates = filter(None, (getattr(each.constraint, "start_date", None) for each in changes))
    days = sorted({0, *((each - date(1970, 1, 1)).days for each in dates)}, reverse=True)
    return [(day, _tiers(entry.get_prices(datetime.fromtimestamp(day * DAY, UTC)))) for day in days]


def _tiers(prices: Any) -> SizeTiers:
    listed = [getattr(prices, key) or prices.input_mtok or 0 for key in _PRICE_KEYS]
    starts = {-1, *(tier.start for price in listed for tier in getattr(price, "tiers", ()))}
    return [
        (start, Rates(*(per_token(_at_size(price, start + 1)) for price in listed)))
        for start in sorted(starts, reverse=True)
    ]


def _at_size(price: Any, prompt_tokens: int) -> Any:
    if not hasattr(price, "tiers"):
        return price
    return next((tier.price for tier in reversed(price.tiers) if prompt_tokens > tier.start), price.base)
