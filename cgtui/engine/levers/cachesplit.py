"""The lever that lets conversations share a cached system prompt whose end differs between them."""

import re

from cgtui.engine.components.contract import Declined, Gate, SwitchGroup, floor
from cgtui.engine.components.gates import BELOW_FLOOR
from cgtui.engine.levers.contract import Access, Lever, Moment, Situation
from cgtui.model.cache.models import traits_of
from cgtui.model.session.levers import Effect
from cgtui.model.wire.request import Request
from cgtui.model.wire.splice import SystemSplit
from cgtui.model.wire.tokens import Size, size_of

NO_VOLATILE_TAIL = Gate(
    "no_volatile_tail",
    "No cached system block ends with a git status or a date. Current clients send those as messages.",
)
NO_LATER_MARK = Gate("no_later_mark", "No later cache mark would cover the tail once it was split off.")
TOO_SHORT_TO_CACHE = Gate("too_short_to_cache", "The provider would not cache so short a stable part.")
LONG_TAIL = Gate(
    "long_tail", "Every conversation would write the tail anew, which could cost more than it saves."
)

_MOST_TAIL_TOKENS = 1500
_VOLATILE = re.compile(r"(?m)^(?:gitStatus:|(?:- )?(?:Today's|Current|The current) date(?::| is ))")


class CacheSplit(Lever):
    """Splits a volatile tail (git status, date) off a cached system block, for the next session to share.

    The text stays the same, and the block's cache mark moves to the stable part, so no breakpoint is
    added. It removes no tokens: it counts as activity, and is credited only when a later read
    proves the gain. Where the whole block would have been read anyway, it is charged for the tail.
    """

    name = "cachesplit"
    group = SwitchGroup.CACHE
    title = "Share the system prompt's cache between sessions"
    tradeoff = "Every conversation writes the tail anew, which loses if the whole block was cached anyway."
    gates = (NO_VOLATILE_TAIL, NO_LATER_MARK, TOO_SHORT_TO_CACHE, LONG_TAIL)
    moment = Moment.OPENING
    needs = Access.WIRE
    needs_text = True
    in_pipeline = True

    min_tokens: int = floor(100, "Leave a block alone whose stable part has fewer tokens than this.")

    def decide(self, situation: Situation) -> Effect | Declined:
        request = situation.request
        assert request is not None
        blocks, before = request.system.blocks, Size()
        for at, (block, content) in enumerate(zip(blocks, request.system.content, strict=True)):
            text = content.get("text", "") if block.mark else ""
            tail = _VOLATILE.search(text)
            if tail and text[: tail.start()].strip():
                if request.ttl is None and not any(later.mark for later in blocks[at + 1 :]):
                    return NO_LATER_MARK()
                stable, volatile = size_of(text[: tail.start()]), size_of(text[tail.start() :])
                number = sum(each.type != "attribution" for each in blocks[:at])
                split = Effect(split=SystemSplit(number, tail.start()))
                return self._declined(request, before, stable, volatile) or split
            before += block.size
        return NO_VOLATILE_TAIL()

    def _declined(self, request: Request, before: Size, stable: Size, tail: Size) -> Declined | None:
        if (tokens := stable.at(request.family)) < self.min_tokens:
            return BELOW_FLOOR(f"{tokens:,} < {self.min_tokens:,} tokens")
        if (length := tail.at(request.family)) > (most := min(tokens // 4, _MOST_TAIL_TOKENS)):
            return LONG_TAIL(f"{length:,} > {most:,} tokens")
        prefix = (request.tools.size + before + stable).at(request.family)
        least = traits_of(request.model).min_prefix_tokens
        return TOO_SHORT_TO_CACHE(f"{prefix:,} < {least:,} tokens") if prefix < least else None
