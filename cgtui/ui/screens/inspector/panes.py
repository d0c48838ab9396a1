"""The inspector's panes, and drawing the session into them. Its actions build on this."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from cgtui.config.settings import Config
from cgtui.errors import UserError
from cgtui.money.rates import Money
from cgtui.proxy.client import ControlClient
from cgtui.replay.outlook import Outlook
from cgtui.ui.model.feeds import Feed
from cgtui.ui.model.finding import Found, Place
from cgtui.ui.model.live import LiveFeed
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.inspector import header, summary
from cgtui.ui.screens.inspector.account import account_lines
from cgtui.ui.screens.inspector.components import ComponentList, Switches, lacking_a_sweep
from cgtui.ui.screens.inspector.detail import Detail, Subject
from cgtui.ui.screens.inspector.titles import pane_title
from cgtui.ui.screens.inspector.transcript import Transcript
from cgtui.ui.screens.inspector.turns import TurnList
from cgtui.ui.screens.page import Page, Pane
from cgtui.ui.text import lines, net, plain, rule
from cgtui.ui.widgets.lines import Readout
from cgtui.ui.wrapping import wrap
from cgtui.wire.message import TTL_SECONDS

if TYPE_CHECKING:
    from cgtui.ui.screens.calls_ask import Asker

_STREAM_ROWS = 3


class Difference(NamedTuple):
    """What a flip would have changed, had it been made before the first turn."""

    flip: str
    by_turn: Sequence[Money] = ()  # empty while the replay runs


class Panes(Page[None]):
    def __init__(self, feed: Feed, config: Config) -> None:
        super().__init__()
        self.feed = feed
        self.config = self._started_with = config
        self.live = feed if isinstance(feed, LiveFeed) else None
        self.view = SessionView(config)
        self.views: dict[str, SessionView] = {}
        self.found: Found | None = None
        self.difference: Difference | None = None
        self.outlook: Outlook | None = None
        self.shows_account = False  # the detail pane is about a component, and not a block
        self.turns = TurnList(lambda position: self.go_to(Place(position)))
        self.components = ComponentList(id="components", classes="pane")
        self.transcript = Transcript(id="blocks")
        self.detail = Detail(id="detail", classes="pane")
        self._turn = Pane(id="turn")
        self._summary, self._stream = Readout(), Readout(id="stream")
        self._costs = self._trend = Text()

    def compose_body(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="left"):
                yield self.turns
                yield self.components
            with Vertical(id="right"):
                with self._turn:
                    yield self._summary
                    yield self.transcript
                    yield self._stream
                yield self.detail

    @property
    def subject(self) -> Subject | None:
        entry = self.view.entry
        return Subject(self.view, entry, self.transcript.part, self.transcript.key) if entry else None

    @property
    def now(self) -> float:
        return self.live.now if self.live else time.time()

    @property
    def asker(self) -> "Asker":
        from cgtui.ui.screens.calls_ask import Asker

        return Asker(self.shell.home, self.own_config, self.control, self.view.session.id)

    @property
    def control(self) -> ControlClient | None:
        return self.live.control if self.live else None

    @property
    def own_config(self) -> Config:
        """What the user has really turned on. On a file, `config` holds its pipeline and what-if flips."""
        return self.config if self.live else self.saved_config()

    def saved_config(self) -> Config:
        try:
            return self.shell.read_config()
        except UserError:
            return self._started_with  # the header or the settings screen says what is wrong

    def stop_following(self) -> None:
        if self.view.following:
            self.view.following = False
            self.draw_header()
            self.draw_stream()
            self.refresh_bindings()

    def go_to(self, place: Place) -> None:
        followed = self.view.following
        self.view.select(place.position)
        self.draw_turns()
        self.draw_turn(place.key)
        self.draw_header()
        if followed != self.view.following:
            self.draw_stream()
            self.refresh_bindings()

    def draw_session(self) -> None:
        """Everything, keeping the reader's place if the selected turn is still the same."""
        self._costs, self._trend = header.money(self.view, self.size.width), header.trend(self.view)
        self.draw_header()
        self.draw_components()
        self.draw_turns()
        self.draw_turn(stay=not self.view.following)
        self.draw_stream()
        self.refresh_bindings()

    def draw_turns(self) -> None:
        self.turns.show_view(self.view, self.difference.by_turn if self.difference else ())

    def draw_components(self) -> None:
        switches = Switches(self.config.enabled, obstacles=lacking_a_sweep(self.config))
        if self.live and (status := self.live.status).port:
            obstacles = {**switches.obstacles, **status.obstacles}
            switches = Switches(status.enabled, status.off, frozenset(status.unsaved), obstacles)
        self.components.show_accounts(self.view.ledger.totals, switches, self.view.deciding_gates)

    def draw_turn(self, key: str = "", *, stay: bool = False) -> None:
        view, entry = self.view, self.view.entry
        if entry:
            title = summary.title(view, entry, (self._turn.size.width or self.size.width) - 8)
            self._turn.border_title = pane_title(self, "transcript", title)
            self._turn.border_subtitle = summary.timing(entry)
        self._summary.show(
            lambda width: summary.summary_lines(view, entry, width) if entry else self._welcome(width)
        )
        self.transcript.show_turn(view, key)
        self.draw_detail(stay=stay)

    def draw_detail(self, *, stay: bool = False) -> None:
        self.detail.set_class(self.shows_account, "-account")
        self.detail.display = (
            self.shows_account or bool(self.view.entries) or bool(self.feed.busy and not self.live)
        )
        if self.shows_account:
            row = self.components.row
            account, obstacle = self.components.account(row.name), self.components.obstacle(row.name)
            self.detail.show_instead(
                row.name, lambda width: account_lines(row, account, obstacle, width), stay=stay
            )
        elif subject := self.subject:
            self.detail.show_subject(subject, self.found.pattern if self.found else None, stay=stay)
        else:
            self.detail.show_instead("", lambda width: ())
        self.key_hints.redraw()

    def draw_header(self) -> None:
        ids = list(self.views)
        which = f"session {ids.index(self.view.session.id) + 1}/{len(ids)}" if len(ids) > 1 else ""
        who, notes = header.identity(self.feed, self.view, which), list(self._notes())
        alarms = list(header.alarms(self.feed))
        self.heading.show(
            lambda width: [
                *header.header_lines(who, self._costs, notes, self._trend, width),
                *(row for alarm in alarms for row in wrap(alarm, width)),
            ]
        )

    def _notes(self) -> Iterator[Text]:
        if found := self.found:
            yield plain(f"{found.title}: {found.at + 1} of {len(found.places)}", "warn")
        if difference := self.difference:
            total = net(sum(difference.by_turn)) if difference.by_turn else plain("replaying…", "muted")
            yield plain(f"{difference.flip} from the start: ", "whatif") + total
        if self.live:
            yield header.behind(self.view, self.shell.key_for("moving.follow"))
        prospects = []
        if self.outlook and (self.live or self.view.is_current(self.now, TTL_SECONDS["1h"])):
            prospects = header.prospects(self.outlook, self.now)
        yield from (*prospects[:1], *header.limits(self.view), *prospects[1:])
        yield from header.remarks(self.feed, self.view)

    def draw_stream(self) -> None:
        arriving = self.live.arriving.values() if self.live and self.view.following else ()
        replies = [each.text for each in arriving if each.session == self.view.session.id or not self.views]

        def tail(width: int) -> list[Text]:
            rows = [row for line in lines(replies[-1][-width * _STREAM_ROWS :]) for row in wrap(line, width)]
            title = (
                "the next reply is arriving" if len(replies) == 1 else f"{len(replies)} replies are arriving"
            )
            return [rule(plain(title, "good"), width), *rows[-_STREAM_ROWS:]]

        self._stream.show(tail if replies else lambda width: ())

    def _welcome(self, width: int) -> Iterator[Text]:
        if self.feed.busy or not self.live:
            yield plain(f"{self.feed.busy}…" if self.feed.busy else "This session has no turns.", "muted")
            return
        for line in (
            Text(),
            plain("Waiting for a first turn. In another terminal, run"),
            Text(),
            plain("    cgtui claude", "heading"),
            Text(),
            plain("or point any client at", "muted"),
            plain(f"ANTHROPIC_BASE_URL=http://127.0.0.1:{self.live.status.port}"),
            Text(),
            Text.assemble((self.shell.key_for("opening.sessions"), "heading"), " opens a past session."),
            Text.assemble(("cgtui demo", "heading"), " plays one, with no key."),
        ):
            yield from wrap(line, width)
