"""An arm: one session, simulated under one config.

It asks the levers at the same moments as the live server does, so what advice promises is what they do.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import inf
from typing import Protocol

from msgspec.structs import replace

from cgtui.engine.levers import runner
from cgtui.engine.levers.contract import LaunchOptions, Lever, Moment, SessionOutline, Situation
from cgtui.engine.policy import Policy
from cgtui.ledger.simulator import Ping, Sent, Simulated, Simulator
from cgtui.ledger.traffic import PricedStep, Traffic
from cgtui.model.client import LARGEST_WINDOW, ClientSetup, LaunchInfo
from cgtui.model.money.rates import Money
from cgtui.model.session.levers import Effect, LeverDecision, ThreadState
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import ThreadKind
from cgtui.progress import OnProgress, no_progress

_NO_EFFECT = Effect()
# The live server judges by an estimate of the context. Within this factor, the recording settles it.
_ESTIMATE_SLACK = 1.1
_PING_SLACK = 30  # seconds by which a recorded ping may have left early
_STEPS_BETWEEN_REPORTS = 100  # of progress, which are also the chances to stop


class Rewriter(Protocol):
    """The part of an arm that needs the requests' text."""

    def request(self, step: PricedStep, compacted: bool) -> Request:
        """The step's request, after the compactions that the arm has added."""

    def rewritten(self, step: PricedStep, request: Request, sent: Sent) -> Sent:
        """The effects on the request, with those of the components."""

    def thinking(self, step: PricedStep) -> int:
        """The tokens of thinking in the step's reply."""

    def billed(self, simulated: Simulated) -> None: ...

    def pinged(self, last: Simulated) -> None: ...


class Arm(Simulator):
    """Bills one session under a policy. Without a `rewriter`, components do what they did when recorded."""

    def __init__(
        self,
        traffic: Traffic,
        policy: Policy,
        own: ClientSetup,
        subscription: bool = False,
        probed: frozenset[str] = frozenset(),
        rewriter: Rewriter | None = None,
    ) -> None:
        setup = runner.set_up(policy.levers, own, LaunchOptions())
        super().__init__(traffic, replace(setup, window=own.window), traffic.sizes)
        self._policy, self._launch, self.rewriter = policy, LaunchInfo(own, setup, plugin=True), rewriter
        self._subscription, self._probed = subscription, probed
        self._asked: dict[Moment, Sequence[Lever]] = {
            moment: [lever for lever in policy.levers if lever.moment is moment] for moment in Moment
        }
        self._situation = Situation()
        self._decisions: Sequence[LeverDecision] = ()
        self._ping_spend = Counter[int]()  # by day
        self.costs: dict[int, Money] = {}  # by step: each with the pause and the compaction before it

    def run(self, on_progress: OnProgress = no_progress) -> None:
        """Bill the whole session, into `costs`."""
        recorded_levers, pinged = set[str](), False
        for step in self.traffic.steps.values():
            cost = self.bill(step)
            if not step.step.copied:
                self.costs[step.index] = cost
            recorded_levers.update(action.lever for action in step.step.actions)
            pinged = pinged or step.step.thread.kind is ThreadKind.PING
            if not step.index % _STEPS_BETWEEN_REPORTS:
                on_progress(step.index / len(self.traffic.steps))
        # The client is taken to stay open after the last turn, unless the recording shows what happened then.
        watched = pinged or any(lever.name in recorded_levers for lever in self._asked[Moment.PAUSE])
        for thread in self.threads.values():
            if thread.last and thread.last.step.index in self.costs:
                until = step.now + _PING_SLACK if watched else inf
                self.costs[thread.last.step.index] += self.pause(thread, until, False, not recorded_levers)

    def compacts(self, step: PricedStep, before: Simulated, context: int) -> bool:
        if step.is_idle_call:
            return context * _ESTIMATE_SLACK >= (before.sent.idle_tokens or self.client.idle_tokens or inf)
        if not (levers := self._asked[Moment.BEFORE_REQUEST]):
            return False
        is_call = step.step.thread.kind is ThreadKind.COMPACTION
        if step.before_our_call and not before.extra:
            return False
        situation = self._situation_at(step, before.state, context)
        if is_call:
            situation.thread, situation.context = before.step.step.thread, round(context * _ESTIMATE_SLACK)
        elif not before.extra and any(each.lever == levers[0].name for each in step.step.actions):
            situation.context = round(context / _ESTIMATE_SLACK)  # the live lever saw this, and declined
        return runner.combined(runner.ask(levers, Moment.BEFORE_REQUEST, situation)).compact

    def send(self, step: PricedStep, before: Simulated | None, context: int, compacted: bool) -> Sent:
        if before and not compacted:
            state = before.state
        else:  # the history is new, and the effects that leaned on the old one went with it
            latest = before or self.threads[step.step.thread.id].last
            state = replace(latest.state, effects={}) if latest else ThreadState()
        situation = self._situation = self._situation_at(step, state, context)
        if self.rewriter:
            situation.request = runner.with_ttl(
                self.rewriter.request(step, compacted), Effect(ttl=situation.ttl)
            )
            situation.denied_tokens = _denied_tokens(situation.request, self.client.denied_tools)
        levers = self._asked[Moment.REQUEST]
        self._decisions = runner.ask(levers, Moment.REQUEST, situation) if levers else ()
        effect = runner.combined(self._decisions) if levers else _NO_EFFECT
        ttl = situation.ttl and (effect.ttl or situation.ttl)
        if not (self.rewriter and situation.request):
            return Sent(
                ttl,
                step.hidden,
                step.head_tokens,
                step.removed,
                step.step.swept,
                idle_tokens=effect.idle_tokens,
            )
        # Tools that the recording already lacked stay out for as long as any are denied.
        head_tokens = effect.head_tokens + (step.head_tokens if self.client.denied_tools else 0)
        sent = Sent(
            ttl, 0, head_tokens, split=bool(self._asked[Moment.OPENING]), idle_tokens=effect.idle_tokens
        )
        sent = self.rewriter.rewritten(step, runner.with_ttl(situation.request, Effect(ttl=ttl)), sent)
        return sent._replace(hidden=_hidden(step, before, effect, state, sent, context))

    def billed(self, simulated: Simulated) -> None:
        if self.rewriter:
            self.rewriter.billed(simulated)
        if not self._policy.levers:
            return
        usage = simulated.usage
        if simulated.sent.hidden:  # the provider reports its set, whose count matters only in not moving
            count = runner.combined(self._decisions).hidden_tokens
            usage = replace(usage, cleared_tokens=simulated.sent.hidden, cleared_uses=count)
        stop_reason = "tool_use" if simulated.step.step.tool_open else "end_turn"
        simulated.state = runner.advance(
            self._policy.levers, self._situation, self._decisions, usage, stop_reason
        )

    def pings_in(self, last: Simulated, until: float) -> Iterator[Ping]:
        levers, step, now = self._asked[Moment.PAUSE], last.step, last.step.now
        situation = self._situation_at(step, last.state, last.usage.prompt)
        while levers and (effect := runner.combined(runner.ask(levers, Moment.PAUSE, situation))).ping:
            ping, day = effect.ping, day_of(now := now + effect.ping.after)
            if now >= until or self._ping_spend[day] + ping.cost > ping.daily_cap:
                return
            self._ping_spend[day] += ping.cost
            situation.state = last.state = last.state.pinged(ping, now)
            if self.rewriter:
                self.rewriter.pinged(last)
            yield Ping(now, ping.ttl, ping.cost)

    def _situation_at(self, step: PricedStep, state: ThreadState, context: int) -> Situation:
        thread = step.step.thread
        return Situation(
            thread,
            state,
            step.now,
            step.rates,
            context,
            cold=self.threads[thread.id].is_cold(step.now, self._policy.sweep.margin_seconds),
            launch=self._launch,
            subscription=self._subscription,
            observing=self._policy.observe,
            ttl=self._client_ttl(step),
            can_ping=bool(self._asked[Moment.PAUSE]) and not self._subscription,
            probed=self._probed,
        )

    def _client_ttl(self, step: PricedStep) -> Ttl | None:
        return step.own_ttl and (self.client.ttl(step.step.thread.is_subagent) or step.own_ttl)


