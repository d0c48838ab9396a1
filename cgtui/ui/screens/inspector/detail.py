"""The pane that reads one block: its gates, its text, its diff, its program, or the raw request."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from rich.text import Text
from textual.content import Content
from textual.style import Style

from cgtui.analysis.entries import Entry
from cgtui.components.services import ModelCall
from cgtui.engine.session import Source
from cgtui.ui.model.parts import Fate, Part, fate_of, pretty
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.inspector.gates import step_lines, trail_lines
from cgtui.ui.screens.inspector.texts import Found, diff_lines, raw_lines, text_lines
from cgtui.ui.screens.inspector.titles import key_for, pane_title
from cgtui.ui.screens.inspector.transcript import TOOLS
from cgtui.ui.text import plain, rule
from cgtui.ui.widgets.lines import Layout, TextView


class Tab(StrEnum):
    GATES = "Gates"
    TEXT = "Text"
    DIFF = "Diff"
    PROGRAM = "Program"
    RAW = "Raw"


_RAW_IS = {
    Source.RECORDED: "as forwarded",
    Source.TRANSCRIPT: "rebuilt from the transcript",
    Source.WIRE: "as captured",
}


class Subject(NamedTuple):
    """What the cursor is on."""

    view: SessionView
    entry: Entry
    part: Part | None
    key: str  # of the block or the fold

    @property
    def fate(self) -> Fate:
        return fate_of(self.part, self.entry.turn, self.view.forms) if self.part else Fate("", None)

    @property
    def calls(self) -> list[ModelCall]:
        """Those made for the block, in this turn or in the one that decided it."""
        if self.part is None:
            return []
        decided_in = self.fate.decided_in
        positions = sorted({self.entry.position, self.entry.position if decided_in is None else decided_in})
        made = (call for at in positions for call in self.view.entries[at].turn.record.decision.calls)
        return [call for call in made if call.candidate == self.part.key]

    def value(self, tab: Tab) -> tuple[str, str]:
        """The whole of what a tab is about, and the suffix for a file of it."""
        if tab is Tab.RAW or self.part is None:
            return pretty(self.view.forms.forwarded(self.entry.turn).as_json()), ".json"
        if tab is Tab.PROGRAM and self.calls:
            return self.calls[-1].program, ".star"
        text = self.fate.original if tab is Tab.DIFF else self.fate.sent
        suffix = {"": "txt", "markdown": "md", "bash": "sh"}.get(
            language := self.part.language(text), language
        )
        return text, f".{suffix if suffix.isalnum() else 'txt'}"


class Detail(TextView):
    tab = Tab.GATES

    def show_subject(self, subject: Subject, found: Found, *, stay: bool = False) -> None:
        self.border_title = pane_title(self, "detail", "") + Content("  ").join(map(self._tab_label, Tab))
        self.border_subtitle = _RAW_IS[subject.view.session.source] if self.tab is Tab.RAW else ""
        self.show(lambda width: self._lines(subject, width, found), found=found, stay=stay)

    def _tab_label(self, tab: Tab) -> Content:
        style = "$primary bold underline" if tab is self.tab else "$foreground 60% not bold"
        return Content.styled(tab, style).stylize(Style.from_meta({"tab": tab.value}))

    def show_instead(self, title: str, layout: Layout, *, stay: bool = False) -> None:
        self.border_title, self.border_subtitle = pane_title(self, "detail", title), ""
        self.show(layout, stay=stay)

    def _lines(self, subject: Subject, width: int, found: Found) -> Iterator[Text]:
        whole = self.is_maximized or found is not None
        turn, fate, part = subject.entry.turn, subject.fate, subject.part
        if self.tab is Tab.RAW:
            yield from _raw(subject)
        elif self.tab is Tab.PROGRAM:
            yield from self._programs(subject, width)
        elif part is None:
            yield plain(
                f"Frozen: sent before, and sent again as it was. {key_for(self, 'list.choose')} unfolds it.",
                "muted",
            )
            if split := turn.record.decision.split:
                yield from step_lines(split, width)
        elif self.tab is Tab.DIFF and fate.form is not None:
            yield from diff_lines(fate.original, fate.form, width, found, whole=whole)
        else:
            if self.tab is Tab.DIFF:
                yield rule(plain("unchanged", "muted"), width)
            elif self.tab is Tab.GATES and part.block.result:
                yield from trail_lines(fate, subject.entry, key_for(self, "reading.deciding_turn"), width)
                if fate.form is not None:
                    yield rule(plain("before and after", "muted"), width)
                    yield from diff_lines(fate.original, fate.form, width, found, whole=whole)
                    return
                yield rule(plain("left alone", "muted"), width)
            yield from text_lines(fate.sent, part.language(fate.sent), width, found)

    def _programs(self, subject: Subject, width: int) -> Iterator[Text]:
        from cgtui.ui.screens.calls_view import call_lines

        calls = subject.calls
        if not calls:
            yield plain("No model wrote a program for this block.", "muted")
            yield plain(f"On any tool result, {key_for(self, 'opening.ask')} asks for one.", "muted")
        for call in reversed(calls):
            yield from call_lines(call, width)
            yield Text()


def _raw(subject: Subject) -> Iterator[Text]:
    """From the cursor's message on. All before it is folded."""
    turn, part = subject.entry.turn, subject.part
    sections = (turn.request.tools, turn.request.system)
    head = subject.key == TOOLS or (part is not None and part.message in sections)
    start = min(part.before.depth, turn.request.history.depth - 1) if part else 0
    return raw_lines(subject.view.forms.forwarded(turn), max(start, 0), head=head)
