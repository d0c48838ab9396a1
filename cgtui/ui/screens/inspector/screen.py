"""The inspector screen: it lays out the panes, and turns keys into changes of their state."""

import asyncio
import re
from contextlib import suppress
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from textual import events, on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from cgtui.engine.components.programs import filter_in
from cgtui.engine.config.settings import SWITCHES
from cgtui.errors import UserError
from cgtui.ui import outside
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background
from cgtui.ui.model import finding
from cgtui.ui.model.block import Tab
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.feeds import Feed
from cgtui.ui.model.filtering import GUIDE, vocabulary
from cgtui.ui.model.finding import Matches, Place, Sought
from cgtui.ui.model.state import REJECTIONS, InspectorState
from cgtui.ui.screens.dialogs import InputDialog
from cgtui.ui.screens.inspector import flipping, hints
from cgtui.ui.screens.inspector.conversation import ConversationPane
from cgtui.ui.screens.inspector.detail import DetailPane
from cgtui.ui.screens.inspector.header import Header
from cgtui.ui.screens.inspector.switches import SwitchList
from cgtui.ui.screens.inspector.turn_list import TurnList
from cgtui.ui.screens.inspector.turn_pane import TurnPane
from cgtui.ui.screens.inspector.verdict import VerdictStrip
from cgtui.ui.screens.page import Hints, Page
from cgtui.ui.widgets.lines import LineList

if TYPE_CHECKING:
    from cgtui.advice.suggestions import Suggestion

_WORTH_WAITING = 0.6  # seconds
_SEARCH_HINT = "Prompts, replies, tool calls, results and originals. A capital makes case matter."
_NEED_NO_TURN = ("zoom", "cycle_panes", "pane", "settings", "sessions")


