"""What cgtui needs from a coding agent: where its sessions are, how to read them, and how to resume one."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from cgtui.model.session.session import Session
    from cgtui.model.wire.message import ToolCall

REPLAY_SECONDS = 1  # a replay of a parent's lines is written all at once


class CallKind(StrEnum):
    """What a tool call does, whatever its agent calls the tool."""

    READ = "read"
    EDIT = "edit"
    SHELL = "shell"
    SEARCH = "search"


class Activity(StrEnum):
    """What a session's client is doing, the most urgent first."""

    PERMISSION = "permission"
    QUESTION = "question"
    DONE = "done"
    WORKING = "working"
    ENDED = "ended"


class Sighting(NamedTuple):
    """What an agent's files say of a session at this moment."""

    id: str
    transcript: Path
    spoke: float = 0  # the time of its last message
    replied: float = 0  # and of the model's
    unfinished: bool = False  # a request or a tool call is unanswered
    doing: str = ""  # that call, or the question asked, or else the last line of the reply
    activity: Activity | None = None  # None if the client does not say; it is then judged by `unfinished`
    pid: int = 0  # of its client, if that is known to be running


class Header(NamedTuple):
    """What a transcript's first and last lines say about it."""

    id: str
    started: float | None = None
    updated: float | None = None  # the time of its last line
    forked_from: str = ""  # the id of the session that it is a branch of, where the agent records that
    secondary: bool = False  # a log of requests that a fuller transcript may hold too
    parent: str = ""  # the id of the session whose subagent it is, where only the subagent's file says so


def heads_of(headers: Mapping[Path, Header]) -> dict[Path, Path]:
    """For each file that names a parent among these, the file of the session that it belongs to."""
    paths, heads = {header.id: path for path, header in reversed(list(headers.items()))}, {}
    for path, header in headers.items():
        ancestors = {header.id}
        while header.parent in paths and header.parent not in ancestors:
            ancestors.add(header.parent)
            header = headers[paths[header.parent]]
        if len(ancestors) > 1 and header.parent not in ancestors:
            heads[path] = paths[header.id]
    return heads


class SearchText(NamedTuple):
    """One text of a conversation that a search can find. A "prompt" is the user's own words."""

    kind: Literal["prompt", "reply", "call", "result"]
    text: str  # of a call, the values of its arguments
    id: str  # the same in every copy that a resume or a fork makes; of a call or its result, the call's id
    at: float | None = None


class Parser(Protocol):
    """Reads the lines of one session's files into `session`, in any number of batches.

    A parser that builds no messages must pickle, so that a later run can go on from where it stopped.
    """

    session: "Session"

    def begin(self, path: Path) -> Callable[[bytes], None]:
        """The function that reads a file's lines. Each of the session's files is begun before any line.

        That function raises `ValueError` for a malformed line, which is then counted as skipped.
        """

    def publish(self) -> int:
        """Bring `session` up to date, and return how many of its first turns are unchanged."""


class Agent(Protocol):
    """One coding agent. Importing it must be quick, so it imports its parser only when asked for one."""

    name: str  # as in `--agent`, JSON and the archive
    label: str  # as people write it
    has_levers: bool  # cgtui can act in it. Otherwise its history is only read
    window_setting: str  # where its user sets the context at which it compacts, and the line, with a `{}`
    names_parents: bool  # its headers say whose subagent each file is, so a folder needs no `subagent_files`
    forks_need_parent: bool  # a fork's transcript refers to its parent's, where others copy it

    def history_folders(self) -> list[Path]:
        """The folders under which it keeps its transcripts."""

    def find(self, id_start: str) -> list[Path]:
        """The transcripts in its history whose session's id starts with this."""

    def recent_sessions(self, since: float) -> Iterable[Sighting]:
        """The sessions that are running, or were written to since then. It is asked every few seconds."""

    def identify(self, path: Path, first_lines: Iterable[bytes]) -> Header | None:
        """A file's header, or None if the file is not one of this agent's transcripts."""

    def subagent_files(self, path: Path) -> list[Path]:
        """The other transcripts that belong to the session at `path`, whether or not they can be read."""

    def side_files(self, subagent_file: Path) -> list[Path]:
        """The files beside a subagent's transcript that the parser reads too."""

    def saved_outputs(self, path: Path) -> list[Path]:
        """The files of large tool output that the transcript at `path` names."""

    def title_beside(self, session: str, path: Path) -> str:
        """The session's title, where the agent keeps that outside the transcript at `path`."""

    def title_files(self) -> list[Path]:
        """The files in which it keeps those titles."""

    def parser(self, session: "Session", *, messages: bool) -> Parser:
        """A parser that fills `session`. Without `messages` it builds no history, which is much quicker."""

    def texts(self, line: bytes) -> Iterable[SearchText]:
        """What one line of a transcript holds, going by that line alone. Raises `ValueError` if malformed."""

    def resume_command(self, session: str, *, fork: bool = False) -> list[str]:
        """The command that resumes a session, when run in that session's folder."""

    def classify(self, call: "ToolCall") -> CallKind | None:
        """The kind of a call to one of this agent's tools, or None for any other call."""
