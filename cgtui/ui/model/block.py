"""The block under the cursor, and the tabs that show it."""

from enum import StrEnum
from typing import NamedTuple

from cgtui.ledger.ledger import Entry
from cgtui.model.services import ModelCall
from cgtui.model.wire.jsontext import pretty
from cgtui.ui.model.parts import Part, ResultHistory, history_of
from cgtui.ui.model.view import SessionView


class Tab(StrEnum):
    """The ways in which the detail pane shows a block."""

    GATES = "Gates"
    TEXT = "Text"
    DIFF = "Diff"
    PROGRAM = "Program"
    RAW = "Raw"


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
