"""Every model call of a session, grouped by what came of it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from cgtui.components.services import ModelCall
from cgtui.engine.session import Session
from cgtui.errors import UserError
from cgtui.store.charges import Charges
from cgtui.store.library import Library
from cgtui.ui.actions import bindings
from cgtui.ui.outside import open_file
from cgtui.ui.screens.calls_ask import Asker
from cgtui.ui.screens.calls_bench import open_on_call
from cgtui.ui.screens.calls_view import call_lines, meaning_of, reason_of, verdict
from cgtui.ui.screens.page import Page
from cgtui.ui.text import counted, dollars, one_line, plain, spread, tokens
from cgtui.ui.widgets.lines import LineList, TextView


class Made(NamedTuple):
    call: ModelCall
    turn: int | None  # an index into the session's turns; None if the user asked for it


class Group(NamedTuple):
    reason: str
    members: list[Made]

    @property
    def cost(self) -> int:
        return sum(made.call.cost for made in self.members)


def grouped(calls: list[Made]) -> list[Group]:
    """Failures first, since they are what needs attention, and the costliest of them on top."""
    by_reason = defaultdict(list)
    for made in calls:
        by_reason[reason_of(made.call)].append(made)
    groups = [Group(reason, members) for reason, members in by_reason.items()]
    return sorted(groups, key=lambda group: (not group.members[0].call.reason, -group.cost))


class CallsScreen(Page[int]):
    """Dismisses with the turn of the chosen call."""

    BINDINGS = bindings("calls")
    CSS_PATH = "calls.tcss"

    def __init__(self, session: Session, asker: Asker) -> None:
        super().__init__()
        self._session, self._asker = session, asker
        self._rows: list[Group | Made] = []
        self._list, self._detail = LineList(id="calls", classes="pane"), TextView(id="call", classes="pane")

    def compose_body(self) -> ComposeResult:
        self._list.border_title = "By outcome"
        yield Container(self._list, self._detail, id="body")

    def on_screen_resume(self) -> None:
        turns = enumerate(self._session.turns)
        calls = [Made(call, index) for index, turn in turns for call in turn.record.decision.calls]
        charges, today = Charges(self._asker.home, self._asker.session), None
        try:
            calls += [Made(call, None) for call in charges.asked()]
            today = charges.totals().today
        except UserError as error:
            self.notify(str(error), severity="warning")
        self.set_heading("Model calls", counted(len(calls), "call"), self._figures(calls, today))
        self._rows = []
        for group in grouped(calls):
            self._rows += [group, *group.members]
        self._list.show(len(self._rows), self._draw, empty="No call yet.")
        self._list.place(self._list.cursor or 1)
        self.on_line_list_moved()

    def _figures(self, calls: list[Made], today: int | None) -> Text:
        figures = Text.assemble(("cost ", "muted"), dollars(sum(made.call.cost for made in calls)))
        if unwise := sum(made.call.cost for made in calls if made.call.against_advice):
            figures.append(f"  against advice {dollars(unwise)}", "warn")
        if today is not None:
            cap = self._asker.config.extract_llm.daily_cap
            figures.append("  today ", "muted").append(f"{dollars(today)} of {dollars(cap)}")
        return figures

    def _draw(self, index: int, width: int) -> Text:
        row = self._rows[index]
        if isinstance(row, Group):
            title = Text.assemble(verdict(row.reason), (f" ×{len(row.members)}", "muted"))
            return spread(title, plain(dollars(row.cost), "bold"), width)
        call, where = row.call, "asked" if row.turn is None else f"turn {row.turn + 1}"
        label = plain(f"  {where} {'retry ' if call.retry else ''}", "muted")
        saved = plain(f"−{tokens(call.saved_tokens)} tok  " if call.saved_tokens else "", "good")
        cost = plain(dollars(call.cost), "warn" if call.against_advice else "muted")
        return spread(label + one_line(call.specimen.subject), saved + cost, width)

    @property
    def _chosen(self) -> Made | None:
        row = self._rows[self._list.cursor] if self._rows else None
        return row.members[0] if isinstance(row, Group) else row

    def on_line_list_moved(self) -> None:
        row = self._rows[self._list.cursor] if self._rows else None
        self._detail.border_title = one_line(row.call.specimen.subject) if isinstance(row, Made) else ""
        if isinstance(row, Made):
            self._detail.show(lambda width: call_lines(row.call, width))
        else:
            self._detail.show(lambda width: _summary(row) if row else self._introduction())

    def _introduction(self) -> Iterator[Text]:
        yield plain("A cheap model can write a Starlark program that filters one large result.")
        yield Text()
        yield plain("In the inspector, press x on any result to ask for one, or turn on extract_llm.")

    def on_line_list_chosen(self) -> None:
        if (made := self._chosen) and made.turn is not None:
            self.dismiss(made.turn)
        else:
            self.action_debug()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return True if action != "debug" or self._rows else None

    def action_debug(self) -> None:
        if made := self._chosen:
            calls = [row.call for row in self._rows if isinstance(row, Made)]
            open_on_call(self.app, self._asker, made.call, calls)

    def action_edit_prompt(self) -> None:
        try:
            open_file(self.app, "EDITOR", Library(self._asker.home).editable_prompt())
        except UserError as error:
            self.notify(str(error), severity="error")


def _summary(group: Group) -> Iterator[Text]:
    yield verdict(group.reason)
    yield plain(meaning_of(group.reason))
    saved = sum(made.call.saved_tokens for made in group.members)
    calls = counted(len(group.members), "call")
    yield plain(f"{calls} cost {dollars(group.cost)} and saved {counted(saved, 'token')}.", "muted")
    yield Text()
    for detail in dict.fromkeys(made.call.detail for made in group.members if made.call.detail):
        yield Text.assemble(("· ", "muted"), one_line(detail))
