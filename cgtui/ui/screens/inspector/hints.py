"""The keys that the inspector's footer names first, by what has the focus."""

from cgtui.engine.components.programs import filter_in
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.page import Hints

_WHEN_OFFERED = {
    "inspector.next": "next",
    "inspector.save": "save flips",
    "inspector.next_session": "session",
}
_PANE, _TO_SWITCHES, _TAB = (
    {"inspector.next_pane": "pane"},
    {"inspector.components": "switches"},
    {"inspector.next_tab": "tab"},
)
_AT_A_MATCH = {"inspector.resume": "resume"}
_WAYS = {"inspector.conversation": "prompts", "inspector.context": "context"}
_VERDICT = {"lines.down": "choose", "list.choose": "show why"}
_CONVERSATION = {
    "inspector.conversation": "turns",
    "inspector.costliest": "most expensive",
    "inspector.fold": "fold all",
}
_READING = {"inspector.prompt": "prompt", "inspector.context": "context", "inspector.verdict": "verdict"}
TURNS = {"lines.down": "move", **_WAYS, **_PANE, **_TO_SWITCHES}
TURNS |= {"inspector.search": "search", "inspector.filter": "filter", "inspector.miss": "miss"}
BLOCKS = {"list.choose": "fold", **_TAB, **_PANE}
DETAIL = {**_TAB, "page.zoom": "zoom", "inspector.copy": "copy", "inspector.pager": "pager", **_PANE}
_SWITCHES = {"inspector.all_off": "all off", "inspector.detail": "scroll", "inspector.settings": "settings"}
_NO_TURNS = {**_TO_SWITCHES, "inspector.sessions": "home", "inspector.advice": "advice"}


def at_the_verdict(*, has_offer: bool) -> Hints:
    return _WHEN_OFFERED | _VERDICT | ({"inspector.flip": "turn it on"} if has_offer else {}) | _WAYS


def in_the_conversation(*, on_a_fold: bool) -> Hints:
    return _WHEN_OFFERED | _CONVERSATION | {"list.choose": "fold" if on_a_fold else "inspect"} | _READING


def at_the_switches(own: Hints) -> Hints:
    return {**_WHEN_OFFERED, **own, **_SWITCHES, **_PANE}


def in_a_turn(state: InspectorState, pane: dict[str, str]) -> Hints:
    """`pane` is `TURNS`, `BLOCKS` or `DETAIL`."""
    if (block := state.block) is None:
        return _WHEN_OFFERED | _NO_TURNS
    debug = {"inspector.debug": "debug it"} if block.calls else {}
    if not block.calls and filter_in(block.history.trail):
        debug = {"inspector.debug": "edit the filter"}
    ask = {"inspector.ask": "ask for a program"} if block.part and block.part.block.result else {}
    return _WHEN_OFFERED | (_AT_A_MATCH if state.matches else {}) | debug | pane | ask
