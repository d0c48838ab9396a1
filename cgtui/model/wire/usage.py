"""The tokens that the provider billed for one reply, and the key by which it is counted once.

Every reader goes through `read_bill`, so a reply costs the same from a stream, a body or a file.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from cgtui.model.wire.jsontext import Json

TIERS = ("input", "cache_read", "cache_write_5m", "cache_write_1h", "output")

_counts = attrgetter(*TIERS)
_ATTEMPTS = ("message", "fallback_message")  # the entries of `iterations` that try to answer
_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")  # even before any output
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}|[0-9a-f-]{36}")
_RANDOM_CHARACTERS = 8  # a padded counter has fewer different ones
# The repeats are taken from plain input first, so that they never make a hit look like a miss.
_REPEATED_AS = ("input", "cache_read", "cache_write_5m", "cache_write_1h")


class Usage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One reply's token counts, and the facts that choose their rates."""

    input: int = 0
    cache_read: int = 0
    cache_write_5m: int = 0
    cache_write_1h: int = 0
    output: int = 0
    web_searches: int = 0
    fast: bool = False
    us_only: bool = False
    batch: bool = False
    model: str = ""  # of an extra step that ran on another model than its turn
    # Billed, but not in the numbers above: server-side compaction, advisors, attempts that declined.
    extra_steps: tuple["Usage", ...] = ()
    last_step_prompt: int = 0  # where the server looped, the numbers above sum several prompts
    incomplete: bool = False  # the final count never came, so `output` is a lower bound
    free: bool = False  # a refusal whose tokens are reported but not billed
    # What the provider's context editing left out of the prompt, and so of the numbers above.
    cleared_tokens: int = 0
    cleared_uses: int = 0
    cleared_thinking: int = 0  # turns

    @property
    def cache_write(self) -> int:
        return self.cache_write_5m + self.cache_write_1h

    @property
    def cached(self) -> int:
        """The tokens that the next turn can read from the cache."""
        return self.cache_read + self.cache_write

    @property
    def prompt(self) -> int:
        return self.input + self.cached

    @property
    def context(self) -> int:
        return self.last_step_prompt or self.prompt

    @property
    def totals(self) -> tuple[int, ...]:
        """The billed tokens of each of `TIERS`, extra steps included."""
        if not (self.extra_steps or self.free):
            return _counts(self)
        return tuple(map(self.total, TIERS))

    def total(self, tier: str) -> int:
        """The billed tokens of one of `TIERS`, extra steps included."""
        return sum(getattr(step, tier) for step in (self, *self.extra_steps) if not step.free)


class BilledUsage(NamedTuple):
    """The model that answered a request, and the usage, which is None if the reply gave none."""

    model: str
    usage: Usage | None


def request_key(reply_id: str, prompt: int, ended: float | None) -> str:
    """A key that is equal for two records of the same request, or "" for a record with no id.

    The id alone will not do: some gateways give every reply one id, or count from 1 at each start.
    So the prompt's size is added, and for an id that does not look random, the time of the reply's
    last line, which a fork copies unchanged. The output is left out, as copies disagree on it.
    """
    if not reply_id:
        return ""
    key = f"{reply_id} {prompt}"
    return key if looks_random(reply_id) else f"{key} {ended or 0:.3f}"


@lru_cache(maxsize=2048)  # every row of a reply asks, and later its key
def looks_random(reply_id: str) -> bool:
    for word in _LONG_WORD.findall(reply_id):  # noqa: SIM110 (`any` takes twice as long)
        if len(set(word)) >= _RANDOM_CHARACTERS:
            return True
    return False


def miss_reason_of(message: Json) -> str:
    """The provider's own diagnosis of a cache miss, if the reply has one."""
    match message:
        case {"diagnostics": {"cache_miss_reason": {"type": str(reason)}}}:
            return reason
    return ""


def updated(earlier: Json, later: Json) -> Json:
    """A reply's `usage` object after a later report of it.

    Counts are cumulative, so they overwrite. Gateways fill the prompt's counts with zeros where
    the provider leaves them out, so a zero keeps the earlier count, as it does in Claude Code.
    """
    merged = dict(earlier)
    for name, value in later.items():
        if isinstance(value, dict) and isinstance(merged.get(name), dict):
            merged[name] = updated(merged[name], value)
        elif value or name not in merged or (name == "output_tokens" and value is not None):
            merged[name] = value
    return merged


def read_bill(message: Json, *, incomplete: bool = False) -> BilledUsage:
    """Work out what a reply was billed, from its `usage`, `model`, content and reason for stopping."""
    model, data = str(message.get("model") or ""), message.get("usage")
    if not isinstance(data, dict):
        return BilledUsage(model, None)
    usage = read_usage(data, incomplete=incomplete)
    if _has_several_steps(data):
        steps = [step for step in _objects(data["iterations"]) if step.get("type") in _ATTEMPTS]
        if any(step["type"] == "fallback_message" for step in steps):
            *declined, (model, answer) = _attempts(steps, model)
            usage, billed = _counted_from(answer, usage), _billed_attempts(declined, _blocks(message))
            usage = replace(usage, extra_steps=(*usage.extra_steps, *billed))
        elif steps and any(step.get("type") == "compaction" for step in _objects(data["iterations"])):
            usage = _counted_from(steps, usage)
    if message.get("stop_reason") == "refusal" and not _is_billed(message.get("stop_details")):
        # Some platforms count one token of output for an empty reply.
        empty = all(block.get("type") == "fallback" for block in _blocks(message))
        usage = replace(usage, free=usage.output <= (1 if empty else 0))
    edits = message.get("context_management")
    return BilledUsage(model, _with_edits(usage, edits) if edits else usage)


