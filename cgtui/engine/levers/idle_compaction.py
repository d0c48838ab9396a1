"""The lever that has the client compact a smaller context before an idle cache expires."""

from collections.abc import Iterable
from typing import Annotated

from msgspec.structs import replace
from pydantic import PlainValidator

from cgtui.engine.components.contract import SwitchGroup
from cgtui.engine.levers.compaction import parse_window
from cgtui.engine.levers.contract import LaunchOptions, Lever, UserProfile, Variant
from cgtui.model.client import LARGEST_WINDOW, LEAST_IDLE_TOKENS, ClientSetup
from cgtui.model.text import tokens


def _size_or_off(value: object) -> int | None:
    if value in (None, "off"):
        return None
    if (size := parse_window(value)) == "auto" or size < LEAST_IDLE_TOKENS:
        raise ValueError(f"expected a number of tokens, {tokens(LEAST_IDLE_TOKENS)} or more")
    return size


class IdleCompaction(Lever):
    """Has the client compact a smaller context after 54 idle minutes, while its cache is still warm.

    By itself it does so only from 200k, which a compaction window keeps it from reaching. It needs the
    1h cache that the client itself asks for: a subscription, or `cache_ttl.main: 1h`.
    """

    name = "idle_compaction"
    group = SwitchGroup.COMPACT
    title = "Compact before a long pause"
    tradeoff = "You come back from a break to a summary. It is paid for also if you never come back."
    turned_on_by = {("idle_compaction",): tokens(LEAST_IDLE_TOKENS)}

    idle_compaction: Annotated[int | None, PlainValidator(_size_or_off)] = None
    """The least context that the client compacts when idle, 100k or more."""

    def launch(self, setup: ClientSetup, options: LaunchOptions) -> ClientSetup:
        is_off = (setup.idle_tokens or 0) > LARGEST_WINDOW  # in the client's own settings
        return setup if is_off else replace(setup, idle_tokens=self.idle_compaction)

    def variants(self, profile: UserProfile) -> Iterable[Variant]:
        return super().variants(profile) if profile.main_ttl == "1h" else []
