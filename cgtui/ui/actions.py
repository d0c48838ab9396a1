"""The one list of actions. Key bindings, the footer, the help and the command palette derive from it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from textual.binding import Binding, BindingType
from textual.keys import key_to_character
from textual.screen import Screen


class Action(NamedTuple):
    """Something that a key does."""

    id: str  # "scope.name" runs `action_name` of whatever has `bindings("scope")`; config rebinds by it
    keys: str  # Textual's key names, with commas between
    help: str
    footer: str = ""  # its label in the footer, if it earns a place there
    runs: str = ""  # a call in place of `name`, such as "step(-1)" for `action_step(-1)`
    section: str = "This screen"  # its heading in the help

    @property
    def scope(self) -> str:
        return self.id.partition(".")[0]

    @property
    def name(self) -> str:
        return self.id.partition(".")[2]


def _section(title: str, *actions: Action) -> list[Action]:
    return [action._replace(section=title) for action in actions]


ACTIONS = (
    *_section(
        "Anywhere",
        Action("app.help", "question_mark,f1", "Explain the keys, figures and gates", "help"),
        Action("app.command_palette", "ctrl+p,colon", "Run any action by name"),
        Action("app.quit", "q", "Quit; a working agent is never cut off"),
        Action("page.back", "escape", "Go back", "back"),
        Action("page.zoom", "z", "Zoom the pane, or restore it"),
    ),
    *_section(
        "In any list or text",
        Action("lines.down", "j,down", "Move down", runs="step(1)"),
        Action("lines.up", "k,up", "Move up", runs="step(-1)"),
        Action("lines.next_page", "pagedown,ctrl+d", "Move a page down", runs="page(1)"),
        Action("lines.previous_page", "pageup,ctrl+u", "Move a page up", runs="page(-1)"),
        Action("lines.top", "g,home", "Go to the top", runs="end(-1)"),
        Action("lines.bottom", "G,end", "Go to the bottom", runs="end(1)"),
        Action("list.choose", "enter", "Open or fold the row"),
    ),
    Action("confirm.yes", "y", "Agree", "yes", runs="dismiss(True)"),
    Action("confirm.no", "n,escape", "Decline", "no", runs="dismiss(False)"),
    Action("ask.cancel", "escape", "Cancel", runs="dismiss"),
    Action("typing.complete", "tab", "Take the suggestion"),
    Action("help.search", "slash", "Show only the entries that hold a word", "search"),
    # Home
    Action("picker.search", "slash", "Search all history", "search"),
    Action("picker.resume", "R", "Resume or fork the session", "resume"),
    Action("picker.jump", "at", "Go to the session's tmux pane", "go to pane"),
    Action("picker.bill", "b", "Break the month's spend down by project, model, session and prompt", "spend"),
    Action("picker.limits", "percent_sign", "Show what used your plan's limits and your budgets", "limits"),
    Action("picker.advice", "a", "Rank what would cut your bill", "advice"),
    Action(
        "picker.dearest", "dollar_sign", "Put the most expensive sessions first, or the latest", "by cost"
    ),
    Action("picker.earlier", "left,h", "Show the sessions of the latest day", runs="bill('day', 'session')"),
    Action("picker.unit", "p", "Show the sessions of the latest week", runs="bill('week', 'session')"),
    Action("picker.switches", "4", "Open the live inspector, with its switches", "switches"),
    Action("picker.filter", "F", "Filter the list by project, title or id"),
    Action("picker.sort", "O", "Sort by the next column", "sort"),
    Action("picker.reverse", "I", "Reverse the order", "reverse"),
    Action("picker.delete", "d,delete", "Delete all that cgtui holds of the session", "delete"),
    Action("picker.keep", "Y", "Keep transcripts after the client deletes them, or stop that"),
    # Search and resume
    Action("query.open", "enter", "Open the session at that turn"),
    Action("query.hits", "down", "Go from the field to the hits"),
    Action("search.field", "slash", "Go back to the field"),
    Action("search.resume", "R,ctrl+r", "Resume or fork the session"),
    Action("resume.resume", "enter,y", "Resume it", "resume", runs="dismiss('resume')"),
    Action("resume.fork", "f", "Go on in a new session", "fork", runs="dismiss('fork')"),
    Action("resume.cancel", "escape,n", "Cancel", "cancel", runs="dismiss"),
    # Spend and limits
    Action("breakdown.earlier", "left,h", "Show an earlier period", "period", runs="period(-1)"),
    Action("breakdown.later", "right,l", "Show a later one", runs="period(1)"),
    Action("breakdown.next_tab", "]", "Show the next tab", "tab", runs="tab(1)"),
    Action("breakdown.previous_tab", "[", "Show the previous tab", runs="tab(-1)"),
    Action("breakdown.costliest", "dollar_sign", "Rank the most expensive prompts", "prompts"),
    Action("breakdown.unit", "p", "Change the period: a day, a week or a month; or another limit"),
    # Settings
    Action("settings.change", "space", "Change the setting, and save it", "change"),
    Action("settings.reset", "u", "Undo it: go back to the preset's value", "default", runs="change(True)"),
    Action("settings.next_section", "]", "Go to the next section", "next section"),
    Action("settings.previous_section", "[", "Go to the section before"),
    # The bill
    Action("bill.next_table", "]", "Show the next table", "next table", runs="table(1)"),
    Action("bill.previous_table", "[", "Show the previous table", runs="table(-1)"),
    Action("bill.context", "i", "Show what fills the context", "context"),
    # The context
    Action("context.previous_turn", "h,left", "Go to the previous turn", "turn", runs="turn(-1)"),
    Action("context.next_turn", "l,right", "Go to the next turn", runs="turn(1)"),
    Action("context.pin", "space", "Compare other turns with this one, or stop that", "compare"),
    Action("context.costliest", "dollar_sign", "Rank the parts by cost, or by size again", "by cost"),
    Action(
        "context.next_mark",
        "n",
        "Go to the next miss, compaction, sweep or flip",
        "next mark",
        runs="mark(1)",
    ),
    Action("context.previous_mark", "N", "Go to the previous mark", runs="mark(-1)"),
    Action("context.leap_back", "{", "Go back a tenth of the session", runs="leap(-0.1)"),
    Action("context.leap", "}", "Go on a tenth of the session", runs="leap(0.1)"),
    Action("context.first", "less_than_sign", "Go to the first turn", runs="leap(-1)"),
    Action("context.last", "greater_than_sign", "Go to the last turn", runs="leap(1)"),
    Action("context.thread", "minus", "Chart only this turn's thread, or all again"),
    Action("context.inspect", "v", "View this turn in the inspector", "view turn"),
    # Advice and replay
    Action("advice.save", "S", "Save the lever's settings in the config file", "turn it on"),
    Action("repricing.model", "M", "Price for another model", "model"),
    Action("replay.floors", "underscore", "Add or remove a column with every size floor at 1", "lift floors"),
    # Model calls
    Action("calls.debug", "e", "Open the call's program in the workbench", "debug it"),
    Action("calls.edit_prompt", "E", "Edit the prompt in $EDITOR", "edit the prompt"),
    # The workbench
    Action("workbench.edit", "e", "Type in the program; esc stops", "edit"),
    Action("workbench.repair", "r,ctrl+r", "Write the repairs or the offered fix into the program", "repair"),
    Action("workbench.save", "s,ctrl+s", "Backtest the program, and save it as a filter", "save filter"),
    Action("workbench.step", "l,right", "Step forwards through the trace", "step", runs="step(1)"),
    Action("workbench.step_back", "h,left", "Step backwards through the trace", runs="step(-1)"),
    Action("workbench.next_visit", "n", "Go on to the next time that this line runs", runs="visit(1)"),
    Action("workbench.previous_visit", "N", "Go back to the last time that this line ran", runs="visit(-1)"),
    Action("workbench.first_step", "less_than_sign", "Go to the start of the trace", runs="step(-1000000)"),
    Action(
        "workbench.last_step",
        "greater_than_sign",
        "Go to the end of the trace, where a failure is",
        runs="step(1000000)",
    ),
    Action("workbench.ask", "x", "Ask a model again, with another prompt, model or aggressiveness", "ask"),
    Action("workbench.next_tab", "]", "Show the next tab", "tab", runs="tab(1)"),
    Action("workbench.previous_tab", "[", "Show the previous tab", runs="tab(-1)"),
    Action("workbench.next_output", "}", "Take the command's next past output as input", runs="output(1)"),
    Action("workbench.previous_output", "{", "Take its previous past output as input", runs="output(-1)"),
    Action("workbench.next_attempt", "A", "Open the program of the next attempt"),
    Action("workbench.undo", "u", "Undo the last change to the program"),
    Action("workbench.outside", "E", "Edit the program in $EDITOR"),
    Action("workbench.write", "W", "Write the program back to its file", "write"),
    Action("workbench.copy", "y", "Copy the input or output that has the focus, or else the program"),
    Action("form.submit", "enter,ctrl+s", "Go ahead", "go ahead"),
    Action("form.cancel", "escape", "Cancel", "cancel"),
    Action("backtest.next", "down", "Show the next past output", runs="step(1)"),
    Action("backtest.previous", "up", "Show the previous past output", runs="step(-1)"),
    # The user's filters
    Action("filters.edit", "e", "Open the filter in the workbench, on its past outputs", "edit"),
    Action("filters.flip", "space", "Disable the filter, or enable it", "disable"),
    Action("filters.delete", "d,delete", "Delete the filter", "delete"),
    # The inspector
    *_section(
        "Moving",
        Action("inspector.conversation", "v", "Read the conversation by prompt, or go back to the turn"),
        Action("inspector.verdict", "V", "Go to the verdict: enter shows why, space turns its change on"),
        Action("inspector.next_pane", "tab", "Go to the next pane", runs="cycle_panes(1)"),
        Action("inspector.previous_pane", "shift+tab", "Go to the previous pane", runs="cycle_panes(-1)"),
        Action("inspector.turns", "1", "Go to the turns", runs="pane('turns')"),
        Action("inspector.transcript", "2", "Go to the turn's transcript", runs="pane('blocks')"),
        Action("inspector.detail", "3", "Go to the block's detail", runs="pane('detail')"),
        Action("inspector.components", "4", "Go to the switches", runs="pane('components')"),
        Action("inspector.next_turn", "l,right,J", "Go to the next turn, from any pane", runs="turn(1)"),
        Action(
            "inspector.previous_turn", "h,left,K", "Go to the previous turn, from any pane", runs="turn(-1)"
        ),
        Action("inspector.turn_number", "number_sign", "Go to a turn by its number"),
        Action("inspector.fold", "minus", "Fold this turn's subagents; in the conversation, every prompt"),
        Action("inspector.follow", "f", "Follow new turns", "follow"),
        Action("inspector.next_session", "}", "Show the next live session", "session", runs="session(1)"),
        Action("inspector.previous_session", "{", "Show the previous live session", runs="session(-1)"),
    ),
    *_section(
        "Finding",
        Action("inspector.search", "slash", "Search the whole session, originals included", "search"),
        Action("inspector.next", "n", "Go to the next match", "next", runs="match(1)"),
        Action("inspector.previous", "N", "Go to the previous match", runs="match(-1)"),
        Action(
            "inspector.filter", "F", "Filter turns by thread, tool, component, gate, cost and more", "filter"
        ),
        Action("inspector.miss", "m", "Go to the next cache miss", "miss"),
        Action("inspector.reduction", "T", "Go to the next trimmed result", "trimmed"),
        Action("inspector.rejection", "exclamation_mark", "Go to the next rejected program or undone change"),
        Action(
            "inspector.costliest", "dollar_sign", "Go to the most expensive turn or prompt, then the next"
        ),
        Action("inspector.prompt", "U", "Go to the next thing that you typed"),
    ),
    *_section(
        "Reading",
        Action("inspector.next_tab", "]", "Show the next tab", runs="tab(1)"),
        Action("inspector.previous_tab", "[", "Show the previous tab", runs="tab(-1)"),
        Action("inspector.deciding_turn", "t", "Go to the turn that decided this result"),
        Action("inspector.copy", "y", "Copy the whole value; on Diff, the original"),
        Action("inspector.pager", "o", "Open the whole value in $PAGER", runs="view('PAGER')"),
        Action("inspector.editor", "E", "Open the whole value in $EDITOR", runs="view('EDITOR')"),
    ),
    *_section(
        "Switches",
        Action("inspector.flip", "space", "Turn the lever or component on or off"),
        Action(
            "switches.lower", "less_than_sign", "Lower this session's compaction window", runs="window(-1)"
        ),
        Action("switches.raise", "greater_than_sign", "Raise its compaction window", runs="window(1)"),
        Action("switches.auto", "equals_sign", "Let cgtui choose when it compacts", runs="window(0)"),
        Action("switches.compact", "C", "Compact at its next request, or take that back"),
        Action("inspector.save", "S", "Save the flips and the window in the config file", "save flips"),
        Action("inspector.all_off", "0", "Turn everything off, or on again"),
        Action("inspector.settings", "comma", "Edit the settings"),
    ),
    *_section(
        "Other screens",
        Action("inspector.ask", "x", "Ask a model for a program that filters this result"),
        Action("inspector.debug", "e", "Open this result's program or filter in the workbench"),
        Action("inspector.bill", "b", "Break down the bill and the savings", "bill", runs="open('bill')"),
        Action("inspector.context", "i", "Show what fills the context, and what changed in it", "context"),
        Action("inspector.cache", "c", "Explain the cache misses", "cache", runs="open('cache')"),
        Action("inspector.advice", "a", "Rank what would cut your bill", "advice", runs="open('advice')"),
        Action(
            "inspector.replay",
            "w",
            "Price this session under other settings",
            "what if",
            runs="open('replay')",
        ),
        Action("inspector.calls", "L", "List every model call", runs="open('calls')"),
        Action("inspector.filters", "P", "List your saved filters", runs="open('filters')"),
        Action("inspector.export", "X", "Export the session as a page or a portable file", "export"),
        Action("inspector.resume", "R", "Resume or fork the session", "resume"),
        Action("inspector.sessions", "H", "Go Home, to every session and what you have spent", "home"),
    ),
)
BY_ID = {action.id: action for action in ACTIONS}
_KEY_NAMES = {"escape": "esc", "space": "space", "enter": "enter", "tab": "tab", "pagedown": "pgdn"}
_KEY_NAMES |= {"slash": "/", "backslash": "\\", "at": "@", "minus": "-", "plus": "+", "underscore": "_"}
_KEY_NAMES |= {"pageup": "pgup", "up": "↑", "down": "↓", "left": "←", "right": "→"}


def bindings(*scopes: str, priority: bool = False) -> list[BindingType]:
    """The `BINDINGS` of these scopes. With `priority`, they work even while a text field has the focus."""
    return [
        Binding(action.keys, action.runs or action.name, action.help, id=action.id, priority=priority)
        for action in ACTIONS
        if action.scope in scopes
    ]


class BoundAction(NamedTuple):
    """An action with the keys that reach it, and whether it works now."""

    action: Action
    keys: list[str]  # as the user has bound them
    enabled: bool


def offered(screen: Screen[Any]) -> Iterator[BoundAction]:
    """The actions that a key would reach now, in the order of the list."""
    found: dict[str, BoundAction] = {}
    for key, active in screen.active_bindings.items():
        if action := BY_ID.get(active.binding.id or ""):
            found.setdefault(action.id, BoundAction(action, [], active.enabled)).keys.append(key)
    return (found[action.id] for action in ACTIONS if action.id in found)


def key_name(key: str) -> str:
    character = None if "+" in key else key_to_character(key)
    return _KEY_NAMES.get(key) or (character if character and character.isprintable() else key)
