"""The model calls screen: a session's calls by outcome, each in full, and the ways to the workbench."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.app import App, ComposeResult
from textual.containers import Container

from cgtui.engine.components.extract_llm.component import TokenValue
from cgtui.engine.components.extract_llm.gates import BY_NAME
from cgtui.engine.components.extract_llm.prompt import (
    ProgramTask,
    built_in_instructions,
    conversation,
    input_in,
)
from cgtui.errors import UserError
from cgtui.model.services import ModelCall
from cgtui.model.text import (
    counted,
    dollars,
    duration,
    fit,
    lines,
    model_name,
    net,
    one_line,
    plain,
    rule,
    safe,
    spread,
    tokens,
)
from cgtui.model.wire.message import ToolCall, ToolResult
from cgtui.model.wire.request import Request
from cgtui.programs.sandbox.explain import explain
from cgtui.report.wrapping import wrap
from cgtui.store.charges import Charges
from cgtui.store.filters import FilterLibrary
from cgtui.ui.actions import bindings
from cgtui.ui.highlight import highlighted
from cgtui.ui.model.state import InspectorState
from cgtui.ui.model.workbench import WorkbenchState
from cgtui.ui.outside import open_file
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.page import Page
from cgtui.ui.screens.workbench.screen import Workbench
from cgtui.ui.widgets.lines import LineList, TextView

ACCEPTED, REPAIRED = "accepted", "accepted_after_repair"
_MEANINGS = {
    ACCEPTED: "The program ran as written, and its output passed every check.",
    REPAIRED: "The program was Python, which was mended at no cost. Its output passed every check.",
}


class SessionCall(NamedTuple):
    """A model call, and the turn that made it."""

    call: ModelCall
    turn: int | None  # an index into the session's turns; None if the user asked for it


class CallGroup(NamedTuple):
    """The model calls that had one outcome."""

    reason: str
    members: list[SessionCall]

    @property
    def cost(self) -> int:
        return sum(made.call.cost for made in self.members)


def grouped(calls: list[SessionCall]) -> list[CallGroup]:
    """The calls by outcome. Failures need attention, so the costliest of them come first."""
    by_reason = defaultdict(list)
    for made in calls:
        by_reason[reason_of(made.call)].append(made)
    groups = [CallGroup(reason, members) for reason, members in by_reason.items()]
    return sorted(groups, key=lambda group: (not group.members[0].call.reason, -group.cost))


class CallsScreen(Page[int]):
    """The model calls of a session. It is dismissed with the turn of the chosen call."""

    BINDINGS = bindings("calls")
    CSS = """
    CallsScreen {
        #body { layout: horizontal; }
        #calls { width: 2fr; max-width: 64; }
        #call { width: 3fr; padding-left: 1; }
        &.-narrow {
            #body { layout: vertical; }
            #calls { width: 1fr; max-width: 100%; height: 1fr; }
            #call { width: 1fr; height: 2fr; }
        }
    }
    """

    def __init__(self, state: InspectorState) -> None:
        super().__init__()
        self._session, self._asker = state.view.session, ProgramAsker.of(state)
        self._rows: list[CallGroup | SessionCall] = []
        self._list, self._detail = LineList(id="calls", classes="pane"), TextView(id="call", classes="pane")

    def compose_body(self) -> ComposeResult:
        self._list.border_title = "By outcome"
        yield Container(self._list, self._detail, id="body")

    def on_screen_resume(self) -> None:
        turns = enumerate(self._session.turns)
        calls = [SessionCall(call, index) for index, turn in turns for call in turn.record.decision.calls]
        charges, today = Charges(self._asker.home, self._asker.session), None
        try:
            calls += [SessionCall(call, None) for call in charges.asked()]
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

    def _figures(self, calls: list[SessionCall], today: int | None) -> Text:
        figures = Text.assemble(("cost ", "muted"), dollars(sum(made.call.cost for made in calls)))
        if unwise := sum(made.call.cost for made in calls if made.call.against_advice):
            figures.append(f"  against advice {dollars(unwise)}", "warn")
        if today is not None:
            cap = self._asker.config.extract_llm.daily_cap
            figures.append("  today ", "muted").append(f"{dollars(today)} of {dollars(cap)}")
        return figures

    def _draw(self, index: int, width: int) -> Text:
        row = self._rows[index]
        if isinstance(row, CallGroup):
            title = Text.assemble(verdict(row.reason), (f" ×{len(row.members)}", "muted"))
            return spread(title, plain(dollars(row.cost), "bold"), width)
        call, where = row.call, "asked" if row.turn is None else f"turn {row.turn + 1}"
        label = plain(f"  {where} {'retry ' if call.retry else ''}", "muted")
        saved = plain(f"−{tokens(call.saved_tokens)} tok  " if call.saved_tokens else "", "good")
        cost = plain(dollars(call.cost), "warn" if call.against_advice else "muted")
        return spread(label + one_line(call.program_input.subject), saved + cost, width)

    @property
    def _chosen(self) -> SessionCall | None:
        row = self._rows[self._list.cursor] if self._rows else None
        return row.members[0] if isinstance(row, CallGroup) else row

    def on_line_list_moved(self) -> None:
        row = self._rows[self._list.cursor] if self._rows else None
        self._detail.border_title = (
            one_line(row.call.program_input.subject) if isinstance(row, SessionCall) else ""
        )
        if isinstance(row, SessionCall):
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
            calls = [row.call for row in self._rows if isinstance(row, SessionCall)]
            open_on_call(self.app, self._asker, made.call, calls)

    def action_edit_prompt(self) -> None:
        try:
            open_file(
                self.app, "EDITOR", FilterLibrary(self._asker.home).editable_prompt(built_in_instructions())
            )
        except UserError as error:
            self.notify(str(error), severity="error")


def _summary(group: CallGroup) -> Iterator[Text]:
    yield verdict(group.reason)
    yield plain(meaning_of(group.reason))
    saved = sum(made.call.saved_tokens for made in group.members)
    calls = counted(len(group.members), "call")
    yield plain(f"{calls} cost {dollars(group.cost)} and saved {counted(saved, 'token')}.", "muted")
    yield Text()
    for detail in dict.fromkeys(made.call.detail for made in group.members if made.call.detail):
        yield Text.assemble(("· ", "muted"), one_line(detail))


async def open_on_result(
    app: App[Any], asker: ProgramAsker, request: Request, result: ToolResult, call: ToolCall
) -> None:
    """Ask for a program for a result of `request`. With no call, the workbench has a starter program."""
    settings, rates = asker.config.extract_llm, asker.config.price_book().rates(request.model)
    task = ProgramTask(
        program_input=input_in(request, call, result.text),
        context=conversation(request, settings.messages_shown),
        aggressiveness=settings.aggressiveness,
        candidate=result.key,
    )
    worth = TokenValue.of(request, rates).token_worth if rates else 0
    made = await asker.ask(app, task, token_worth=worth)
    app.push_screen(Workbench(WorkbenchState(task, [made] if made else [], token_worth=worth), asker))


def open_on_call(
    app: App[Any], asker: ProgramAsker, call: ModelCall, among: Sequence[ModelCall] = ()
) -> None:
    """Open the workbench on a call, with those of `among` that were made for the same result."""
    others = [other for other in among if other.candidate == call.candidate and other is not call]
    state = WorkbenchState(ProgramTask.of(call), [*others, call], token_worth=call.token_worth)
    app.push_screen(Workbench(state, asker))


def reason_of(call: ModelCall) -> str:
    return call.reason or (REPAIRED if call.run and call.run.repairs else ACCEPTED)


def meaning_of(reason: str) -> str:
    return BY_NAME[reason].meaning if reason in BY_NAME else _MEANINGS.get(reason, "")


def verdict(reason: str) -> Text:
    return plain(f"✓ {reason}", "good") if reason in _MEANINGS else plain(f"✗ {reason}", "bad")


def call_lines(call: ModelCall, width: int) -> Iterator[Text]:
    yield Text.assemble(verdict(reason_of(call)), plain("  on the retry" if call.retry else "", "muted"))
    yield from lines(call.detail or (call.run.summary if call.run else "") or meaning_of(reason_of(call)))
    for label, value in _facts(call):
        yield from wrap(value, width, plain(f"{label:7}", "muted"))
    if call.program:
        yield rule(one_line("Program", "heading"), width)
        yield from _program(call, width)
    if call.run and call.run.repairs:
        yield rule(one_line("Mended at no cost", "heading"), width)
        for repair in call.run.repairs:
            yield one_line(f"line {repair.line}: {repair.name}", "muted")
            yield from wrap(one_line(repair.before), width, plain("  − ", "dropped"))
            yield from wrap(one_line(repair.after), width, plain("  + ", "good"))
    if call.completion.text:
        yield rule(one_line("Reply", "heading"), width)
        yield from lines(call.completion.text)
    yield rule(
        one_line(f"Prompt {call.prompt_version}, {call.aggressiveness} aggressiveness", "heading"), width
    )
    for part in filter(None, (call.prompt.instructions, call.prompt.context, call.prompt.task)):
        yield from lines(part + "\n", "" if part is call.prompt.task else "muted")


def _facts(call: ModelCall) -> Iterator[tuple[str, Text]]:
    cost = f"{dollars(call.cost)} · {duration(call.completion.seconds)} · {model_name(call.model)}"
    if usage := call.completion.usage:
        cached = f" ({usage.cache_read:,} from cache)" if usage.cache_read else ""
        cost += f" · {usage.prompt:,} in{cached}, {usage.output:,} out"
        cost += " (estimated)" if usage.incomplete else ""
    yield "cost", plain(cost)
    saved = plain(counted(call.saved_tokens, "token") if call.saved_tokens else "nothing")
    if call.token_worth or not call.saved_tokens:
        outcome = net(call.saved_tokens * call.token_worth - call.cost)
        saved = Text.assemble(saved, " · expected net " if call.saved_tokens else " · net ", outcome)
    yield "saved", saved
    if call.against_advice:
        yield "gate", plain(f"made against its advice: {call.advice}", "warn")
    elif call.advice:
        yield "gate", plain(call.advice, "muted")


def _program(call: ModelCall, width: int) -> Iterator[Text]:
    run, source = call.run, call.program.split("\n")
    for number, line in enumerate(highlighted(call.program, "python"), 1):
        if not (run and run.fault and run.line == number):
            yield from wrap(line, width, plain(f" {number:3} ", "faint"))
            continue
        for row in wrap(line, width, plain(f"▶{number:3} ", "bad")):
            flagged = fit(row, width)
            flagged.stylize("flagged")
            yield flagged
        indent = 5 + cell_len(safe(source[number - 1][: (run.column or 1) - 1]))
        yield plain(" " * indent + "^" if indent < width else "", "bad")
    if run and run.fault:
        explanation = explain(run)
        yield from lines(explanation.plain, "warn")
        if explanation.starlark_way:
            yield from lines(explanation.starlark_way, "good")
