"""The inspector's state: the sessions, the config and what the user is looking at.

Keys and the feed change it through its methods, each of which ends by publishing. A pane watches the
values that it shows, and is redrawn when one of them differs. So nothing here knows of a pane.
"""

import time
from collections.abc import AsyncIterator, Callable
from functools import partial

from cgtui.engine.components.contract import SwitchGroup
from cgtui.engine.config.settings import Config
from cgtui.ledger.ledger import Entry
from cgtui.ledger.next_turn import NextTurnCost, next_turn_cost
from cgtui.model.session.session import Session
from cgtui.ui.background import in_background
from cgtui.ui.model import finding
from cgtui.ui.model.block import SelectedBlock, Tab
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.feeds import Feed, LiveFeed
from cgtui.ui.model.filtering import TurnFilter
from cgtui.ui.model.finding import Matches, Place, Sought
from cgtui.ui.model.opening import OpeningView
from cgtui.ui.model.parts import Part
from cgtui.ui.model.switchboard import Switchboard, Switches, SwitchRow
from cgtui.ui.model.view import SessionView
from cgtui.ui.model.watched import Watched

REJECTIONS = "rejections"
_STILL_GOING = 300  # seconds since its last turn, within which a file opens at its end


class InspectorState(Watched):
    """Everything that the inspector and the screens that it opens show. `notify` tells the user something."""

    def __init__(
        self,
        feed: Feed,
        source: ConfigSource,
        notify: Callable[[str], object],
        opens_at: float | Sought | None = None,
    ) -> None:
        super().__init__()
        self.feed, self.source = feed, source
        self.live = feed if isinstance(feed, LiveFeed) else None
        self.switchboard = Switchboard(source, self.live, self.publish)
        self.view = SessionView(self.config)
        self.views: dict[str, SessionView] = {}
        self.outlook: NextTurnCost | None = None
        self.matches: Matches | None = None
        self.sought = ""  # the key of a block that the cursor is to go to
        self.tab = Tab.GATES
        self.switch = SwitchRow(SwitchGroup.COMPACT)
        self.shows_account = False  # the detail pane is about `switch`, and not a block
        self.shows_conversation = False  # in place of the turn and its panes
        self.moves = 0  # how often the user has gone to a turn
        self._cursor: tuple[str, Part | None] = ("", None)
        self._waiting_jump: Callable[[], None] | None = None
        self._is_entering = False  # the feed has given turns that the view does not have yet
        self._opening: OpeningView | None = None  # of the first session that was shown
        self._opens_at = opens_at  # the time of the turn to begin on, or a search's hit in it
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
    def config(self) -> Config:
        return self.switchboard.config

    @property
    def switches(self) -> Switches:
        return self.switchboard.switches(self.view.session.id)

    @property
    def now(self) -> float:
        return self.live.now if self.live else time.time()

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
        return self.switchboard.control is not None or self.view.is_current(self.now, _STILL_GOING)

    @property
    def is_narrowed(self) -> bool:
        """Whether there is a search, filter, flip or incident to clear."""
        incident = self.live and self.live.incident
        return bool(self.matches or self.view.filter or self.switchboard.flip_effect or incident)

    # The feed

    async def follow(self) -> AsyncIterator[None]:
        """Keep up with the feed, and yield after each session that it gives. Raises `UserError`."""
        adopted = self.live and self.live.status
        async for session in self.feed.follow(self.config):
            if self.live and self.live.status is not adopted:
                self.switchboard.adopt(adopted := self.live.status)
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
        if isinstance(self._opens_at, float | int) and view.entries:
            away = [abs((each.turn.record.started or 0) - self._opens_at) for each in view.entries]
            view.select(away.index(min(away)))
            view.following, self._opens_at, self.moves = False, None, 1
        elif is_new and view.is_current(self.now, _STILL_GOING):
            view.select(len(view.entries) - 1)
        if is_new and not (self.live or view.what_if):
            self.switchboard.start_as_recorded(view)
        comes_forward = is_new and (not self.live or self.live.comes_forward(session))
        if view is self.view or (comes_forward and (self.view.following or not self.view.entries)):
            self._show(view)
            if self._waiting_jump:
                self._waiting_jump()
        if isinstance(sought := self._opens_at, Sought) and view.entries:
            self._opens_at, self.shows_conversation = None, False
            self.matches = matches = await in_background(finding.around, list(view.session.turns), sought)
            view.select(matches.places[matches.at].position)
            self.step_match(0)

    def _show(self, view: SessionView) -> None:
        if view is not self.view:
            self.view, self.matches, self.switchboard.flip_effect = view, None, None
        if self._opening is None and view.entries:
            self._opening = OpeningView(self.source.home, view, is_live=bool(self.live) or self.is_growing)
            # A key that was pressed while the file was being read has already chosen.
            self.shows_conversation = self._opening.is_prompts and not (
                self._waiting_jump or self.shows_account
            )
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

    def choose_view(self, *, conversation: bool) -> None:
        """Show the prompts or the turns, and open the next session of this kind in the same way."""
        if self._opening:
            self._opening.remember(prompts=conversation)
        self.show_conversation(conversation)

    def show_tab(self, tab: Tab) -> None:
        self.tab, self.shows_account = tab, False
        self.publish()

    # Finding

    def filter_turns(self, query: str) -> None:
        """Filter the turns. Raises `UserError` for a query that cannot be read."""
        self.view.filter, self.matches = TurnFilter(query) if query.strip() else None, None
        self.view.arrange()
        self.publish()

    def widen(self) -> None:
        """Clear the search, the filter, the flip's effect and the incident."""
        if self.matches:
            self.tab = Tab.GATES
        if self.live:
            self.live.dismiss_incident()
        self.switchboard.flip_effect = None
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
