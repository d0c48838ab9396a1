"""The client's settings that levers can change, and how the client compacts by itself."""

from typing import Literal, NamedTuple

import msgspec

from cgtui.model.cache.models import LARGE_CONTEXT, SMALL_CONTEXT, context_limit
from cgtui.model.money.rates import Money, Rates
from cgtui.model.wire.jsontext import digest
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.models import parse_model

# It compacts about this far below its own window setting, which it takes from 100k to 1M.
RESERVE_TOKENS = 33_000
SMALLEST_WINDOW, LARGEST_WINDOW = 100_000 - RESERVE_TOKENS, 1_000_000 - RESERVE_TOKENS
USUAL_WINDOW = 200_000  # for a lever to set where nothing tells better

# On the 1h cache it also compacts a large main thread that has been idle for nine tenths of the hour.
IDLE_SECONDS = 54 * 60
IDLE_TOKENS, LEAST_IDLE_TOKENS = 200_000, 100_000


class ClientSetup(msgspec.Struct, frozen=True, omit_defaults=True):
    """The client's settings that bear on the bill. None leaves one as the client has it."""

    window: int | None = None  # the context at which it compacts
    idle_tokens: int | None = None  # the least context that it compacts when idle
    main_ttl: Ttl | None = None
    subagent_ttl: Ttl | None = None
    denied_tools: tuple[str, ...] = ()

    def ttl(self, of_subagent: bool) -> Ttl | None:
        return self.subagent_ttl if of_subagent else self.main_ttl


class LaunchInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    """What levers know of the client that runs a thread."""

    own: ClientSetup = ClientSetup()  # the client as it would be without cgtui
    setup: ClientSetup = ClientSetup()  # and as the levers set it up
    held_out: bool = False  # randomly chosen for the control group
    withheld: tuple[str, ...] = ()  # the levers that it then goes without
    subscription: bool = False  # as far as the launch can tell, the client has no API key
    direct: bool = False  # its requests do not pass through cgtui
    window: int | Literal["auto", "off"] | None = None  # its own `compaction_window`, above the config's
    model: str = ""  # as the user named it
    limit: int = LARGE_CONTEXT  # the most that its settings let a context hold
    plugin: bool = False  # the plugin runs in it, so levers can act in mid-session

    def limit_for(self, model: str, seen: int = 0) -> int:
        """The smallest context limit that anything suggests, for a model that was billed for `seen`."""
        named = parse_model(model)
        # A request names its model without the suffix that asks for the large context.
        suffix = "[1m]" if named and named.line in self.model and "[1m]" in self.model else ""
        return min(LARGE_CONTEXT if seen > SMALL_CONTEXT else self.limit, context_limit(model + suffix, seen))


def is_held_out(share: float, session: str) -> bool:
    """Whether `holdout` puts a conversation in the control group. The same id always gets the same answer."""
    return int(digest(session)[:8], 16) < share * 16**8


# Today's client with nothing set, by how the user signs in.
USUAL_CLIENTS = {
    "api-key": ClientSetup(idle_tokens=IDLE_TOKENS, main_ttl="5m", subagent_ttl="5m"),
    "subscription": ClientSetup(idle_tokens=IDLE_TOKENS, main_ttl="1h", subagent_ttl="5m"),
}


def has_shrunk(before: int, after: int, fixed: int) -> bool:
    """Whether a context was compacted or cleared. Its fixed prompt stays, so only the rest is judged."""
    return before - after > max((before - fixed) * 0.3, 5_000)


class CompactionSizes(NamedTuple):
    """What one compaction takes. The defaults are the means of 111 real ones, by nine authors."""

    summary: int = 7_000  # the output tokens of the summarising call
    kept: int = 16_000  # by which the next request exceeds the thread's fixed prompt
    reread: int = 19_000  # extra growth afterwards, as the agent reads its files again
    lookups: float = 3  # extra requests, in which it does so
    seconds: int = 112  # that the agent waits for the summary

    @property
    def carried(self) -> int:
        """What follows the fixed prompt afterwards. The re-reading counts at once."""
        return self.kept + self.reread

    def call_cost(self, context: int, rates: Rates, cold: bool) -> Money:
        """The price of the summarising call. The client marks it for the 5m cache, whatever the thread's."""
        return context * (rates.cache_write_5m if cold else rates.cache_read) + self.summary * rates.output

    def cost(self, context: int, fixed: int, rates: Rates, ttl: Ttl | None, cold: bool = False) -> Money:
        """What a request costs with a compaction before it, beyond what it costs without."""
        write, after = rates.write(ttl), fixed + self.carried
        compacted = self.carried * write + (fixed + round(self.lookups * after)) * rates.cache_read
        plain = (context - fixed) * (write if cold else rates.cache_read) + fixed * rates.cache_read
        return self.call_cost(context, rates, cold) + compacted - plain
