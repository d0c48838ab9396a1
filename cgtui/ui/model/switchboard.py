"""The inspector's config: which switches are on, and the ways to flip them."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cgtui.engine.components.contract import SwitchGroup
from cgtui.engine.config.settings import SWITCHES, Config
from cgtui.engine.levers.compaction import Compaction
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.proxy.running import ProxyStatus, SessionTiming
from cgtui.ui.background import until_cancelled
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.feeds import LiveFeed
from cgtui.ui.model.view import SessionView

if TYPE_CHECKING:
    from cgtui.proxy.client import ControlClient

_NEEDS_A_SWEEP = "needs a sweep: turn on sweep.cold or sweep.break_even in the settings"


class Switches(NamedTuple):
    """Which switches are on, which flips are not saved, and what keeps any from acting."""

    enabled: tuple[str, ...]
    off: bool
    unsaved: Mapping[str, bool]
    obstacles: Mapping[str, str]
    timing: SessionTiming  # of the shown session's compactions

    def is_on(self, name: str) -> bool:
        """Whether it is on for the shown session, which may have a compaction window of its own."""
        return name in self.enabled or (name == Compaction.name and self.timing.own_window)

    def is_unsaved(self, name: str) -> bool:
        return name in self.unsaved or (name == Compaction.name and self.timing.own_window)

    @property
    def can_be_saved(self) -> bool:
        return bool(self.unsaved or self.timing.own_window)


class SwitchRow(NamedTuple):
    """A row of the switches pane: the total, a group, a switch, or one of a switch's gates."""

    name: str
    gate: str = ""


class FlipEffect(NamedTuple):
    """What a flip would have saved on each turn, had it been made before the first."""

    flip: str
    by_turn: Sequence[Money] = ()  # empty while the replay runs


def members(group: SwitchGroup, view: SessionView) -> list[str]:
    """A group's switches. An account that is no switch's, such as that of sweeps, counts as trimming."""
    groups = dict.fromkeys([*SWITCHES, *view.ledger.totals.components], SwitchGroup.TRIM)
    groups |= {name: kind.group for name, kind in SWITCHES.items()}
    return [name for name in groups if groups[name] is group]


def _waiting_for_a_sweep(config: Config) -> list[str]:
    """The components that are on but act only in sweeps, if the config allows none."""
    policy = config.policy()
    if policy.sweep.cold or policy.sweep.break_even:
        return []
    return [each.name for each in policy.components if each.in_sweeps and not each.at_first_send]


class Switchboard:
    """The config in force. A live flip goes to the proxy, and raises `UserError` if that refuses it.

    On a file or a capture, a flip is a what-if that changes only this view. `publish` announces a change.
    """

    def __init__(self, source: ConfigSource, live: LiveFeed | None, publish: Callable[[], None]) -> None:
        self._source, self._live, self._publish = source, live, publish
        self.config = self._read = source.latest()
        self.what_ifs = 0  # how often a what-if has changed the config; the feed must then start again
        self.flip_effect: FlipEffect | None = None
        self._recorded: tuple[str, ...] = ()  # the switches that were on in a capture
        self._on: tuple[Config | None, tuple[str, ...], list[str]] = None, (), []

    @property
    def saved_config(self) -> Config:
        """The config that traffic gets, without the what-ifs of this view."""
        return self.config if self._live else self._read

    @property
    def control(self) -> "ControlClient | None":
        return self._live.control if self._live else None

    def switches(self, session: str) -> Switches:
        if self._on[0] is not self.config:  # every key asks, and a config is slow to read
            self._on = self.config, self.config.enabled, _waiting_for_a_sweep(self.config)
        _, on, waiting = self._on
        status = self._live.status if self._live else ProxyStatus()
        lacking = {name: _NEEDS_A_SWEEP for name in waiting if name not in self._recorded}
        timing = (self._live.timings if self._live else {}).get(session, SessionTiming())
        enabled = (*on, *self._recorded) if timing.enabled is None else timing.enabled
        return Switches(
            enabled, status.off, status.unsaved, lacking | status.obstacles | timing.obstacles, timing
        )

    def start_as_recorded(self, view: SessionView) -> None:
        """Turn on just the switches that ran in a capture, whatever today's config says."""
        totals = view.ledger.totals
        components = (name for name, account in totals.components.items() if account.runs["ran"])
        levers = (each.lever for entry in view.entries for each in entry.turn.record.decision.levers)
        self._recorded = tuple({*components, *levers, *totals.levers})
        self.config = self.config.with_flips({name: name in self._recorded for name in SWITCHES})

    def adopt(self, status: ProxyStatus) -> None:
        """Take up the proxy's latest status, and with it the proxy's config."""
        assert self._live is not None
        self._live.status = status
        self._source.follow(status)
        self.config = self._source.latest()
        self._publish()

    def reload(self) -> None:
        """Take up an edit of the config file. When live, the proxy reports edits itself."""
        if not self._live and (config := self._source.latest()) != self._read:
            self._read, self._recorded = config, ()
            self._suppose(config)

    def _suppose(self, config: Config) -> None:
        self.config, self.what_ifs = config, self.what_ifs + 1
        self._publish()

    async def flip(self, name: str, on: bool) -> None:
        if self.control:
            self.adopt(await self.control.flip(name, on))
        else:
            self._recorded = tuple(other for other in self._recorded if other != name)
            self._suppose(self.config.with_flip(name, on))

    async def save_flips(self, session: str) -> None:
        assert self.control is not None
        for name, on in self.switches(session).unsaved.items():
            self.adopt(await self.control.flip(name, on, save=True))
        if self.switches(session).timing.own_window:
            await self.steer_compaction(session, save=True)

    async def steer_compaction(self, session: str, **change: str | bool) -> None:
        """Change when a session compacts, by the fields of `Steering`."""
        assert self._live is not None and self.control is not None
        self._live.timings[session] = await self.control.timing(session, **change)
        self._publish()

    async def set_off(self, off: bool) -> None:
        assert self.control is not None
        self.adopt(await self.control.set_off(off))

    async def replay_flip(self, session: Session, before: Config, name: str, flip: str) -> None:
        """Work out the `flip_effect` in a thread, which stops if this is cancelled. Raises `UserError`."""
        from cgtui.advice.one_session import flip_difference

        asked = self.flip_effect = FlipEffect(flip) if session.turns else None
        self._publish()
        if asked is None:
            return
        answer = None
        try:
            answer = FlipEffect(flip, await until_cancelled(flip_difference, session, before, name))
        finally:
            if self.flip_effect is asked:
                self.flip_effect = answer
                self._publish()
