"""One arm of a replay: a session's traffic under one set of settings, billed whole.

The arm plays the client, which the levers set up, and the provider. It asks the levers at the same
moments as the proxy does, and carries out their effects on the bill instead of on the request.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple

from msgspec import structs

from cgtui.advice.proxy import SimulatedProxy
from cgtui.engine.config.settings import Config
from cgtui.engine.levers import runner, timing
from cgtui.engine.levers.compaction import Compaction
from cgtui.engine.levers.contract import LaunchOptions, Moment, Situation
from cgtui.engine.levers.keep_alive import KeepAlive, ping_cost
from cgtui.ledger.compaction import SimulatedSummary
from cgtui.ledger.meter import Meter, RequestChange
from cgtui.ledger.traffic import BilledRequest, Traffic, day_of
from cgtui.model.cache.expiry import has_expired
from cgtui.model.client import IDLE_SECONDS, USUAL_CLIENTS, ClientSetup, CompactionSizes, LaunchInfo
from cgtui.model.money.rates import Money, usd
from cgtui.model.session.levers import Effect, ThreadState
from cgtui.model.session.record import Decision
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import Usage
from cgtui.progress import OnProgress, no_progress

_UNTOUCHED = Decision()
_STEPS_BETWEEN_REPORTS = 100  # of progress, which are also the chances to stop
# What hiding old results is assumed to cost: a share of them is read again, in a few more requests.
_REREAD_SHARE, _REREAD_REQUESTS = 0.15, 2


class Shortfall(NamedTuple):
    """The tokens by which an arm's request is shorter than the client's own."""

    summary: SimulatedSummary | None = None
    dropped: int = 0  # by this arm's compactions
    removed: int = 0  # by the engine, from the rest
    hidden: int = 0  # by the provider, at a lever's request
    hidden_whole: int = 0  # the same results, as the client sent them

    @property
    def tokens(self) -> int:
        return self.dropped + self.removed + self.hidden


class ReplayedTurn(NamedTuple):
    """One turn as this arm sent it and was billed for it."""

    step: BilledRequest
    request: Request  # before the engine's edits
    usage: Usage
    decision: Decision
    shortfall: Shortfall
    state: ThreadState  # of its thread, afterwards


@dataclass(slots=True, repr=False)  # `asyncio.run` takes the repr of its result
class ArmBill:
    """What one session cost in one arm."""

    costs: list[Money]  # by position: each turn, with the pings and the compaction before it
    turns: list[ReplayedTurn] = field(default_factory=list)
    compactions: int = 0
    pings: int = 0
    unanswered: int = 0

    @property
    def total(self) -> Money:
        return sum(self.costs)


class Arm:
    """Bills one session once. `client` is a key of `USUAL_CLIENTS`, or None for the recorded client."""

    def __init__(
        self,
        traffic: Traffic,
        config: Config,
        sizes: CompactionSizes,
        client: str | None = None,
        proxy: SimulatedProxy | None = None,
    ) -> None:
        self._traffic, self._sizes, self._client, self._proxy = traffic, sizes, client, proxy
        self._policy = config.policy()
        self._levers = self._policy.levers
        own = USUAL_CLIENTS[client] if client else ClientSetup()
        self._launch = LaunchInfo(own, runner.set_up(self._levers, own, LaunchOptions()), plugin=True)
        self._lifetimes = [Effect(ttl=self._launch.setup.ttl(of_subagent)) for of_subagent in (False, True)]
        self._moments = {lever.moment for lever in self._levers}
        self._ping_cap = KeepAlive.of(config).keep_alive.daily_cap_usd
        self._meter = Meter()
        self._bill = ArmBill([0] * len(traffic.session.turns))
        self._turns: dict[BilledRequest | None, ReplayedTurn] = {}
        self._latest: dict[str, ReplayedTurn] = {}  # by thread
        self._summarised: set[BilledRequest] = set()  # turns after which the idle client compacted
        self._ping_spend: Counter[int] = Counter()  # by day

    async def run(self, on_progress: OnProgress = no_progress) -> ArmBill:
        for done, step in enumerate(self._traffic.steps):
            if not done % _STEPS_BETWEEN_REPORTS:
                on_progress(done / len(self._traffic.steps))
            if step.thread.kind.advances and (waiting := self._latest.get(step.thread.id)):
                # The session that it was copied from has paid for the pause after its last turn.
                await self._pause(waiting, step.now, None if waiting.step.copied else step.position)
            self._turns[step] = turn = await self._turn(step)
            if step.thread.kind.advances:
                self._latest[step.thread.id] = turn
        # A capture does not say when its client exited, so it is taken to have stayed open.
        for waiting in self._latest.values():
            await self._pause(waiting, inf, waiting.step.position)
        self._bill.turns = [turn for turn in self._turns.values() if not turn.step.copied]
        return self._bill

    async def _turn(self, step: BilledRequest) -> ReplayedTurn:
        before = self._turns.get(step.follows)
        shortfall, source = self._inherited(step, before), step.untouched_source
        situation = offered = self._situation(step, shortfall, self._state(step, before))
        if compacted := self._compacts(step, situation, shortfall):
            after = step.smallest + self._sizes.carried
            shortfall = Shortfall(
                SimulatedSummary.of(step.request.history, self._sizes.carried), step.untouched - after
            )
            situation = self._situation(step, shortfall, structs.replace(situation.state, effects={}))
        decisions = runner.ask(self._levers, Moment.REQUEST, situation)
        effect = runner.combined(decisions)
        assert situation.request is not None
        request, decision = runner.with_ttl(situation.request, effect), _UNTOUCHED
        if self._proxy:
            decision, removed = await self._proxy.forward(step, request)
            shortfall = shortfall._replace(removed=removed)
        if effect.hidden_tokens != shortfall.hidden_whole:
            shortfall, source = self._hiding(step, shortfall, effect), None
        if compacted or (before and before.decision.sweeps != decision.sweeps):
            source = None
        usage = self._meter.bill(step, self._change(step, shortfall, source, request))
        if self._proxy:
            self._proxy.settle(usage)
        self._charge(
            step.position, self._traffic.cost(step, usage) + sum(call.cost for call in decision.calls)
        )
        # The provider holds a set still, and says so. Its count matters only in being the same each time.
        usage = structs.replace(usage, cleared_tokens=shortfall.hidden, cleared_uses=shortfall.hidden_whole)
        state = runner.advance(self._levers, situation, decisions, usage, step.turn.record.stop_reason)
        if compacted and (why := timing.failed_to_shrink(offered, state)):
            state = structs.replace(state, stood_down=state.stood_down | {Compaction.name: why})
        return ReplayedTurn(step, request, usage, decision, shortfall, state)

    def _state(self, step: BilledRequest, before: ReplayedTurn | None) -> ThreadState:
        if before:
            return before.state
        latest = self._latest.get(step.thread.id)
        return structs.replace(latest.state, effects={}) if latest else ThreadState()

    def _inherited(self, step: BilledRequest, before: ReplayedTurn | None) -> Shortfall:
        if before is None:
            return Shortfall()
        if not before.shortfall.dropped:
            return before.shortfall
        # Where the real context shrank, part of what went had already been summarised here.
        shrunk = min(step.untouched / max(before.step.untouched, 1), 1)
        dropped = min(round(before.shortfall.dropped * shrunk), step.untouched - step.smallest)
        return before.shortfall._replace(dropped=dropped)

    def _situation(self, step: BilledRequest, shortfall: Shortfall, state: ThreadState) -> Situation:
        request, thread = step.request, step.thread
        if shortfall.summary:
            request = replace(request, history=shortfall.summary.shorten(request.history))
        return Situation(
            thread,
            state,
            step.now,
            step.rates,
            step.untouched - self._unused_tools(step.request) - shortfall.tokens,
            runner.with_ttl(request, self._lifetimes[thread.is_subagent]),
            cold=has_expired(
                self._meter.clock.idle(thread.id, step.now), state.ttl, self._policy.sweep.margin_seconds
            ),
            launch=self._launch,
            subscription=self._client == "subscription" if self._client else step.turn.record.subscription,
            observing=self._policy.observe,
        )

    def _compacts(self, step: BilledRequest, situation: Situation, shortfall: Shortfall) -> bool:
        """Whether the client compacts before this request. If so, the summarising call is billed."""
        if step.follows in self._summarised:
            return True
        if not (
            step.thread.kind.advances
            and runner.combined(runner.ask(self._levers, Moment.BEFORE_REQUEST, situation)).compact
        ):
            return False
        call = replace(situation, thread=structs.replace(step.thread, kind=ThreadKind.COMPACTION))
        assert call.request is not None
        request = runner.with_ttl(
            call.request, runner.combined(runner.ask(self._levers, Moment.REQUEST, call))
        )
        usage = self._meter.bill(step, self._change(step, shortfall, step.untouched_source, request))
        summary = structs.replace(usage, output=self._sizes.summary, web_searches=0, extra_steps=())
        self._charge(step.position, self._traffic.cost(step, summary))
        self._bill.compactions += not step.copied
        return True

    def _hiding(self, step: BilledRequest, shortfall: Shortfall, effect: Effect) -> Shortfall:
        """The shortfall once the provider hides another set of results. Reading some again is billed."""
        # What the engine has removed is taken to lie in the hidden results, so that it is not saved twice.
        room = step.untouched - step.smallest - shortfall.dropped
        beyond_the_recording = effect.hidden_tokens - step.usage.cleared_tokens
        hidden = max(min(beyond_the_recording, room) - shortfall.removed, 0)
        reread = min(round(max(hidden - shortfall.hidden, 0) * _REREAD_SHARE), self._sizes.reread)
        shortfall = shortfall._replace(
            dropped=shortfall.dropped - reread, hidden=hidden, hidden_whole=effect.hidden_tokens
        )
        if reread and step.rates:
            self._charge(
                step.position, _REREAD_REQUESTS * (step.untouched - shortfall.tokens) * step.rates.cache_read
            )
        return shortfall

    async def _pause(self, last: ReplayedTurn, until: float, position: int | None) -> None:
        """What happens between a turn and its thread's next one: an idle compaction, or else pings."""
        step, state, setup = last.step, last.state, self._launch.setup
        if step.rates is None:
            return
        client_ttl = step.request.ttl and (setup.main_ttl or step.request.ttl)
        idles = (
            step.thread.kind is ThreadKind.MAIN and state.awaits_prompt and until - step.now >= IDLE_SECONDS
        )
        if idles and client_ttl == state.ttl == "1h" and state.context >= (setup.idle_tokens or inf):
            call = Usage(cache_read=last.usage.cached, cache_write_1h=state.context - last.usage.cached)
            self._charge(
                position, self._traffic.cost(step, structs.replace(call, output=self._sizes.summary))
            )
            self._meter.clock.use(step.thread.id, step.now + IDLE_SECONDS, "1h")
            self._summarised.add(step)
            self._bill.compactions += position is not None
        elif Moment.PAUSE in self._moments:
            await self._ping(last, until, position)

    async def _ping(self, last: ReplayedTurn, until: float, position: int | None) -> None:
        step, now = last.step, last.step.now
        assert step.rates is not None
        situation = self._situation(step, last.shortfall, last.state)
        while delay := runner.combined(runner.ask(self._levers, Moment.PAUSE, situation)).ping_after:
            if (now := now + delay) >= until:
                return
            cost, day = ping_cost(last.state.usage, step.rates), day_of(now)
            if usd(self._ping_spend[day] + cost) > self._ping_cap:
                return
            self._ping_spend[day] += cost
            self._meter.clock.use(step.thread.id, now, last.request.ttl)
            if self._proxy:
                await self._proxy.ping(step, last.request, last.usage, now)
            self._charge(position, cost)
            self._bill.pings += position is not None
            situation = replace(situation, pings=situation.pings + 1)

    def _change(
        self, step: BilledRequest, shortfall: Shortfall, source: BilledRequest | None, sent: Request
    ) -> RequestChange:
        unused = self._unused_tools(step.request)
        return RequestChange(
            step.restored - unused - shortfall.tokens,
            source,
            sent.ttl,
            -unused,
            Moment.OPENING in self._moments,
        )

    def _charge(self, position: int | None, cost: Money) -> None:
        if position is not None:
            self._bill.costs[position] += cost

    def _unused_tools(self, request: Request) -> int:
        if not (names := self._launch.setup.denied_tools):
            return 0
        removed = (
            tool
            for tool in request.tools.blocks
            if tool.name in names or tool.name.rpartition("__")[0] in names
        )
        return sum(tool.size.at(request.family) for tool in removed)
