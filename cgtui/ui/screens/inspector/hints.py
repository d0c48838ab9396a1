"""The footer's first hints: what the search, the block and the focused pane call for."""

from cgtui.ui.screens.inspector.panes import Panes
from cgtui.ui.widgets.footer import Leading

_WHEN_OFFERED = {"finding.next": "next", "flipping.save": "save flips", "moving.next_session": "session"}
_PANE = {"moving.next_pane": "pane"}
_TURNS = {"lines.down": "move", **_PANE, "flipping.flip": "flip"}
_TURNS |= {"finding.search": "search", "finding.filter": "filter", "finding.miss": "miss"}
_TRANSCRIPT = {"list.choose": "fold", "reading.next_tab": "tab", **_PANE}
_DETAIL = {"reading.next_tab": "tab", "page.zoom": "zoom", "reading.copy": "copy", "reading.pager": "pager"}
_COMPONENTS = {"flipping.all_off": "all off", "moving.detail": "scroll", "flipping.settings": "settings"}
_NO_TURNS = {"flipping.flip": "flip", "opening.sessions": "sessions", "opening.advice": "advice"}


def hints_for(panes: Panes) -> Leading:
    if panes.components.has_focus:
        own = {"flipping.flip": "flip", "list.choose": "candidates" if panes.components.row.gate else "gates"}
        return _WHEN_OFFERED | own | _COMPONENTS | _PANE
    if (subject := panes.subject) is None:
        return _WHEN_OFFERED | _NO_TURNS
    debug = {"opening.debug": "debug it"} if subject.calls else {}
    ask = {"opening.ask": "ask for a program"} if subject.part and subject.part.block.result else {}
    own = _DETAIL | _PANE if panes.detail.has_focus else _TRANSCRIPT if panes.transcript.has_focus else _TURNS
    return _WHEN_OFFERED | debug | own | ask
