"""A turn in which the server ran tools of its own is billed the sum of several prompts."""

from msgspec.structs import replace

from cgtui.wire.usage import Usage

# The repeats are taken from plain input first, so that they never make a hit look like a miss.
_REPEATED_AS = ("input", "cache_read", "cache_write_5m", "cache_write_1h")


def single_pass(usage: Usage) -> Usage:
    """The same bill with one prompt, as the cache saw it, and the repeats as an extra step."""
    if not usage.last_step_prompt:
        return usage
    left = max(usage.prompt - usage.context, 0)
    repeats = Usage(last_step_prompt=usage.context)  # so that it stays in the turn's price tier
    for tier in _REPEATED_AS:
        tokens = min(left, getattr(usage, tier))
        usage, left = replace(usage, **{tier: getattr(usage, tier) - tokens}), left - tokens
        repeats = replace(repeats, **{tier: tokens})
    return replace(usage, last_step_prompt=0, extra_steps=(*usage.extra_steps, repeats))
