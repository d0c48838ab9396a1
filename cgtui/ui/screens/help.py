"""The keys that work here, then every figure and gate in a sentence."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult

from cgtui.ui.actions import Offered, key_name
from cgtui.ui.glossary import FIGURES, MARKS, gate_meanings
from cgtui.ui.screens.page import Page
from cgtui.ui.text import plain, rule
from cgtui.ui.widgets.lines import TextView, wrap


class Help(Page[None]):
    def __init__(self, actions: list[Offered]) -> None:
        super().__init__()
        self._actions = actions

    def compose_body(self) -> ComposeResult:
        yield TextView(classes="pane")

    def on_mount(self) -> None:
        self.set_heading("Help")
        self.query_one(TextView).show(self._lines)

    def _lines(self, width: int) -> Iterator[Text]:
        keys = ((" ".join(map(key_name, keys)), action.help) for action, keys, _ in self._actions)
        sections = {"Keys": dict(keys), "Figures": FIGURES, "Marks": MARKS, "Gates": gate_meanings()}
        for title, entries in sections.items():
            yield rule(plain(title, "heading"), width)
            widest = min(max(map(len, entries), default=0), 28)
            for term, meaning in entries.items():
                yield from wrap(plain(meaning), width, plain(f"   {term:<{widest}}  ", "accent"))
            yield Text()
