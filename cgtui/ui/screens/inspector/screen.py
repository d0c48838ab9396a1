"""The inspector: its panes and actions put together, and kept up with a feed."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from textual import events, work

from cgtui.components.registry import COMPONENTS
from cgtui.config.settings import Config
from cgtui.engine.session import Session
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.proxy.status import Status
from cgtui.ui.model.feeds import CaptureFeed, Feed, FileFeed
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.inspector import header
from cgtui.ui.screens.inspector.detail import Tab
from cgtui.ui.screens.inspector.finding import Finding
from cgtui.ui.screens.inspector.flipping import Flipping
from cgtui.ui.screens.inspector.hints import hints_for
from cgtui.ui.screens.inspector.moving import Moving
from cgtui.ui.screens.inspector.opening import Opening
from cgtui.ui.screens.inspector.reading import Reading
from cgtui.ui.widgets.footer import Leading

_STILL_GOING = 300  # seconds since its last turn, within which a file opens at its end
_WORTH_WAITING = 0.6  # seconds
_JUMPS = ("miss", "reduction", "rejection", "prompt")
_NEED_A_TURN = frozenset(
    "bill pictures cache replay calls search filter dearest ask debug turn_number "
    "next_tab previous_tab copy pager editor deciding_turn fold".split()
)


class Inspector(Moving, Reading, Finding, Flipping, Opening):
    CSS_PATH = "inspector.tcss"
    AUTO_FOCUS = "#turns"

    def __init__(self, feed: Feed, config: Config) -> None:
        super().__init__(feed, config)
        self._opened = asyncio.Event()
        self._warned_of: float | None = None  # an expiry

    async def on_mount(self) -> None:
        self.draw_session()
        self._follow()
        self.set_interval(1, self._tick)
        if not self.live:  # most files are read in less time than empty panes are worth showing for
            with suppress(TimeoutError):
                await asyncio.wait_for(self._opened.wait(), _WORTH_WAITING)
        self._opened.set()

    @work(group="feed", exclusive=True)
    async def _follow(self) -> None:
        adopted = Status()
        try:
            async for session in self.feed.follow(self.config):
                if session:
                    await self._take(session)
                    await self._reveal()
                elif self.live and (steady := replace(self.live.status, now=0, active=0)) != adopted:
                    adopted = steady
                    self.adopt_status(self.live.status)
                else:
                    self.draw_header()
                    self.draw_stream()
        except UserError as error:
            self._give_up(error)

    async def _take(self, session: Session) -> None:
        """A live session that has just begun is shown, unless the user is reading another."""
        name = session.id if self.live else ""
        is_new = name not in self.views
        view = self.views.get(name) or SessionView(self.config, following=bool(self.live))
        if view is self.view and self.detail.has_focus and self.detail.scroll_y:
            view.following = False
        await view.update(session, self.config)
        self.views[name] = view
        if is_new and view.is_current(self.now, _STILL_GOING):
            view.select(len(view.entries) - 1)
        if is_new and not (self.live or view.what_if) and view.latest:
            # A flip on a capture starts from what was on when it was recorded.
            ran = tuple(name for name in view.latest.turn.record.decision.ran if name in COMPONENTS)
            self.config = self.config.model_copy(update={"pipeline": ran})
        if view is self.view or (is_new and (self.view.following or not self.view.entries)):
            self.show_view(view)
            self.resume_jump()
        else:
            self.draw_header()
            self.refresh_bindings()

    async def _reveal(self) -> None:
        if not self._opened.is_set():
            self._opened.set()
            await self.wait_for_refresh()  # or the feed's next work would hold up the first frame

    def _give_up(self, error: UserError) -> None:
        self._opened.set()
        if self.view.entries:
            self.notify(str(error), title="No longer following", severity="error", timeout=30)
        elif self.shell.is_first(self):
            self.shell.fail(error)
        else:
            self.app.notify(str(error), title="Cannot open it", severity="error", timeout=15)
            self.dismiss(None)

    def on_flipping_reconfigured(self) -> None:
        self._follow()

    def _tick(self) -> None:
        outlook = self.outlook
        if outlook is None or outlook.expires_at is None or (left := outlook.expires_at - self.now) < -2:
            return
        if self.is_current:
            self.draw_header()
        due = 0 < left <= header.WARNING_SECONDS and outlook.worth_compacting_before_expiry
        if due and self.config.notify and self._warned_of != outlook.expires_at:
            self._warned_of = outlook.expires_at
            self.shell.alert(f"The cache expires in {left:.0f} s: {header.expiry_warning(outlook)}")

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        """Going from the components to the detail keeps the account there, so that it can be scrolled."""
        if event.widget is not self.detail and self.shows_account != (event.widget is self.components):
            self.shows_account = not self.shows_account
            self.draw_detail()

    def on_resize(self) -> None:
        self.draw_session()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """False hides an action; None leaves it in the footer, greyed."""
        if action in _JUMPS:  # one that is asked for early waits for the file
            return bool(self.view.entries or (self.feed.busy and not self.live))
        if action in _NEED_A_TURN:
            return bool(self.view.entries)
        steering = self.control is not None
        growing = steering or self.view.is_current(self.now, _STILL_GOING)
        return {
            "follow": growing and bool(self.view.entries) and not self.view.following,
            "next_session": len(self.views) > 1,
            "previous_session": len(self.views) > 1,
            "next": bool(self.found),
            "previous": bool(self.found),
            "flip": steering or not self.live,
            "save": steering and bool(self.live and self.live.status.unsaved),
            "all_off": steering,
            "back": bool(self.maximized or self._narrowed or self._within or not self.shell.is_first(self)),
        }.get(action, True)

    @property
    def _narrowed(self) -> bool:
        return bool(self.found or self.view.filter or self.difference or (self.live and self.live.incident))

    @property
    def _within(self) -> bool:
        return self.focused not in (self.turns, None)

    def action_back(self) -> None:
        """Out of a zoom, then a search, filter, flip or incident, then a pane, and last the session."""
        if self.maximized:
            self.action_zoom()
        elif self._narrowed:
            if self.found:
                self.detail.tab = Tab.GATES
            if self.live:
                self.live.dismiss_incident()
            self.found = self.view.filter = self.difference = None
            self.view.arrange()
            self.draw_session()
        elif self.shows_account and self.detail.has_focus:
            self.action_components()
        elif self._within:
            self.action_turns()
        else:
            super().action_back()

    def leading_hints(self) -> Leading:
        return hints_for(self)

    def action_zoom(self) -> None:
        super().action_zoom()
        self.draw_detail(stay=True)
        self.refresh_bindings()

    def action_sessions(self) -> None:
        from cgtui.ui.screens.picker import Picker

        if isinstance(self.app.screen_stack[-2], Picker):
            self.dismiss(None)
        else:
            self.app.push_screen(Picker(partial(inspector_of, home=self.shell.home, config=self.own_config)))


def inspector_of(target: Path | str, home: Home, config: Config) -> Inspector:
    """Of a file, or of the capture with that id."""
    return Inspector(FileFeed(target) if isinstance(target, Path) else CaptureFeed(home, target), config)
