"""One arm: a session's traffic under one set of settings, billed whole."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from cgtui.cache.keepalive import ping_cost, ping_delay
from cgtui.components.cachesplit import CacheSplit
from cgtui.config.settings import Config
from cgtui.engine.record import Decision
from cgtui.money.rates import Money, usd
from cgtui.replay.compaction import CompactionSizes, Cut
from cgtui.replay.meter import Meter, Sent
from cgtui.replay.progress import Tell, unheard
from cgtui.replay.relay import Relay
from cgtui.replay.traffic import Step, Traffic, day_of
from cgtui.wire.message import Ttl
from cgtui.wire.request import Request
from cgtui.wire.threads import Kind
from cgtui.wire.usage import Usage

_UNTOUCHED = Decision()
_STEPS_BETWEEN_WORDS = 100  # of progress, which are also the chances to stop


class Billed(NamedTuple):
    step: Step
    request: Request  # as the client would have sent it
    usage: Usage
    ttl: Ttl | None
    decision: Decision
    cut: Cut | None
    dropped: int  # tokens that this arm's compactions took out of the client's request
    removed: int  # and those that the engine took out of the rest


@dataclass(slots=True, repr=False)  # `asyncio.run` takes the repr of its result
class Bill:
    costs: list[Money]  # by position: each turn, with the pings and the compaction before it
    turns: list[Billed] = field(default_factory=list)
    compactions: int = 0
    pings: int = 0
    unanswered: int = 0

    @property
    def total(self) -> Money:
        return sum(self.costs)


class Arm:
    """Plays the client and the provider. `relay` plays cgtui, if it has anything to do."""

    def __init__(self, traffic: Traffic, config: Config, sizes: CompactionSizes, relay: Relay | None) -> None:
        assert config.compaction_window != "auto", "the caller knows the history to choose it from"
        self._traffic, self._config, self._sizes, self._relay = traffic, config, sizes, relay
        self._window = config.compaction_window
        self._splits = CacheSplit.name in config.enabled
        self._meter = Meter()
        self._bill = Bill([0] * len(traffic.session.turns))
        self._billed: dict[Step | None, Billed] = {}
        self._ping_spend: Counter[int] = Counter()  # by day
        self._waiting: dict[str, Billed] = {}  # by thread, the turn that its pings repeat

    async def run(self, tell: Tell = unheard) -> Bill:
        pinging = self._config.keep_alive.enabled
        for done, step in enumerate(self._traffic.steps):
            if not done % _STEPS_BETWEEN_WORDS:
                tell(done / len(self._traffic.steps))
            thread = step.turn.record.thread
            if pinging and (waiting := self._waiting.pop(thread.id, None)):
                await self._ping(waiting, step.now, step.position)
            self._billed[step] = self._waiting[thread.id] = await self._turn(step)
        # A capture does not say when its client exited, so it is taken to have stayed open.
        for waiting in self._waiting.values() if pinging else ():
            await self._ping(waiting, float("inf"), waiting.step.position)
        self._bill.turns = list(self._billed.values())
        return self._bill

    async def _turn(self, step: Step) -> Billed:
        ttl, unused = self._ttl(step), self._unused_tools(step.request)
        cut, dropped, removed = self._inherited(step)
        source, request, decision = step.untouched_source, step.request, _UNTOUCHED
        if self._window and step.turn.record.thread.kind.advances:
            change = step.restored - unused - dropped - removed
            after = step.smallest - unused + self._sizes.carried
            if step.usage.context + change >= max(self._window, after + self._sizes.carried):
                self._summarise(step, Sent(change, source, ttl, -unused, self._splits))
                cut = Cut.of(request.history, self._sizes.carried)
                dropped, removed, source = step.untouched - unused - after, 0, None
        if self._relay:
            request = _as_sent(request, cut, ttl)
            decision, removed, source = await self._relay.forward(step, request, compacted=source is None)
        change = step.restored - unused - dropped - removed
        usage = self._meter.bill(step, Sent(change, source, ttl, -unused, self._splits))
        if self._relay:
            self._relay.settle(usage)
        self._charge(step, usage, sum(call.cost for call in decision.calls))
        return Billed(step, request, usage, ttl, decision, cut, dropped, removed)

    def _inherited(self, step: Step) -> tuple[Cut | None, int, int]:
        before = self._billed.get(step.follows)
        if before is None:
            return None, 0, 0
        # Where the real context shrank, part of what went had already been summarised here.
        shrunk = min(step.untouched / max(before.step.untouched, 1), 1)
        dropped = min(round(before.dropped * shrunk), step.untouched - step.smallest)
        return before.cut, dropped, before.removed

    def _summarise(self, step: Step, sent: Sent) -> None:
        """The compaction call: the request that was about to go, answered with a summary."""
        usage = self._meter.bill(step, sent)
        self._charge(step, structs.replace(usage, output=self._sizes.summary, web_searches=0, extra_steps=()))
        self._bill.compactions += 1

    async def _ping(self, last: Billed, until: float, position: int) -> None:
        step, record = last.step, last.step.turn.record
        if record.subscription or step.rates is None:
            return
        request, now = _with_ttl(last.request, last.ttl), step.now
        for sent in range(self._config.keep_alive.max_pings):
            delay = ping_delay(
                request,
                last.usage,
                step.rates,
                kind=record.thread.kind,
                stop_reason=record.stop_reason,
                sent=sent,
            )
            if delay is None or (now := now + delay) >= until:
                return
            cost, day = ping_cost(last.usage, step.rates), day_of(now)
            if usd(self._ping_spend[day] + cost) > self._config.keep_alive.daily_cap_usd:
                return
            self._ping_spend[day] += cost
            self._meter.clock.use(record.thread.id, now, last.ttl)
            if self._relay:
                await self._relay.ping(step, request, last.usage, now)
            self._bill.costs[position] += cost
            self._bill.pings += 1

    def _charge(self, step: Step, usage: Usage, extra: Money = 0) -> None:
        self._bill.costs[step.position] += self._traffic.cost(step, usage) + extra

    def _ttl(self, step: Step) -> Ttl | None:
        chosen = self._config.cache_ttl
        is_subagent = step.turn.record.thread.parent or step.turn.record.thread.kind is Kind.SUBAGENT
        return step.request.ttl and ((chosen.subagent if is_subagent else chosen.main) or step.request.ttl)

    def _unused_tools(self, request: Request) -> int:
        names = self._config.remove_tools
        removed = (
            tool
            for tool in (request.tools.blocks if names else ())
            if tool.name in names or tool.name.rpartition("__")[0] in names
        )
        return sum(tool.size.at(request.family) for tool in removed)


def _as_sent(request: Request, cut: Cut | None, ttl: Ttl | None) -> Request:
    return _with_ttl(replace(request, history=cut.shorten(request.history)) if cut else request, ttl)


def _with_ttl(request: Request, ttl: Ttl | None) -> Request:
    if ttl == request.ttl:
        return request
    return replace(request, params=request.params | {"cache_control": {"type": "ephemeral", "ttl": ttl}})
