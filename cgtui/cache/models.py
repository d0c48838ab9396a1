"""How each model treats the cache and its own thinking."""

import re
from functools import cache
from typing import NamedTuple

_VERSION = re.compile(r"claude-(?:([a-z]+)-)?(\d+)(?:[-.](\d)(?!\d))?(?:-(opus|sonnet|haiku))?")


class Traits(NamedTuple):
    min_prefix_tokens: int  # a shorter prefix is silently left uncached
    binds_thinking: bool  # it refuses a thinking block once anything before it has changed
    keeps_thinking: bool = True  # if not, a new user prompt strips the earlier thinking


@cache
def traits_of(model: str) -> Traits:
    """A model that is not known is taken to behave like the newest, so it binds."""
    match = _VERSION.search(model)
    if match is None:
        return Traits(512, binds_thinking=True)
    line, version = match[1] or match[4], (int(match[2]), int(match[3] or 0))
    if version >= (5, 0):
        return _from_5_on(line, version)
    if line == "haiku":
        return Traits(4096 if version >= (4, 5) else 2048, False, keeps_thinking=False)
    if line == "opus":
        minimum = {(4, 5): 4096, (4, 6): 4096, (4, 7): 2048}.get(version, 1024)
        return Traits(minimum, False, keeps_thinking=version >= (4, 5))
    return Traits(1024, binds_thinking=line != "sonnet", keeps_thinking=version >= (4, 6))


def _from_5_on(line: str, version: tuple[int, int]) -> Traits:
    unbound = version == (5, 0) and line in ("opus", "sonnet", "fable", "mythos")
    return Traits(1024 if unbound and line == "sonnet" else 512, binds_thinking=not unbound)