def outline_of(traffic: Traffic, own: ClientSetup, client: str | None) -> SessionOutline:
    steps = [step for step in traffic.steps.values() if step.step.thread.kind.advances]
    lifetimes = {step.own_ttl and (own.ttl(step.step.thread.is_subagent) or step.own_ttl) for step in steps}
    is_steered = any(step.step.actions or step.removed for step in steps)
    if client:
        subscription = client == "subscription"
    elif is_steered or any(step.step.thread.kind is ThreadKind.PING for step in traffic.steps.values()):
        subscription = any(step.step.subscription for step in steps)
    else:  # a transcript does not say, but only a subscription has the 1h cache by default
        subscription = "1h" in lifetimes or any(step.step.subscription for step in steps)
    return SessionOutline(
        # Without what cgtui did when it was recorded, the context may grow larger.
        growth=LARGEST_WINDOW if is_steered else max((step.prompt - step.fixed for step in steps), default=0),
        peak=LARGEST_WINDOW
        if is_steered
        else max((step.prompt + step.usage.output for step in steps), default=0),
        lifetimes=frozenset(filter(None, lifetimes)),
        subscription=subscription,
    )


def day_of(moment: float) -> int:
    """The day that a daily cap counts by. It is in UTC, so that a replay gives the same figures anywhere."""
    return int(moment // 86_400)


def _hidden(
    step: PricedStep, before: Simulated | None, effect: Effect, state: ThreadState, sent: Sent, context: int
) -> int:
    """The tokens that the provider leaves out, from a lever's estimate of them."""
    if not effect.hidden_tokens:
        return 0
    if before and effect.hidden_tokens == state.usage.cleared_uses:
        return before.sent.hidden
    if step.hidden and context - step.prompt <= step.hidden:
        return step.hidden  # the recording hid them too, and the provider counted them
    # What components have removed is taken to lie in the hidden results, so that it is not saved twice.
    already_hidden = before.sent.hidden if before else 0
    return max(min(effect.hidden_tokens, context + already_hidden - step.fixed) - sent.removed, 0)


def _denied_tokens(request: Request, names: Sequence[str]) -> int:
    denied = (
        tool for tool in request.tools.blocks if {tool.name, tool.name.rpartition("__")[0]} & set(names)
    )
    return sum(tool.size.at(request.family) for tool in denied) if names else 0
