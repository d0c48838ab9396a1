"""The keys that work here, then every figure and gate in a sentence."""

from collections.abc import Iterable, Iterator

from rich.text import Text
from textual.app import ComposeResult

from cgtui.ui.actions import Offered, key_name
from cgtui.ui.screens.page import Page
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
        yield from _section("Keys", keys, width)


def _section(title: str, entries: Iterable[tuple[str, str]], width: int) -> Iterator[Text]:
    yield Text(f" {title}", "bold")
    for term, meaning in entries:
        yield from wrap(Text(meaning), width, Text(f"   {term:<14} ", "accent"))
    yield Text()
