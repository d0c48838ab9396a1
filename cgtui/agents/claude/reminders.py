"""Names for the texts that Claude Code adds to a context: CLAUDE.md files, skills, MCP notes and others."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Literal, NamedTuple

from cgtui.agents.claude.remarks import QUEUED

Kind = Literal["memory", "skill", "mcp", "reminder", "said"]

_OPENING, _CLOSING = "<system-reminder>", "</system-reminder>"
_UNTAGGED = ("Base directory for this skill:", "This session is being continued", "<task-notification>")
_MEMORY = re.compile(r"^Contents of (.+?\.md)(?: \(.*\))?:$", re.MULTILINE)
_SERVER = re.compile(r"^## (.+)$", re.MULTILINE)
_SKILL = re.compile(r"Base directory for this skill: (.+)")
# A first line is the client's own wording, or the type of an attachment whose wording was not recorded.
_MCP_NOTES = ("# MCP Server Instructions", "mcp_instructions_delta")
_SKILL_LIST = ("The following skills are available", "skill_listing")
_REMINDERS = {
    "list of agents": ("Available agent types", "agent_listing_delta"),
    "list of deferred tools": ("The following deferred tools", "deferred_tools_delta"),
    "environment": ("# Environment",),
    "task notifications": ("<task-notification>", f"{QUEUED}\n<task-notification>"),
    "queued messages": (QUEUED,),
    "hook output": ("hook_additional_context",),
    "files changed outside the agent": ("edited_text_file",),
    "attached files": ("file\n",),
    "summary of the earlier conversation": ("This session is being continued",),
}
# Newer clients join several additions in one message of the system's role, with no tags between them.
_JOINED = (
    r"The following (?:skills|deferred tools) are|Available agent types|# Environment$|# MCP Server Instr"
)
_STARTS = re.compile(rf"(?={_OPENING})|(?<={_CLOSING})|^(?={_JOINED})", re.MULTILINE)


class Addition(NamedTuple):
    """One stretch of a text, by what it is."""

    kind: Kind  # "said" is what the client did not add
    name: str
    characters: int


def additions(text: str, *, is_users: bool) -> Iterator[Addition]:
    """The stretches of a text, in order. Unless it is in the user's role, the client added all of it."""
    is_tagged = False
    for stretch in _STARTS.split(text):
        is_tagged |= stretch.startswith(_OPENING)
        if body := stretch.strip().removeprefix(_OPENING).lstrip():
            is_added = is_tagged or not is_users
            yield from (
                _named(body) if is_added or body.startswith(_UNTAGGED) else [Addition("said", "", len(body))]
            )
        is_tagged &= not stretch.endswith(_CLOSING)


def _named(text: str) -> Iterator[Addition]:
    if skill := _SKILL.match(text):
        yield Addition("skill", PureWindowsPath(skill[1].strip()).name, len(text))
    elif text.startswith(_SKILL_LIST):
        yield Addition("skill", "list of skills", len(text))
    elif text.startswith(_MCP_NOTES) and _SERVER.search(text):
        yield from _sections(text, _SERVER, "mcp")
    elif _MEMORY.search(text):
        yield from _sections(text, _MEMORY, "memory")
    else:
        name = next((name for name, starts in _REMINDERS.items() if text.startswith(starts)), "other")
        yield Addition("reminder", name, len(text))


def _sections(text: str, heading: re.Pattern[str], kind: Kind) -> Iterator[Addition]:
    """One addition for each heading. The words before the first count as a reminder."""
    found = list(heading.finditer(text))
    yield Addition("reminder", "other", found[0].start())
    for match, (start, end) in zip(
        found, pairwise([*(each.start() for each in found), len(text)]), strict=True
    ):
        yield Addition(kind, match[1], end - start)
