"""One session that runs with the plugin: it asks the levers, and says which variables carry that out.

The client checks whether to compact just before each request. To have it compact, its window is lowered
for that check alone. The window is shared by all its threads, so it is lowered only while no other thread
is at its check, and is put back as soon as one comes to it.
"""

from dataclasses import dataclass, field

from msgspec import structs

from cgtui.agents.claude.settings import variables_for
from cgtui.engine.levers import runner, timing
from cgtui.engine.levers.contract import Access, LaunchOptions, Lever, Moment, Situation
from cgtui.model.cache.expiry import has_expired
from cgtui.model.client import RESERVE_TOKENS, SMALLEST_WINDOW, USUAL_CLIENTS, ClientSetup, LaunchInfo
from cgtui.model.session.levers import LeverDecision, PlannedPing, ThreadState
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.threads import MAIN, Thread, ThreadKind
from cgtui.model.wire.usage import Usage
from cgtui.proxy.live_config import InForce
from cgtui.store.launched import LaunchedSession
from cgtui.store.launches import Launch

_NOT_COMPACTED = "the client did not compact when its window was lowered"


@dataclass
class LiveThread:
    """One thread, between two of its events."""

    thread: Thread
    state: ThreadState
    model: str = ""
    prompt: str = ""  # the latest that it was given
    known: int = 0  # tokens of its last request and reply; 0 if there is no telling
    added: int = 0  # tokens of the prompt or the results since
    streaming: bool = False  # a request is under way
    compacting: bool = False
    checking: bool = False  # the client may be checking whether to compact it
    can_ping: bool = False  # the proxy can keep its cache warm
    ttl: Ttl | None = None  # that the request which is leaving is to have
    request: Situation | None = None  # of the request under way
    decisions: tuple[LeverDecision, ...] = ()  # on that request, or on the compaction under way
    due: tuple[LeverDecision, ...] = ()  # the levers that want a compaction before the next request

    @property
    def context(self) -> int:
        """The tokens of its next request; 0 if they are unknown."""
        return self.known + self.added if self.known else 0


