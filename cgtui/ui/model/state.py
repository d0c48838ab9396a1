"""The inspector's state: the sessions, the config and what the user is looking at.

Keys and the feed change it through its methods, each of which ends by publishing. A pane watches the
values that it shows, and is redrawn when one of them differs. So nothing here knows of a pane.
"""

import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from cgtui.engine.config.settings import PIPELINE, Config
from cgtui.engine.levers.compaction import Compaction
from cgtui.errors import UserError
from cgtui.ledger.ledger import Entry
from cgtui.ledger.next_turn import NextTurnCost, next_turn_cost
from cgtui.model.money.rates import Money
from cgtui.model.services import ModelCall
from cgtui.model.session.session import Session
from cgtui.proxy.client import ControlClient
from cgtui.proxy.running import ProxyStatus, SessionTiming
from cgtui.ui.background import until_cancelled
from cgtui.ui.model import finding
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.feeds import Feed, LiveFeed
from cgtui.ui.model.filtering import TurnFilter
from cgtui.ui.model.finding import Matches, Place
from cgtui.ui.model.parts import Part, ResultHistory, history_of, pretty
from cgtui.ui.model.view import ALL, SessionView
from cgtui.ui.model.watched import Watched

REJECTIONS = "rejections"
_STILL_GOING = 300  # seconds since its last turn, within which a file opens at its end
_NEEDS_A_SWEEP = "needs a sweep: turn on sweep.cold or sweep.break_even in the settings"


class Tab(StrEnum):
    """The ways in which the detail pane shows a block."""

    GATES = "Gates"
    TEXT = "Text"
    DIFF = "Diff"
    PROGRAM = "Program"
    RAW = "Raw"


class Switches(NamedTuple):
    """Which switches are on, which flips are not saved, and what keeps any from acting."""

    enabled: tuple[str, ...]
    off: bool
    unsaved: Mapping[str, bool]
    obstacles: Mapping[str, str]
    timing: SessionTiming  # of the shown session's compactions

    def is_on(self, name: str) -> bool:
        """For the shown session, which may have been launched with a window of its own."""
        return name in self.enabled or (name == Compaction.name and self.timing.own_window)

    @property
    def can_be_saved(self) -> bool:
        return bool(self.unsaved or self.timing.own_window)


class SwitchRow(NamedTuple):
    """A row of the switches pane: a switch, or one of its gates."""

    name: str
    gate: str = ""


class FlipEffect(NamedTuple):
    """What a flip would have saved on each turn, had it been made before the first."""

    flip: str
    by_turn: Sequence[Money] = ()  # empty while the replay runs


class SelectedBlock(NamedTuple):
    """The block under the cursor, in the selected turn."""

    view: SessionView
    entry: Entry
    key: str  # of the block or the fold
    part: Part | None  # None on a fold

    @property
    def history(self) -> ResultHistory:
        return (
            history_of(self.part, self.entry.turn, self.view.forms) if self.part else ResultHistory("", None)
        )

    @property
    def calls(self) -> list[ModelCall]:
        """The model calls made for the block, in this turn or in the one that decided it."""
        if self.part is None:
            return []
        decided_in = self.history.decided_in
        positions = sorted({self.entry.position, self.entry.position if decided_in is None else decided_in})
        made = (call for at in positions for call in self.view.entries[at].turn.record.decision.calls)
        return [call for call in made if call.candidate == self.part.key]

    def value(self, tab: Tab) -> tuple[str, str]:
        """The whole text that a tab is about, and the suffix for a file of it."""
        if tab is Tab.RAW or self.part is None:
            return pretty(self.view.forms.forwarded(self.entry.turn).as_json()), ".json"
        if tab is Tab.PROGRAM and self.calls:
            return self.calls[-1].program, ".star"
        text = self.history.original if tab is Tab.DIFF else self.history.sent
        language = self.part.language(text)
        suffix = {"markdown": "md", "bash": "sh"}.get(language, language)
        return text, f".{suffix if suffix.isalnum() else 'txt'}"


