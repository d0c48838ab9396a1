"""The one list of actions. Key bindings, the footer, the help and the command palette derive from it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from textual.binding import Binding, BindingType
from textual.keys import key_to_character

if TYPE_CHECKING:
    from textual.screen import Screen


class Action(NamedTuple):
    id: str  # "scope.name" runs `action_name` of whatever has `bindings("scope")`; config rebinds by it
    keys: str  # Textual's key names, with commas between
    help: str
    footer: str = ""  # its label in the footer, if it earns a place there

    @property
    def scope(self) -> str:
        return self.id.partition(".")[0]


ACTIONS = (
    Action("app.help", "question_mark,f1", "Explain the keys, figures and gates", "help"),
    Action("app.command_palette", "ctrl+p,colon", "Run any action by name"),
    Action("app.quit", "q", "Quit; a working agent is never cut off"),
    Action("page.back", "escape", "Go back", "back"),
    Action("page.zoom", "z", "Zoom the pane, or restore it"),
    Action("lines.down", "j,down", "Move down"),
    Action("lines.up", "k,up", "Move up"),
    Action("lines.next_page", "pagedown,ctrl+d", "Move a page down"),
    Action("lines.previous_page", "pageup,ctrl+u", "Move a page up"),
    Action("lines.top", "g,home", "Go to the top"),
    Action("lines.bottom", "G,end", "Go to the bottom"),
    Action("list.choose", "enter", "Open or fold the row"),
    Action("confirm.yes", "y", "Agree", "yes"),
    Action("confirm.no", "n,escape", "Decline", "no"),
    Action("ask.cancel", "escape", "Cancel"),
    # The picker
    Action("picker.search", "slash", "Search by project, prompt or id", "search"),
    Action("picker.sort", "s", "Sort by the next column", "sort"),
    Action("picker.reverse", "r", "Reverse the order", "reverse"),
    Action("picker.delete", "d,delete", "Delete a session that cgtui recorded", "delete"),
    # Settings
    Action("settings.change", "space", "Change the setting, and save it", "change"),
    Action("settings.reset", "d", "Go back to the preset's value", "default"),
    Action("settings.next_section", "right_square_bracket", "Go to the next section", "next section"),
    Action("settings.previous_section", "left_square_bracket", "Go to the section before"),
    # The bill
    Action("bill.next_table", "right_square_bracket", "Show the next table", "next table"),
    Action("bill.previous_table", "left_square_bracket", "Show the previous table"),
    Action("bill.pictures", "p", "Draw the session as charts", "pictures"),
    Action("pictures.previous", "h,left,k,up", "Move to the previous turn", "earlier"),
    Action("pictures.next", "l,right,j,down", "Move to the next turn", "later"),
    Action("pictures.leap_back", "H,pageup", "Move back a tenth of the session"),
    Action("pictures.leap", "L,pagedown", "Move on a tenth of the session"),
    Action("pictures.first", "g,home", "Go to the first turn"),
    Action("pictures.last", "G,end", "Go to the last turn"),
    Action("pictures.next_mark", "n", "Go to the next miss, compaction, sweep or flip", "next mark"),
    Action("pictures.previous_mark", "N", "Go to the previous mark"),
    Action("pictures.thread", "t", "Show only this turn's thread, or all again", "thread"),
    Action("pictures.choose", "enter", "Inspect this turn", "inspect"),
    # The cache
    # Advice and replay
    # Model calls
    Action("calls.debug", "e", "Open the call's program in the workbench", "debug it"),
    Action("calls.edit_prompt", "p", "Edit the prompt in $EDITOR", "edit the prompt"),
    # The workbench
    Action("workbench.edit", "i", "Type in the program; esc stops", "edit"),
    Action("workbench.repair", "r,ctrl+r", "Write the repairs or the offered fix into the program", "repair"),
    Action("workbench.save", "s,ctrl+s", "Save the program as your own filter", "save filter"),
    Action("workbench.step", "n,l,right", "Step forwards through the trace", "step"),
    Action("workbench.step_back", "p,h,left", "Step backwards through the trace"),
    Action("workbench.next_visit", "N", "Go on to the next time that this line runs"),
    Action("workbench.previous_visit", "P", "Go back to the last time that this line ran"),
    Action("workbench.first_step", "less_than_sign", "Go to the start of the trace"),
    Action("workbench.last_step", "greater_than_sign", "Go to the end of the trace, where a failure is"),
    Action("workbench.ask", "a", "Ask a model again, with another prompt, model or aggressiveness", "ask"),
    Action("workbench.next_tab", "right_square_bracket", "Show the next tab", "tab"),
    Action("workbench.previous_tab", "left_square_bracket", "Show the previous tab"),
    Action("workbench.next_attempt", "A", "Open the program of the next attempt"),
    Action("workbench.undo", "u", "Undo the last change to the program"),
    Action("workbench.outside", "E", "Edit the program in $EDITOR"),
    Action("workbench.write", "w", "Write the program back to its file", "write"),
    Action("workbench.copy", "y", "Copy the program, or the input or output if it has the focus"),
    Action("form.submit", "enter,ctrl+s", "Go ahead", "go ahead"),
    Action("form.cancel", "escape", "Cancel", "cancel"),
    # The inspector
)
_BY_ID = {action.id: action for action in ACTIONS}
_KEY_NAMES = {"escape": "esc", "space": "space", "enter": "enter", "tab": "tab", "pagedown": "pgdn"}
_KEY_NAMES |= {"pageup": "pgup", "up": "↑", "down": "↓", "left": "←", "right": "→"}


def bindings(*scopes: str, priority: bool = False) -> list[BindingType]:
    """For a `BINDINGS`. With `priority`, the keys work even while a text field has the focus."""
    return [
        Binding(action.keys, action.id.partition(".")[2], action.help, id=action.id, priority=priority)
        for action in ACTIONS
        if action.scope in scopes
    ]


class Offered(NamedTuple):
    action: Action
    keys: list[str]  # as the user has bound them
    enabled: bool


def offered(screen: "Screen[Any]") -> Iterator[Offered]:
    """The actions that a key would reach now, in the order of the list."""
    found: dict[str, Offered] = {}
    for key, active in screen.active_bindings.items():
        if action := _BY_ID.get(active.binding.id or ""):
            found.setdefault(action.id, Offered(action, [], active.enabled)).keys.append(key)
    return (found[action.id] for action in ACTIONS if action.id in found)


def default_key(action_id: str) -> str:
    return _BY_ID[action_id].keys


def key_name(key: str) -> str:
    character = None if "+" in key else key_to_character(key)
    return _KEY_NAMES.get(key) or (character if character and character.isprintable() else key)
