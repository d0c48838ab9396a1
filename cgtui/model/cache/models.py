"""How each model treats the cache and its own thinking."""

from functools import cache
from typing import NamedTuple

from cgtui.model.money.prices import is_openai
from cgtui.model.wire.models import parse_model
from cgtui.model.wire.usage import Usage

SMALL_CONTEXT, LARGE_CONTEXT = 200_000, 1_000_000


class ModelTraits(NamedTuple):
    """The rules that differ between models."""

    min_prefix_tokens: int  # a shorter prefix is silently left uncached
    binds_thinking: bool  # it refuses a thinking block once anything before it has changed
    keeps_thinking: bool = True  # if not, a new user prompt strips the earlier thinking


@cache
def traits_of(model: str) -> ModelTraits:
    """A model's traits. An unknown model is assumed to behave like the newest."""
    if (name := parse_model(model)) is None:
        return ModelTraits(512, binds_thinking=True)
    line, version = name.line, name.version
    if version >= (5, 0):
        return _from_5_on(line, version)
    if line == "haiku":
        return ModelTraits(4096 if version >= (4, 5) else 2048, False, keeps_thinking=False)
    if line == "opus":
        minimum = {(4, 5): 4096, (4, 6): 4096, (4, 7): 2048}.get(version, 1024)
        return ModelTraits(minimum, False, keeps_thinking=version >= (4, 5))
    return ModelTraits(1024, binds_thinking=line != "sonnet", keeps_thinking=version >= (4, 6))


@cache
def caches_by_itself(model: str) -> bool:
    """Whether the provider caches every prompt unasked, as OpenAI does. Its bill need show no write."""
    return is_openai(model)


def left_cached(model: str, usage: Usage) -> int:
    """The tokens of a request that the next one can read from the cache."""
    return usage.prompt if caches_by_itself(model) else usage.cached


def context_limit(model: str, seen: int = 0) -> int:
    """The context window that Claude Code gives a model. `seen` is the largest context seen so far."""
    name = parse_model(model)
    is_large = "[1m]" in model.lower() or (name is not None and name.version >= (4, 7))
    return LARGE_CONTEXT if is_large or seen > SMALL_CONTEXT else SMALL_CONTEXT


def _from_5_on(line: str, version: tuple[int, int]) -> ModelTraits:
    unbound = version == (5, 0) and line in ("opus", "sonnet", "fable", "mythos")
    return ModelTraits(1024 if unbound and line == "sonnet" else 512, binds_thinking=not unbound)
