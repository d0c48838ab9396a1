"""What each turn's bill says of the cache, judged against the earlier turn whose prefix it shares."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from cachetools import FIFOCache

from cgtui.model.cache.expiry import AUTOMATIC_SECONDS, has_expired
from cgtui.model.cache.models import caches_by_itself, left_cached
from cgtui.model.session.earlier import EarlierTurns, head_key
from cgtui.model.session.record import TokenCount
from cgtui.model.session.session import Turn
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import Usage, single_pass


class CacheLabel(StrEnum):
    """How a turn fared with the cache."""

    HIT = "hit"
    COLD_START = "cold_start"  # no earlier turn left anything to read, as after a compaction
    TTL_EXPIRY = "ttl_expiry"
    PREFIX_CHANGE = "prefix_change"
    UNCACHED = "uncached"  # nothing was read or written, or there is no bill

    @property
    def is_miss(self) -> bool:
        return self in (CacheLabel.TTL_EXPIRY, CacheLabel.PREFIX_CHANGE)


class CacheFootprint(NamedTuple):
    """What a turn left in the cache. It holds no text, so thousands cost little."""

    position: int  # in its session
    started: float | None
    ttl: Ttl | None
    cached: int  # as billed
    message_tokens: int  # estimated, as the client sent them
    depth: int
    head: str
    body: str  # the key of all its messages but the last
    removed: dict[str, TokenCount]
    sweeps: tuple[str, ...]
    cleared: int = 0  # tokens that the provider left out

    @property
    def removed_tokens(self) -> int:
        return sum(tally.total for tally in self.removed.values())


@dataclass(frozen=True, slots=True)
class CacheReading:
    """A turn's label, and the evidence for it."""

    label: CacheLabel = CacheLabel.UNCACHED
    source: CacheFootprint | None = None  # of the turn that it should have read from
    idle: float | None = None  # seconds since that prefix was last used
    ttl: Ttl | None = None  # at which its messages are written; None if they are plain input
    lost: int = 0  # tokens that it should have read, and wrote instead
    warm: bool = False  # it read most of its messages, or would have but for us
    ours: bool = False  # the client sent a live prefix again, and cgtui forwarded another
    automatic: bool = False  # the provider caches every prompt, and there is no lifetime to choose


