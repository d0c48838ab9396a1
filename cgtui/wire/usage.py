"""The tokens that the provider billed for one reply."""

from typing import Any

import msgspec

from cgtui.wire.jsontext import Json

TIERS = ("input", "cache_read", "cache_write_5m", "cache_write_1h", "output")


class Usage(msgspec.Struct, frozen=True, omit_defaults=True):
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
    # Server-side compaction and advisor steps. They are billed, but not in the numbers above.
    extra_steps: tuple["Usage", ...] = ()
    last_step_prompt: int = 0  # where the server looped, the numbers above sum several prompts
    incomplete: bool = False  # the final count never came, so `output` is a lower bound

    @property
    def cache_write(self) -> int:
        return self.cache_write_5m + self.cache_write_1h

    @property
    def cached(self) -> int:
        """What the next turn can read."""
        return self.cache_read + self.cache_write

    @property
    def prompt(self) -> int:
        return self.input + self.cached

    @property
    def context(self) -> int:
        return self.last_step_prompt or self.prompt

    def total(self, tier: str) -> int:
        """Billed tokens of one of `TIERS`, extra steps included."""
        return sum(getattr(step, tier) for step in (self, *self.extra_steps))


def read_usage(data: Json, *, incomplete: bool = False) -> Usage:
    """Read the provider's `usage` object, any field of which may be absent or null."""
    listed = data.get("iterations")
    steps = [step for step in listed if isinstance(step, dict)] if isinstance(listed, list) else []
    replies = [step for step in steps if step.get("type") == "message"]
    write_1h = _count(data.get("cache_creation"), "ephemeral_1h_input_tokens")
    split = write_1h + _count(data.get("cache_creation"), "ephemeral_5m_input_tokens")
    return Usage(
        input=_count(data, "input_tokens"),
        cache_read=_count(data, "cache_read_input_tokens"),
        # Server tools write at 5m after the split was reported, and old clients report no split.
        cache_write_5m=max(_count(data, "cache_creation_input_tokens"), split) - write_1h,
        cache_write_1h=write_1h,
        output=_count(data, "output_tokens"),
        web_searches=_count(data.get("server_tool_use"), "web_search_requests"),
        fast=data.get("speed") == "fast",
        us_only=data.get("inference_geo") == "us",
        batch=data.get("service_tier") == "batch",
        model=str(data.get("model") or ""),
        extra_steps=tuple(
            read_usage(step) for step in steps if step.get("type") in ("compaction", "advisor_message")
        ),
        last_step_prompt=read_usage(replies[-1]).prompt if len(replies) > 1 else 0,
        incomplete=incomplete,
    )


def _count(holder: Any, name: str) -> int:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, int) and value > 0 else 0
