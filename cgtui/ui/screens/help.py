"""The help screen: the keys that work here, then every figure and gate in a sentence."""

from collections.abc import Iterator

from rich.text import Text
from textual import work
from textual.app import ComposeResult

from cgtui.model.text import plain, rule
from cgtui.report.gates import gate_meanings
from cgtui.report.wrapping import wrap
from cgtui.ui.actions import BoundAction, bindings, key_name
from cgtui.ui.glossary import FIGURES, MARKS
from cgtui.ui.screens.dialogs import InputDialog
from cgtui.ui.screens.page import Hints, Page
from cgtui.ui.widgets.lines import TextView

_SHARED = ("In any list or text", "Anywhere")  # the sections that come after a screen's own
_WIDEST_TERM = 28


class HelpScreen(Page[None]):
    """The help for the screen beneath it."""

    BINDINGS = bindings("help")

    def __init__(self, actions: list[BoundAction]) -> None:
        super().__init__()
        keys: dict[str, dict[str, str]] = {}
        for action, bound, _ in actions:
            keys.setdefault(action.section, {})[" ".join(map(key_name, bound))] = action.help
        keys |= {title: keys.pop(title) for title in _SHARED if title in keys}
        self._sections = keys | {"Figures": FIGURES, "Marks": MARKS, "Gates": gate_meanings()}
        self._wanted = ""

    def compose_body(self) -> ComposeResult:
        yield TextView(classes="pane")

    def on_mount(self) -> None:
        self._show()

    def leading_hints(self) -> Hints:
        return {"lines.down": "scroll", "lines.next_page": "page"}

    @work(group="help")
    async def action_search(self) -> None:
        asked = await self.app.push_screen_wait(InputDialog("Search the help", "A key, a figure or a gate."))
        self._wanted = (asked or "").strip().lower()
        self._show()

    def _show(self) -> None:
        self.set_heading("Help", f"/{self._wanted}" if self._wanted else "keys, figures, marks and gates")
        self.query_one(TextView).show(lambda width: list(self._lines(width)) or [plain("No entry holds it.")])

    def _lines(self, width: int) -> Iterator[Text]:
        for title, entries in self._sections.items():
            shown = [entry for entry in entries.items() if self._wanted in " ".join(entry).lower()]
            if not shown:
                continue
            yield rule(plain(title, "heading"), width)
            widest = min(max(12, *(len(term) for term, _ in shown)), _WIDEST_TERM)
            for term, meaning in shown:
                yield from wrap(plain(meaning), width, plain(f"   {term:<{widest}}  ", "accent"))
            yield Text()
