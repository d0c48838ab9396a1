"""Lets conversations share the cached part of a system prompt that ends with something volatile."""

import re

from cgtui.cache.models import traits_of
from cgtui.components.contract import Component, Declined, Gate
from cgtui.components.gates import BELOW_FLOOR
from cgtui.wire.request import Request
from cgtui.wire.splice import SystemSplit
from cgtui.wire.tokens import Size, size_of

NO_VOLATILE_TAIL = Gate(
    "no_volatile_tail",
    "No cached system block ends with a git status or a date. Current clients send those as messages.",
)
NO_LATER_MARK = Gate("no_later_mark", "No later cache mark would cover the tail once it was split off.")
TOO_SHORT_TO_CACHE = Gate("too_short_to_cache", "The provider would not cache so short a stable part.")

_VOLATILE = re.compile(r"(?m)^(?:gitStatus:|(?:- )?(?:Today's|Current|The current) date(?::| is ))")


class CacheSplit(Component):
    """Splits a volatile tail (git status, date) off a cached system block, for the next session to share.

    The text stays the same, and the block's cache mark moves to the stable part, so no breakpoint is
    added. It removes no tokens: it counts as activity, and is credited only when a later read
    proves the gain.
    """

    name = "cachesplit"
    gates = (NO_VOLATILE_TAIL, NO_LATER_MARK, TOO_SHORT_TO_CACHE)

    @property
    def at_first_send(self) -> bool:
        return False

    def split_of(self, request: Request) -> SystemSplit | Declined:
        blocks, before = request.system.blocks, Size()
        for at, (block, content) in enumerate(zip(blocks, request.system.content, strict=True)):
            text = content.get("text", "") if block.mark else ""
            tail = _VOLATILE.search(text)
            if tail and text[: tail.start()].strip():
                if request.ttl is None and not any(later.mark for later in blocks[at + 1 :]):
                    return NO_LATER_MARK()
                too_small = self._too_small(request, before, size_of(text[: tail.start()]))
                return too_small or SystemSplit(at, tail.start())
            before += block.size
        return NO_VOLATILE_TAIL()

    def _too_small(self, request: Request, before: Size, stable: Size) -> Declined | None:
        if (tokens := stable.at(request.family)) < self.min_tokens:
            return BELOW_FLOOR(f"{tokens:,} < {self.min_tokens:,} tokens")
        prefix = (request.tools.size + before + stable).at(request.family)
        least = traits_of(request.model).min_prefix_tokens
        return TOO_SHORT_TO_CACHE(f"{prefix:,} < {least:,} tokens") if prefix < least else None