class CacheLabeller:
    """Reads one session's turns in order, and remembers the last `memory` of them."""

    def __init__(self, memory: int = 10_000) -> None:
        self._earlier = EarlierTurns[CacheFootprint](memory)
        self._used: FIFOCache[str, float] = FIFOCache(memory)  # by thread

    def read(self, turn: Turn, position: int) -> CacheReading:
        usage = single_pass(turn.record.usage or Usage())
        if not left_cached(turn.record.model, usage):
            return CacheReading()
        source = self._earlier.continued_by(turn) or self._source_by_bill(turn, usage)
        ttl = _ttl(turn, usage, source)
        reading = self._against(source, turn, usage, ttl) if source else _first_sight(turn, usage, ttl)
        self._remember(turn, usage, position, ttl)
        return replace(reading, automatic=True) if caches_by_itself(turn.record.model) else reading

    def _source_by_bill(self, turn: Turn, usage: Usage) -> CacheFootprint | None:
        """Where a capture leaves most of the text out, a prompt that has not shrunk is the thread's next."""
        latest = self._earlier.latest(turn.record.thread.id)
        cached = left_cached(turn.record.model, usage)
        return latest if latest and 2 * turn.request.tokens < latest.cached <= cached else None

    def _against(self, source: CacheFootprint, turn: Turn, usage: Usage, ttl: Ttl | None) -> CacheReading:
        record = turn.record
        used = max(source.started or 0, self._used.get(record.thread.id, 0))
        idle = None
        if record.started is not None and source.started is not None:
            idle = max(0.0, record.started - used)
        lost = max(0, min(source.cached, left_cached(record.model, usage)) - usage.cache_read)
        # Tools and system can be most of a prompt, so a read is measured by the messages it reached.
        messages = min(max(source.message_tokens - source.removed_tokens - source.cleared, 0), source.cached)
        warm = usage.cache_read > 0 and lost <= messages / 2
        if caches_by_itself(record.model):
            expired = (idle or 0) >= AUTOMATIC_SECONDS
            warm = warm or (usage.cache_read > 0 and is_only_the_tail(lost, 0))  # it is read in blocks
        else:
            expired = has_expired(idle, source.ttl or "5m")
        ours = not expired and _forwarded_otherwise(turn, source) and _extends(turn.request, source)
        if warm and is_only_the_tail(lost, source.cached):
            return CacheReading(CacheLabel.HIT, source, idle, ttl, lost, warm, ours)
        label = CacheLabel.TTL_EXPIRY if expired else CacheLabel.PREFIX_CHANGE
        # The shadow bill charges a lever for this rewrite, so it is not `ours`, which charges a sweep.
        by_lever = not expired and usage.cleared_tokens != source.cleared and not turn.request.clears_results
        would_hit = ours or (by_lever and _extends(turn.request, source))
        return CacheReading(label, source, idle, ttl, lost, warm or would_hit, ours)

    def _remember(self, turn: Turn, usage: Usage, position: int, ttl: Ttl | None) -> None:
        record, request, history = turn.record, turn.request, turn.request.history
        thread = record.thread
        if record.started is not None:
            self._used[thread.id] = record.started
        if thread.kind is ThreadKind.PING:
            return
        footprint = CacheFootprint(
            position,
            record.started,
            ttl,
            left_cached(record.model, usage),
            history.size.at(request.family),
            history.depth,
            head_key(request),
            history.parent.key,
            record.decision.removed,
            record.decision.sweeps,
            usage.cleared_tokens,
        )
        self._earlier.add(turn, footprint)


def is_only_the_tail(lost: int, cached: int) -> bool:
    """Whether a loss is small enough to count as a hit. Clients redo a prompt's tail now and then."""
    return lost <= max(1024, 0.05 * cached)


def _first_sight(turn: Turn, usage: Usage, ttl: Ttl | None) -> CacheReading:
    """A capture can start warm: then what it did not read is little more than its newest exchange."""
    request = turn.request
    reply = request.history.answered
    forwarded = request.history.size.at(request.family) - turn.record.decision.removed_tokens
    earlier = min(forwarded, reply.parent.size.at(request.family)) if reply.depth else forwarded
    forwarded, earlier = (max(tokens - usage.cleared_tokens, 0) for tokens in (forwarded, earlier))
    warm = usage.cache_read > 0 and usage.prompt - usage.cache_read <= forwarded - earlier / 2
    return CacheReading(CacheLabel.HIT if warm else CacheLabel.COLD_START, ttl=ttl, warm=warm)


def _ttl(turn: Turn, usage: Usage, source: CacheFootprint | None) -> Ttl | None:
    request = turn.request
    if caches_by_itself(turn.record.model):
        return "5m" if usage.cache_write else None  # which only chooses the rate
    if not request.ttl and any(block.mark for block in request.tools.blocks + request.system.blocks):
        return None
    if bool(usage.cache_write_1h) != bool(usage.cache_write_5m):
        return "1h" if usage.cache_write_1h else "5m"
    # Transcripts keep no cache marks.
    return request.ttl or (source and source.ttl) or "5m"


def _extends(request: Request, source: CacheFootprint) -> bool:
    body = (request.history.since(source.depth - 1) or [request.history])[0].parent
    return body.key == source.body and head_key(request) == source.head


def _forwarded_otherwise(turn: Turn, source: CacheFootprint) -> bool:
    decision = turn.record.decision
    replayed = sum(tally.total - tally.first for tally in decision.removed.values())
    return decision.sweeps != source.sweeps or replayed != source.removed_tokens