class InspectorState(Watched):
    """Everything that the inspector and the screens that it opens show. `notify` tells the user something."""

    def __init__(self, feed: Feed, source: ConfigSource, notify: Callable[[str], object]) -> None:
        super().__init__()
        self.feed, self.source = feed, source
        self.live = feed if isinstance(feed, LiveFeed) else None
        # The source's config. On a file or a capture, its pipeline is a what-if that flips change.
        self.config = self._read = source.latest()
        self.what_ifs = 0  # how often that has changed, after which the feed must be followed anew
        self.view = SessionView(self.config)
        self.views: dict[str, SessionView] = {}
        self.outlook: NextTurnCost | None = None
        self.matches: Matches | None = None
        self.flip_effect: FlipEffect | None = None
        self.sought = ""  # the key of a block that the cursor is to go to
        self.tab = Tab.GATES
        self.switch = SwitchRow(ALL)
        self.shows_account = False  # the detail pane is about `switch`, and not a block
        self.shows_conversation = False  # in place of the turn and its panes
        self.moves = 0  # how often the user has gone to a turn
        self._cursor: tuple[str, Part | None] = ("", None)
        self._waiting_jump: Callable[[], None] | None = None
        self._is_entering = False  # the feed has given turns that the view does not have yet
        self._notify = notify

    # What is shown

    @property
    def session_stamp(self) -> object:
        """A value to watch, which changes with the session, its turns, its filter and its folds."""
        return self.view, self.view.revision

    @property
    def turn_stamp(self) -> object:
        """A value to watch, which changes with the session and with the selected turn."""
        return self.session_stamp, self.moves

    @property
    def block(self) -> SelectedBlock | None:
        return SelectedBlock(self.view, entry, *self._cursor) if (entry := self.view.entry) else None

    @property
    def switches(self) -> Switches:
        config, status = self.config, self.live.status if self.live else ProxyStatus()
        policy = config.policy()
        idle = () if policy.sweep.cold or policy.sweep.break_even else policy.components
        lacking = {each.name: _NEEDS_A_SWEEP for each in idle if each.in_sweeps and not each.at_first_send}
        timing = (self.live.timings if self.live else {}).get(self.view.session.id, SessionTiming())
        return Switches(config.enabled, status.off, status.unsaved, lacking | status.obstacles, timing)

    @property
    def saved_config(self) -> Config:
        """The config that traffic gets, without the what-ifs of this view."""
        return self.config if self.live else self._read

    @property
    def now(self) -> float:
        return self.live.now if self.live else time.time()

    @property
    def control(self) -> ControlClient | None:
        return self.live.control if self.live else None

    @property
    def client_exited(self) -> bool:
        return self.live is not None and self.view.session.id in self.live.exited

    @property
    def arriving(self) -> list[str]:
        """The ends of the replies that are still streaming, if the session is being followed."""
        replies = self.live.arriving.values() if self.live and self.view.following else ()
        return [each.text for each in replies if each.session == self.view.session.id or not self.views]

    @property
    def is_loading(self) -> bool:
        return bool(self.feed.busy or self._is_entering) and not self.live

    @property
    def is_growing(self) -> bool:
        return self.control is not None or self.view.is_current(self.now, _STILL_GOING)

    @property
    def is_narrowed(self) -> bool:
        """Whether there is a search, filter, flip or incident to clear."""
        return bool(
            self.matches or self.view.filter or self.flip_effect or (self.live and self.live.incident)
        )

    # The feed

    async def follow(self) -> AsyncIterator[None]:
        """Keep up with the feed, and yield after each session that it gives. Raises `UserError`."""
        adopted = self.live and self.live.status
        async for session in self.feed.follow(self.config):
            if self.live and self.live.status is not adopted:
                self._adopt(adopted := self.live.status)
            if session:
                await self._take(session)
            self.publish()
            if session:
                yield

    async def _take(self, session: Session) -> None:
        """Add a session's new turns. A new live one is shown, unless another is being read."""
        name = session.id if self.live else ""
        is_new = name not in self.views
        view = self.views.get(name) or SessionView(self.config, following=bool(self.live))
        self._is_entering = True
        await view.update(session, self.config)
        self._is_entering = False
        self.views[name] = view
        if is_new and view.is_current(self.now, _STILL_GOING):
            view.select(len(view.entries) - 1)
        if is_new and not (self.live or view.what_if) and view.latest:
            # A flip on a capture starts from what was on when it was recorded.
            ran = tuple(name for name in view.latest.turn.record.decision.ran if name in PIPELINE)
            self.config = self.config.model_copy(update={"pipeline": ran})
        comes_forward = is_new and (not self.live or self.live.comes_forward(session))
        if view is self.view or (comes_forward and (self.view.following or not self.view.entries)):
            self._show(view)
            if self._waiting_jump:
                self._waiting_jump()

    def _show(self, view: SessionView) -> None:
        if view is not self.view:
            self.view, self.matches, self.flip_effect = view, None, None
        self.outlook = next_turn_cost(view.session, view.ledger.prices)
        self.publish()

    def tick(self) -> None:
        """Notice what changes with no event: the time, and whether the client still runs."""
        if self.live:
            self.live.check_client(self.view.session)
        self.publish()

    # Moving

    def cycle_sessions(self, direction: int) -> None:
        views = list(self.views.values())
        at = views.index(self.view) if self.view in views else 0
        self._show(views[(at + direction) % len(views)])

    def go_to(self, place: Place) -> None:
        self.view.select(place.position)
        self.sought, self.moves = place.key, self.moves + 1
        self.publish()

    def set_following(self, following: bool) -> None:
        self.view.following = following
        if following:
            self.view.arrange()
        self.publish()

    def fold_subagents(self) -> None:
        self.view.fold_subagents()
        self.publish()

    def point_at_block(self, key: str, part: Part | None) -> None:
        self._cursor, self.sought = (key, part), ""
        self.publish()

    def point_at_switch(self, row: SwitchRow) -> None:
        self.switch = row
        self.publish()

    def show_account(self, shown: bool) -> None:
        self.shows_account = shown
        self.publish()

    def show_conversation(self, shown: bool) -> None:
        self.shows_conversation, self.shows_account = shown, False
        self.publish()

    def show_tab(self, tab: Tab) -> None:
        self.tab, self.shows_account = tab, False
        self.publish()

    # Finding

    def filter_turns(self, query: str) -> None:
        """Raises `UserError` for a query that cannot be read."""
        self.view.filter, self.matches = TurnFilter(query) if query.strip() else None, None
        self.view.arrange()
        self.publish()

    def widen(self) -> None:
        """Clear the search, the filter, the flip's effect and the incident."""
        if self.matches:
            self.tab = Tab.GATES
        if self.live:
            self.live.dismiss_incident()
        self.flip_effect = None
        self.filter_turns("")

    def jump(self, title: str, keys: Callable[[Entry], list[str]]) -> None:
        """Go to the next block that `keys` names. While a file is being worked on, wait for one."""
        matches = finding.places(title, self.view.listed, keys)
        waits = (self.feed.busy or self._is_entering) and not matches.places
        self._waiting_jump = partial(self.jump, title, keys) if waits else None
        if self._waiting_jump:
            self._notify(f"{title}: looking…")
        else:
            self.visit(matches)

    def visit(self, matches: Matches) -> None:
        """Go to the next of some matches. Asking for the same ones again goes on through them."""
        if self.matches and self.matches.title == matches.title:
            matches.at = min(self.matches.at, len(matches.places) - 1)
        self.matches = matches if matches.places else None
        if self.matches:
            self.step_match(1)
            return
        where = "among the filtered turns" if self.view.filter and not matches.pattern else "in this session"
        self._notify(f"{matches.title}: none {where}.")
        self.publish()

    def step_match(self, direction: int) -> None:
        """Go to the next or the previous match, on the tab that shows it."""
        assert self.matches is not None
        self.shows_account = False
        self.go_to(self.matches.step(self.view.selected, direction))
        if (block := self.block) and (pattern := self.matches.pattern):
            history = block.history
            self.tab = Tab.TEXT if history.form is None or pattern.search(history.sent) else Tab.DIFF
        elif block and self.matches.title == REJECTIONS:
            self.tab = Tab.PROGRAM if block.calls else Tab.GATES
        self.set_following(False)

    # The config. The methods that steer the proxy raise `UserError` if it refuses.

    def _adopt(self, status: ProxyStatus) -> None:
        assert self.live is not None
        self.live.status = status
        self.source.follow(status)
        self.config = self.source.latest()
        self.publish()

    def reload_config(self) -> None:
        """Take up an edit of the config file. When live, the proxy says when it has."""
        if not self.live and (config := self.source.latest()) != self._read:
            self._read = config
            self._suppose(config)

    def _suppose(self, config: Config) -> None:
        self.config, self.what_ifs = config, self.what_ifs + 1
        self.publish()

    async def flip(self, name: str, on: bool) -> None:
        if self.control:
            self._adopt(await self.control.flip(name, on))
        else:
            self._suppose(self.config.with_flip(name, on))

    async def save_flips(self) -> None:
        assert self.control is not None
        for name, on in self.switches.unsaved.items():
            self._adopt(await self.control.flip(name, on, save=True))
        if self.switches.timing.own_window:
            await self.steer_compaction(save=True)

    async def steer_compaction(self, **change: str | bool) -> None:
        """Change when the shown session compacts, by the fields of `Steering`."""
        assert self.live is not None and self.control is not None
        session = self.view.session.id
        self.live.timings[session] = await self.control.timing(session, **change)
        self.publish()

    async def turn_on(self, name: str) -> None:
        """Turn a switch on for good: in the config file, and at once in the proxy if the app is live."""
        if self.control:
            self._adopt(await self.control.flip(name, True, save=True))
        else:
            from cgtui.engine.config.edit import save_flip

            self.config.with_flip(name, True)  # refuses a lever that needs a value
            save_flip(self.source.file, name, True)
            self.reload_config()

    async def set_off(self, off: bool) -> None:
        assert self.control is not None
        self._adopt(await self.control.set_off(off))

    async def replay_flip(self, before: Config, name: str, flip: str) -> None:
        """Work out the `flip_effect` in a thread, which stops if this is cancelled."""
        from cgtui.advice.trial import flip_difference

        session = replace(self.view.session, turns=list(self.view.session.turns))
        asked = self.flip_effect = FlipEffect(flip) if session.turns else None
        self.publish()
        if asked is None:
            return
        answer = None
        try:
            answer = FlipEffect(flip, await until_cancelled(flip_difference, session, before, name))
        except UserError as error:
            self._notify(f"Cannot replay it: {error}")
        if self.flip_effect is asked:
            self.flip_effect = answer
            self.publish()