class InspectorScreen(Page[None]):
    """A session's verdict, over either its conversation or the panes of its turns."""

    BINDINGS = bindings("inspector")
    AUTO_FOCUS = "#turns"
    CSS = """
    InspectorScreen {
        #verdict { padding: 0 1; background: $foreground 7%; }
        #conversation { display: none; height: 1fr; }
        &.-conversation {
            #conversation { display: block; }
            #panes { display: none; }
        }
        #left { width: 40%; min-width: 31; max-width: 72; }
        #turns, #turn, #detail { height: 1fr; }
        #components { max-height: 43%; }
        #components:focus { max-height: 60%; }
        #detail { padding: 0 0 0 1; }
        #turn StaticLines { max-height: 70%; padding: 0 1; }
        #stream { height: 0; }

        /* With few rows, the pane that is being read gets most of them. */
        &.-short {
            #turn { height: 4fr; }
            #detail { height: 3fr; }
            #turn:focus-within { height: 7fr; }
            #detail:focus, #detail.-account { height: 10fr; }
        }
    }
    """

    def __init__(self, feed: Feed, source: ConfigSource, opens_at: float | Sought | None = None) -> None:
        super().__init__()
        state = self.state = InspectorState(feed, source, self.notify, opens_at)
        # The conversation comes before the turn, which clears the block that the state seeks.
        self._verdict, self._conversation = VerdictStrip(state), ConversationPane(state)
        # The detail pane comes after the two whose cursors it follows, so that a step draws it once.
        self._turns, self._turn, self._switches = TurnList(state), TurnPane(state), SwitchList(state)
        self._detail, self.heading = DetailPane(state), Header(state)
        self._opened = asyncio.Event()
        self._last_search = ""
        self._has_chosen_view = False
        state.watch(self._follow, lambda: state.switchboard.what_ifs)
        state.watch(self._change_view, lambda: state.shows_conversation)
        state.watch(self._make_room, lambda: bool(state.moves or state.shows_conversation))
        state.watch(self._offer_switches, lambda: state.view.has_levers)
        state.watch(self._leave_switches, lambda: state.shows_account)
        state.watch(self.refresh_bindings, self._available)
        state.watch(self.key_hints.redraw, self.leading_hints)

    def compose_body(self) -> ComposeResult:
        left = Vertical(self._turns, self._switches, id="left")
        yield self._verdict
        yield Horizontal(left, Vertical(self._turn, self._detail, id="right"), id="panes")
        yield self._conversation

    async def on_mount(self) -> None:
        self.state.publish()
        self.set_interval(1, self.state.tick)
        if not self.state.live:  # most files are read in less time than empty panes are worth showing for
            with suppress(TimeoutError):
                await asyncio.wait_for(self._opened.wait(), _WORTH_WAITING)
        self._opened.set()

    def on_screen_resume(self) -> None:
        self.state.switchboard.reload()

    @work(group="feed", exclusive=True)
    async def _follow(self) -> None:
        try:
            async for _ in self.state.follow():
                if not self._opened.is_set():
                    self._opened.set()
                    await self.wait_for_refresh()  # or the feed's next work would hold up the first frame
        except UserError as error:
            self._opened.set()
            if self.state.view.entries:
                self.notify(str(error), title="No longer following", severity="error", timeout=30)
            elif self.shell.is_first(self):
                self.shell.fail(error)
            else:
                self.app.notify(str(error), title="Cannot open it", severity="error", timeout=15)
                if self.is_active:
                    self.dismiss(None)

    # Which keys work, and which the footer names

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if parameters == ("components",):
            return self.state.view.has_levers
        if action in _NEED_NO_TURN or parameters == ("advice",):
            return True
        return self._available().get(action, bool(self.state.view.entries))

    def _available(self) -> dict[str, bool]:
        """Whether each action works now. Any that is not listed works once there is a turn."""
        state, view = self.state, self.state.view
        steering, has_turns = state.switchboard.control is not None, bool(view.entries)
        can_go_back = self.maximized or state.is_narrowed or self._within or not self.shell.is_first(self)
        return {
            # A jump that is asked for early waits for the file.
            **dict.fromkeys(("miss", "reduction", "rejection", "prompt"), has_turns or state.is_loading),
            "session": len(state.views) > 1,
            "match": bool(state.matches),
            "costliest": has_turns,  # as all that are not listed; here so that the first turn is a change
            "follow": state.is_growing and has_turns and not view.following,
            "flip": view.has_levers and (steering or not state.live),
            "ask": has_turns and view.has_levers,
            "save": state.switches.can_be_saved,
            "all_off": steering,
            "back": bool(can_go_back),
        }

    def leading_hints(self) -> Hints:
        if self._verdict.has_focus:
            return hints.at_the_verdict(has_offer=bool(self._offer))
        if self.state.shows_conversation:
            row = self._conversation.row
            return hints.in_the_conversation(on_a_fold=bool(row and row.fold))
        if self._switches.has_focus:
            return hints.at_the_switches(self._switches.hints)
        if self._detail.has_focus:
            return hints.in_a_turn(self.state, hints.DETAIL)
        return hints.in_a_turn(self.state, hints.BLOCKS if self._turn.blocks.has_focus else hints.TURNS)

    # Panes

    @property
    def _within(self) -> bool:
        """Whether there is a pane to leave. A session that opened on its prompts is left from there."""
        return self.focused not in (self._turns if self._has_chosen_view else self._main_pane, None)

    @property
    def _main_pane(self) -> Widget:
        return self._conversation if self.state.shows_conversation else self._turns

    def _change_view(self) -> None:
        if self.state.shows_conversation != self.has_class("-conversation"):
            self.minimize()
            self.toggle_class("-conversation")
            self.set_focus(self._main_pane, scroll_visible=False)

    def _make_room(self) -> None:
        if self.state.moves or self.state.shows_conversation:
            self._verdict.shorten()

    def action_conversation(self) -> None:
        self._has_chosen_view = True
        self.state.choose_view(conversation=not self.state.shows_conversation)

    @on(ConversationPane.Inspected)
    def _inspect(self) -> None:
        self.state.show_conversation(False)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget not in (self._turns, self._verdict):
            self._verdict.shorten()
        if event.widget is not self._detail:  # which keeps the account, so that it can be scrolled
            self.state.show_account(event.widget is self._switches)

    def _offer_switches(self) -> None:
        self._switches.display = self.state.view.has_levers

    def _leave_switches(self) -> None:
        if not self.state.shows_account and self.focused in (self._switches, self._detail):
            self._focus_pane(self._turn.blocks)

    def _focus_pane(self, pane: Widget) -> None:
        if self.state.shows_conversation and pane is not self._conversation:
            self._inspect()
        if not pane.display:
            return
        if zoomed := self.maximized is not None:
            self.minimize()
        self.set_focus(pane)
        if zoomed:
            self.action_zoom()

    def action_cycle_panes(self, direction: int) -> None:
        panes = [
            pane for pane in (self._turns, self._turn.blocks, self._detail, self._switches) if pane.display
        ]
        at = next((at for at, pane in enumerate(panes) if pane.has_focus), 0)
        self._focus_pane(panes[(at + direction) % len(panes)])

    def action_pane(self, name: str) -> None:
        self._focus_pane(self.get_widget_by_id(name))

    def action_zoom(self) -> None:
        super().action_zoom()
        self.refresh_bindings()

    def action_back(self) -> None:
        """Leave a zoom, then a search, filter, flip or incident, then a pane, and last the session."""
        if self.maximized:
            self.action_zoom()
        elif self.state.is_narrowed:
            self.state.widen()
        elif self.state.shows_account and self._detail.has_focus:
            self._focus_pane(self._switches)
        elif self._verdict.has_focus:
            self._focus_pane(self._main_pane)
        elif self._within:
            self._focus_pane(self._turns)
        else:
            super().action_back()

    # Turns and sessions

    @on(LineList.Chosen, "#turns")
    def _open_turn(self, event: LineList.Chosen) -> None:
        if self.state.view.timeline.rows[event.index].kind == "agent":
            self.action_fold()
        else:
            self._focus_pane(self._turn.blocks)

    def action_turn(self, direction: int) -> None:
        self._turns.step(direction)

    def action_turn_number(self) -> None:
        expected = f"A number from 1 to {len(self.state.view.entries)}."
        self.app.push_screen(InputDialog("Go to turn", expected, take=self._go_to_number))

    def _go_to_number(self, typed: str) -> None:
        if not (re.fullmatch(r"\s*\d{1,9}\s*", typed) and 0 < int(typed) <= len(self.state.view.entries)):
            raise UserError("There is no such turn.")
        self.state.go_to(Place(int(typed) - 1))

    def action_fold(self) -> None:
        if self.state.shows_conversation:
            self._conversation.fold_prompts()
        else:
            self.state.fold_subagents()

    def action_follow(self) -> None:
        self.state.set_following(True)

    def action_session(self, direction: int) -> None:
        self.state.cycle_sessions(direction)

    # Searches, filters and jumps

    @work(group="finding")
    async def action_search(self) -> None:
        if words := await self.app.push_screen_wait(InputDialog("Search", _SEARCH_HINT, self._last_search)):
            self._last_search, view = words, self.state.view
            matches = await in_background(finding.search, list(view.session.turns), words)
            if view is self.state.view and words == self._last_search:
                self.state.visit(matches)

    def action_filter(self) -> None:
        view = self.state.view
        query, words = view.filter.query if view.filter else "", vocabulary(view.entries)
        self.app.push_screen(InputDialog("Filter turns", GUIDE, query, words, self.state.filter_turns))

    def action_match(self, direction: int) -> None:
        self.state.step_match(direction)

    def action_miss(self) -> None:
        self.state.jump("cache misses", finding.misses)

    def action_reduction(self) -> None:
        self._inspect()
        if self.state.tab is not Tab.DIFF:
            self.state.show_tab(Tab.GATES)
        self.state.jump("reductions", finding.reductions)

    def action_rejection(self) -> None:
        self._inspect()
        self.state.jump(REJECTIONS, finding.rejections)

    def action_costliest(self) -> None:
        state, view = self.state, self.state.view
        state.visit(
            finding.costliest_prompts(view.timeline)
            if state.shows_conversation
            else finding.costliest(view.listed)
        )

    def action_prompt(self) -> None:
        self.state.jump("prompts", finding.prompts)

    @on(LineList.Chosen, "#components")
    def _go_to_gate(self) -> None:
        name, gate = self.state.switch
        self.state.show_tab(Tab.GATES)
        self.state.jump(f"{name} at {gate}", finding.decided_by(name, gate))

    # The selected block

    def action_tab(self, direction: int) -> None:
        tabs = list(Tab)
        self._inspect()
        self.state.show_tab(tabs[(tabs.index(self.state.tab) + direction) % len(tabs)])

    def action_deciding_turn(self) -> None:
        if (block := self.state.block) and (position := block.history.decided_in) is not None:
            self.state.go_to(Place(position, block.key))
        else:
            self.notify("No turn of this session decided this block.")

    def action_copy(self) -> None:
        outside.copy(self.app, self._value()[0])

    def action_view(self, viewer: outside.Viewer) -> None:
        outside.open_in(self.app, viewer, *self._value())

    def _value(self) -> tuple[str, str]:
        assert self.state.block is not None
        return self.state.block.value(self.state.tab)

    # The verdict

    def action_verdict(self) -> None:
        self.minimize()
        self.set_focus(self._main_pane if self._verdict.has_focus else self._verdict)

    @on(VerdictStrip.Chosen)
    def _show_evidence(self, chosen: VerdictStrip.Chosen) -> None:
        if (evidence := chosen.sentence.evidence) == "prompt":
            self.state.show_conversation(True)
            self.set_focus(self._conversation)
            self.action_costliest()
        elif evidence in ("context", "files"):
            self.action_context(files=evidence == "files")
        else:
            self.action_open(evidence)

    @property
    def _offer(self) -> "Suggestion | None":
        """The change that the verdict names, unless it is on."""
        change = self._verdict.verdict and self._verdict.verdict.change
        offer = change.suggestion if change and change.is_offered else None
        return offer if offer and not offer.is_on(self.state.switchboard.saved_config) else None

    # Switches

    @work(group="flipping")
    async def action_flip(self) -> None:
        if self._verdict.has_focus:
            await flipping.take_offer(self, self.state, self._offer)
        elif not self._switches.has_focus:
            self._focus_pane(self._switches)
        elif self.state.switch.name in SWITCHES:
            await flipping.flip(self, self.state, self.state.switch.name)
        else:
            self._switches.enter_group()

    @work(group="flipping")
    async def action_save(self) -> None:
        await flipping.save(self, self.state)

    @work(group="flipping")
    async def action_all_off(self) -> None:
        await flipping.toggle_all(self, self.state)

    # Other screens, each of which is imported when it is first asked for

    def action_open(self, name: str) -> None:
        """Open `NameScreen(state)` of `screens/name.py`."""
        self._visit(
            resolve_name(f"cgtui.ui.screens.{name}:{name.title().replace('_', '')}Screen")(self.state)
        )

    def action_context(self, files: bool = False) -> None:
        from cgtui.ui.screens.context.screen import ContextScreen

        self._visit(ContextScreen(self.state, files=files))

    def _visit(self, screen: Page[int | Matches]) -> None:
        """Show a screen that may answer with a turn, or with places, and then go there."""
        view = self.state.view

        def returned(answer: int | Matches | None) -> None:
            if answer is None or view is not self.state.view:
                return
            if self._verdict.has_focus:
                self.set_focus(self._main_pane)
            if isinstance(answer, Matches):
                self._inspect()
                self.state.matches = None
                self.state.visit(answer)
            else:
                self.state.go_to(Place(answer))

        self.app.push_screen(screen, returned)

    @work(group="exporting")
    async def action_export(self) -> None:
        from cgtui.ui.screens.exporting import ask_and_export

        await ask_and_export(self.app, self.state)

    @work(group="resuming", exclusive=True)
    async def action_resume(self) -> None:
        from cgtui.ui.screens.resuming import ask_and_resume

        await ask_and_resume(self, self.state.view.session.id)

    def action_settings(self) -> None:
        from cgtui.ui.screens.settings import SettingsScreen

        name = self.state.switch.name
        section = name if self._switches.has_focus and name in SWITCHES else None
        self.app.push_screen(SettingsScreen(self.state.source.file, section))

    def action_sessions(self) -> None:
        from cgtui.ui.screens.home.screen import HomeScreen

        if home := next((each for each in self.app.screen_stack if isinstance(each, HomeScreen)), None):
            home.pop_until_active()
        else:
            self.app.push_screen(HomeScreen(InspectorScreen, self.shell.config))

    @work(group="asking")
    async def action_ask(self) -> None:
        from cgtui.ui.screens.asking import ProgramAsker
        from cgtui.ui.screens.calls import open_on_result

        block = self.state.block
        if block and (part := block.part) and part.block.result and part.call:
            asker, request = ProgramAsker.of(self.state), block.entry.turn.request
            await open_on_result(self.app, asker, request, part.block.result, part.call)
        else:
            self.notify("A program filters a tool result. Put the transcript's cursor on one.")

    def action_debug(self) -> None:
        from cgtui.ui.screens.asking import ProgramAsker
        from cgtui.ui.screens.calls import open_on_call
        from cgtui.ui.screens.filters import open_on_filter

        block = self.state.block
        if block and not block.calls and filter_in(block.history.trail):
            open_on_filter(self, ProgramAsker.of(self.state), block)
        elif calls := block and (block.calls or list(block.entry.turn.record.decision.calls)):
            open_on_call(self.app, ProgramAsker.of(self.state), calls[-1], calls)
        else:
            rejection, ask = map(self.shell.key_for, ("inspector.rejection", "inspector.ask"))
            self.notify(f"This turn has no program. {rejection} finds a rejected one; {ask} asks for one.")