def read_usage(data: Json, *, incomplete: bool = False) -> Usage:
    """Read the provider's `usage` object, any field of which may be absent or null."""
    written, write_1h = _writes(data)
    usage = Usage(
        input=_count(data, "input_tokens"),
        cache_read=_count(data, "cache_read_input_tokens"),
        cache_write_5m=written - write_1h,
        cache_write_1h=write_1h,
        output=_count(data, "output_tokens"),
        web_searches=_count(data.get("server_tool_use"), "web_search_requests"),
        fast=data.get("speed") == "fast",
        us_only=data.get("inference_geo") == "us",
        batch=data.get("service_tier") == "batch",
        model=str(data.get("model") or ""),
        incomplete=incomplete,
    )
    if not _has_several_steps(data):
        return usage
    steps = _objects(data["iterations"])
    replies = [step for step in steps if step.get("type") == "message"]
    return replace(
        usage,
        extra_steps=tuple(read_usage(step) for step in steps if step.get("type") not in _ATTEMPTS),
        last_step_prompt=prompt_tokens(replies[-1]) if len(replies) > 1 else 0,
    )


def prompt_tokens(data: Json) -> int:
    """The size of the prompt that a `usage` object bills."""
    return _count(data, "input_tokens") + _count(data, "cache_read_input_tokens") + _writes(data)[0]


def _writes(data: Json) -> tuple[int, int]:
    """All the tokens written to the cache, and those of them written for an hour."""
    split = data.get("cache_creation")
    for_an_hour = _count(split, "ephemeral_1h_input_tokens")
    # Server tools write at 5m after the split was reported, and old clients report no split.
    in_split = for_an_hour + _count(split, "ephemeral_5m_input_tokens")
    return max(_count(data, "cache_creation_input_tokens"), in_split), for_an_hour


def _has_several_steps(data: Json) -> bool:
    """Whether `iterations` says more than the counts beside it. It usually only repeats them."""
    steps = data.get("iterations")
    if not steps or not isinstance(steps, list):
        return False
    return len(steps) > 1 or not isinstance(steps[0], dict) or steps[0].get("type") != "message"


def _blocks(message: Json) -> list[Json]:
    return _objects(message.get("content"))


def _with_edits(usage: Usage, report: Any) -> Usage:
    edits = _objects(report.get("applied_edits")) if isinstance(report, dict) else []
    if not edits:
        return usage
    return replace(
        usage,
        cleared_tokens=sum(_count(edit, "cleared_input_tokens") for edit in edits),
        cleared_uses=sum(_count(edit, "cleared_tool_uses") for edit in edits),
        cleared_thinking=sum(_count(edit, "cleared_thinking_turns") for edit in edits),
    )


def _attempts(steps: list[Json], model: str) -> list[tuple[str, list[Json]]]:
    """Each model that tried to answer, with its steps. It has several if it ran server tools."""
    runs = groupby(steps, lambda step: step.get("model") or step["type"])
    return [(model if name in _ATTEMPTS else str(name), list(run)) for name, run in runs]


def _billed_attempts(declined: list[tuple[str, list[Json]]], blocks: list[Json]) -> Iterator[Usage]:
    """The steps of the models that declined and were billed. A `fallback` block gives each one's reason."""
    triggers = (block.get("trigger") for block in blocks if block.get("type") == "fallback")
    for model, steps in declined:
        if _is_billed(next(triggers, None)) or any(_count(step, "output_tokens") for step in steps):
            yield from (replace(read_usage(step), model=model) for step in steps)


def _counted_from(steps: list[Json], usage: Usage) -> Usage:
    """`usage` with the counts of these steps, where a stream's opening counts were another step's."""
    read = [read_usage(step) for step in steps]
    counts = {tier: sum(getattr(step, tier) for step in read) for tier in TIERS}
    if usage.cache_write_1h and not any(step.get("cache_creation") for step in steps):
        counts["cache_write_1h"], counts["cache_write_5m"] = counts["cache_write_5m"], 0
    return replace(usage, last_step_prompt=read[-1].prompt if len(read) > 1 else 0, **counts)


def _is_billed(refusal: Any) -> bool:
    return isinstance(refusal, dict) and refusal.get("category") in _BILLED_REFUSALS


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _count(holder: Any, name: str) -> int:
    value = holder.get(name) if isinstance(holder, dict) else None
    if type(value) is int:
        return value if value > 0 else 0
    return int(value) if isinstance(value, int | float) and value > 0 and value % 1 == 0 else 0


def single_pass(usage: Usage) -> Usage:
    """The usage as one pass over the prompt. If the server looped, its other passes are an extra step."""
    if not usage.last_step_prompt:
        return usage
    left = max(usage.prompt - usage.context, 0)
    repeats = Usage(last_step_prompt=usage.context)  # so that it stays in the turn's price tier
    for tier in _REPEATED_AS:
        tokens = min(left, getattr(usage, tier))
        usage, left = replace(usage, **{tier: getattr(usage, tier) - tokens}), left - tokens
        repeats = replace(repeats, **{tier: tokens})
    return replace(usage, last_step_prompt=0, extra_steps=(*usage.extra_steps, repeats))
