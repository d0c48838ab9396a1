"""The keys that matter now, on one line."""

from rich.text import Text

from cgtui.ui.actions import key_name, offered
from cgtui.ui.text import spread
from cgtui.ui.widgets.lines import Readout


class KeyHints(Readout):
    DEFAULT_CSS = "KeyHints { dock: bottom; padding: 0 1; }"

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self.show(self._hints))
        self.show(self._hints)

    def _hints(self, width: int) -> list[Text]:
        """As many whole hints as fit. Those for getting help and getting out always do."""
        left, right = Text(), Text()
        shown = [offer for offer in offered(self.screen) if offer.action.footer]
        for action, keys, enabled in shown:
            key, label = ("heading", "muted") if enabled else ("faint", "faint")
            hint = Text.assemble((key_name(keys[0]), key), " ", (action.footer, label))
            if action.scope in ("app", "page"):
                right = Text.assemble(hint, "  ", right) if right else hint
            elif left.cell_len + hint.cell_len + right.cell_len + 2 <= width:
                left = Text.assemble(left, hint, "  ")
        left.rstrip()
        return [spread(left, right, width)]
