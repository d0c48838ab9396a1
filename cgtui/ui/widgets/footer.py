"""The keys that matter now, on one line."""

from collections.abc import Callable, Iterator, Mapping

from rich.text import Text

from cgtui.ui.actions import Offered, key_name, offered
from cgtui.ui.text import side_by_side, spread
from cgtui.ui.widgets.lines import Readout

# Actions to name before the others, by id, each with its label.
Leading = Mapping[str, str]
_OPPOSITES = {"lines.down": "lines.up", "finding.next": "finding.previous"}


class KeyHints(Readout):
    DEFAULT_CSS = "KeyHints { dock: bottom; padding: 0 1; }"

    def __init__(self, leading: Callable[[], Leading] = dict) -> None:
        super().__init__()
        self._leading = leading
        self._offers: dict[str, Offered] = {}

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self._look_up())
        self._look_up()

    def _look_up(self) -> None:
        self._offers = {offer.action.id: offer for offer in offered(self.screen)}
        self.show(self._line)

    def _line(self, width: int) -> list[Text]:
        """As many whole hints as fit. Those for getting help and getting out always do."""
        way_out = {"page.back": "back"} if "page.back" in self._offers else {"app.quit": "quit"}
        last = way_out | {"app.help": "help"}
        labels = dict(self._leading())
        for id, offer in self._offers.items():
            if offer.action.footer and id not in last:
                labels.setdefault(id, offer.action.footer)
        right = Text("  ").join(self._hints(last))
        return [spread(side_by_side(self._hints(labels), width - right.cell_len - 2), right, width)]

    def _hints(self, labels: Leading) -> Iterator[Text]:
        for id, label in labels.items():
            if offer := self._offers.get(id):
                pair = filter(None, (offer, self._offers.get(_OPPOSITES.get(id, ""))))
                keys = "/".join(key_name(each.keys[0]) for each in pair)
                key_style, label_style = ("heading", "muted") if offer.enabled else ("faint", "faint")
                yield Text.assemble((keys, key_style), " ", (label, label_style))