@dataclass
class LiveSession:
    """A session and its threads. Each method is given the config in force and the time."""

    record: LaunchedSession
    launch: Launch | None  # None unless `cgtui claude` started it
    configured: ClientSetup  # the client's own settings
    interactive: bool = False
    folder: str = ""
    unreadable: str = "the client has not been asked yet"  # why the agent cannot read originals back
    measured: float = 0  # when the client last said what it would do by itself
    compacts: bool = True  # the client's automatic compaction is on
    compact_next: bool = False  # the user has asked for one
    shown_window: int = 0  # for the client's `/context`, while that runs
    threads: dict[str, LiveThread] = field(default_factory=dict)
    _told: set[str] = field(default_factory=set)
    _lowered_for: LiveThread | None = None

    @property
    def trims(self) -> bool:
        """Whether the plugin trims its results. If not, the proxy does."""
        return not (self.launch and self.launch.wire)

    @property
    def access(self) -> Access:
        if self.record.launch.direct or not self.launch:
            return Access.PLUGIN
        return Access.LAUNCH if self.trims else Access.WIRE

    @property
    def shows_status(self) -> bool:
        return self.launch is None or self.launch.status_line

    @property
    def main(self) -> LiveThread:
        return self.thread(MAIN)

    def thread(self, name: str) -> LiveThread:
        if name not in self.threads:
            thread = Thread() if name == MAIN else Thread(name, ThreadKind.SUBAGENT, MAIN)
            state = self.record.state if name == MAIN else ThreadState()
            state = structs.replace(state, held_out=self.record.launch.held_out)
            self.threads[name] = LiveThread(thread, state, self.record.launch.model)
        return self.threads[name]

    def change(self, **fields: object) -> None:
        """Change what is known of its client."""
        self.record.launch = structs.replace(self.record.launch, **fields)

    def once(self, notice: str) -> str:
        """The notice the first time, and nothing after that."""
        is_new = notice not in self._told
        self._told.add(notice)
        return notice if is_new else ""

    def relayed(self) -> LaunchInfo:
        """Note that its requests pass through the proxy, and return what levers know of its client."""
        if self.record.launch.direct:
            self.change(direct=False)
        return self.record.launch

    def decided(self, thread: Thread) -> tuple[LeverDecision, ...] | None:
        """What the plugin carried out for a request that the proxy now has; None if it was not asked."""
        live = self.threads.get(thread.id)
        if not (thread.kind.advances or thread.kind is ThreadKind.COMPACTION):
            return ()
        return live.decisions if live and (live.streaming or live.compacting) else None

    def variables(self, in_force: InForce) -> dict[str, str]:
        """The client's variables that are to be overridden now."""
        leaving = [each for each in self.threads.values() if each.ttl]
        # A lever that has been turned off since the last turn no longer counts.
        on = {lever.name for lever in self.levers(in_force)}
        idle_tokens = runner.combined(each for each in self.main.decisions if each.lever in on).idle_tokens
        setup = ClientSetup(
            window=SMALLEST_WINDOW if self._lowered_for else self.shown_window or None,
            idle_tokens=idle_tokens,
            main_ttl=next((each.ttl for each in leaving if not each.thread.is_subagent), None),
            subagent_ttl=next((each.ttl for each in leaving if each.thread.is_subagent), None),
        )
        return variables_for(setup)

    def before_check(self, thread: LiveThread, in_force: InForce, now: float, *, late: bool = False) -> None:
        """Lower the window if a compaction is due, since the client is about to check."""
        self._lowered_for, thread.due, thread.checking = None, (), True
        others_check = any(each.checking for each in self.threads.values() if each is not thread)
        if late or others_check or not self.compacts:
            return
        situation = self.situation(thread, in_force, now)
        decisions = runner.ask(self.levers(in_force), Moment.BEFORE_REQUEST, situation)
        thread.due = tuple(each for each in decisions if each.effect and each.effect.compact)
        if thread.due or (self.compact_next and thread is self.main):
            self._lowered_for = thread

    def on_request(self, thread: LiveThread, in_force: InForce, now: float) -> None:
        """Ask the levers about the request that is leaving."""
        if self._lowered_for is thread or (thread.compacting and thread.due):  # it did not begin, or failed
            self._stand_down(thread)
        thread.checking, thread.compacting, thread.streaming, thread.due = False, False, True, ()
        situation = thread.request = self.situation(thread, in_force, now)
        thread.known, thread.added = thread.context, 0
        thread.decisions = self._decisions(situation, in_force)
        # A fixed lifetime is set even if it seems to be the client's own, which shows only in a bill.
        fixed = situation.launch.setup.ttl(thread.thread.is_subagent)
        is_fixed = fixed != self.configured.ttl(thread.thread.is_subagent) and not thread.state.turns
        thread.ttl = runner.combined(thread.decisions).ttl or (fixed if is_fixed else None)

    def on_bill(self, thread: LiveThread, usage: Usage, stop_reason: str, in_force: InForce) -> None:
        """Have the levers check the bill, and bring the thread up to date."""
        situation = thread.request or self.situation(thread, in_force, thread.state.at or 0)
        if situation.subscription != self.record.launch.subscription:  # its first reply has just shown that
            situation = self.situation(thread, in_force, situation.now or 0)
            thread.decisions = self._decisions(situation, in_force)
        thread.state = runner.advance(self.levers(in_force), situation, thread.decisions, usage, stop_reason)
        thread.known = thread.state.context
        if thread is self.main:
            self.record.state = thread.state

    def on_ping(self, name: str, ping: PlannedPing, now: float) -> None:
        """The proxy has renewed a thread's cache."""
        if thread := self.threads.get(name):
            thread.state = thread.state.pinged(ping, now)
            self.record.state = self.main.state

    def on_compacting(self, thread: LiveThread, automatic: bool, in_force: InForce, now: float) -> None:
        """Put the window back, and note which lever caused the compaction."""
        situation = self.situation(thread, in_force, now)
        own = situation.launch.own.window or self.record.launch.limit - RESERVE_TOKENS
        if not automatic:
            thread.decisions = ()
        elif thread.due and thread.context < own:
            thread.decisions = timing.caused_by(thread.due[0].lever, thread.context, own)
        else:
            thread.decisions = timing.credit(situation, limit=own + RESERVE_TOKENS)
        self._lowered_for, thread.checking, thread.compacting = None, False, True
        self.compact_next &= thread is not self.main

    def on_compacted(self, thread: LiveThread) -> None:
        thread.due, thread.known, thread.added = (), thread.state.compacted_context, 0
        thread.state = structs.replace(thread.state, effects={})

    def on_blocked(self, thread: LiveThread) -> None:
        """A hook of the user's has stopped the compaction."""
        self._stand_down(thread)

    def on_complete(self, thread: LiveThread) -> None:
        thread.checking = thread.streaming = thread.compacting = False
        thread.ttl, thread.due = None, ()
        if self._lowered_for is thread:
            self._lowered_for = None
        if thread is not self.main:
            del self.threads[thread.thread.id]

    def levers(self, in_force: InForce) -> list[Lever]:
        """Those that are on, and that the plugin can carry out."""
        levers = in_force.policy_for(self.record.launch).levers
        return [each for each in levers if each.needs is Access.PLUGIN]

    def situation(self, thread: LiveThread, in_force: InForce, now: float) -> Situation:
        launch, state = self._launch_info(in_force), thread.state
        idle = None if state.at is None else now - state.at
        return Situation(
            thread.thread,
            state,
            now,
            in_force.prices.rates(thread.model, now),
            thread.context,
            cold=has_expired(idle, state.ttl, in_force.policy.sweep.margin_seconds),
            launch=launch,
            subscription=launch.subscription,
            observing=in_force.policy.observe,
            access=Access.PLUGIN,
            ttl=launch.own.ttl(thread.thread.is_subagent),
            can_ping=thread.can_ping,
        )

    def _decisions(self, situation: Situation, in_force: InForce) -> tuple[LeverDecision, ...]:
        levers = self.levers(in_force)
        return timing.status(levers, situation) + runner.ask(levers, Moment.REQUEST, situation)

    def _launch_info(self, in_force: InForce) -> LaunchInfo:
        """The client as it is by itself, and as the levers that are on now would set it up."""
        launch, configured = self.record.launch, self.configured
        usual = USUAL_CLIENTS["subscription" if launch.subscription else "api-key"]
        own = structs.replace(
            configured,
            main_ttl=configured.main_ttl or usual.main_ttl,
            subagent_ttl=configured.subagent_ttl or usual.subagent_ttl,
        )
        acts = not (launch.held_out or in_force.policy.observe)
        setup = runner.set_up(self.levers(in_force) if acts else (), configured, LaunchOptions())
        setup = structs.replace(setup, denied_tools=launch.setup.denied_tools)
        return structs.replace(launch, own=own, setup=setup)

    def _stand_down(self, thread: LiveThread) -> None:
        """Stop asking: each try runs the user's hooks, and three failures stop the client's own too."""
        stood_down = thread.state.stood_down | {each.lever: _NOT_COMPACTED for each in thread.due}
        thread.state, thread.due = structs.replace(thread.state, stood_down=stood_down), ()
        self._lowered_for = None
        self.compact_next &= thread is not self.main
