"""Works out which session and thread a request belongs to."""

from collections.abc import Mapping
from enum import StrEnum

import msgspec

from cgtui.model.wire.jsontext import digest, loads
from cgtui.model.wire.request import Request

MAIN, SIDE = "main", "side"


class ThreadKind(StrEnum):
    """The purpose of a request."""

    MAIN = "main"
    SUBAGENT = "subagent"
    COMPACTION = "compaction"
    SIDE = "side"  # a title, a classifier or a side question
    PING = "ping"  # cgtui's own keep-alive

    @property
    def advances(self) -> bool:
        """Whether the thread goes on from this turn's reply."""
        return self in (ThreadKind.MAIN, ThreadKind.SUBAGENT)


class Thread(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One line of conversation in a session: main, a subagent or a side call.

    Compactions, side questions and pings carry the id of the thread whose prefix they read.
    """

    id: str = MAIN  # "main", a subagent's id, or "side" for a call with a prefix of its own
    kind: ThreadKind = ThreadKind.MAIN
    parent: str = ""  # of a subagent: the thread that started it
    agent_type: str = ""
    started_by: str = ""  # of a subagent: the id of the tool call that started it, where known

    @property
    def is_subagent(self) -> bool:
        """Whether the turn belongs to a subagent, including that subagent's compactions and pings."""
        return bool(self.parent) or self.kind is ThreadKind.SUBAGENT


# The thread of the calls that only the client's totals show.
UNLOGGED = Thread(SIDE, ThreadKind.SIDE, agent_type="unlogged")

_HINTS = {
    "main": ThreadKind.MAIN,
    "subagent": ThreadKind.SUBAGENT,
    "workflow": ThreadKind.SUBAGENT,
    "compaction": ThreadKind.COMPACTION,
    "auxiliary": ThreadKind.SIDE,
}


def conversation_of(headers: Mapping[str, str]) -> tuple[str, str]:
    """The ids of the session and the thread, as far as they are known before the body is read."""
    return headers.get("x-claude-code-session-id", ""), headers.get("x-claude-code-agent-id") or MAIN


def session_of(request: Request, headers: Mapping[str, str]) -> str:
    """The client's own session id, or else one made from how the conversation opens."""
    named = headers.get("x-claude-code-session-id")
    if named and request.tools.blocks:
        return named
    # While the client resumes a session, a side call's header can still have the id that it started with.
    return _session_in_metadata(request) or named or _opening(request)


def thread_of(request: Request, headers: Mapping[str, str]) -> Thread:
    agent = headers.get("x-claude-code-agent-id", "")
    if not agent and b"cc_is_subagent=true" in request.system.raw[:400]:
        agent = _opening(request)
    kind = _HINTS.get(headers.get("x-claude-code-request-class", "")) or _guess_kind(request, agent)
    if agent:
        parent = headers.get("x-claude-code-parent-agent-id", MAIN)
        return Thread(agent, kind, parent, headers.get("x-claude-code-agent-type", ""))
    return Thread(SIDE if kind is ThreadKind.SIDE and not request.tools.blocks else MAIN, kind)


def side_purpose(request: Request) -> str:
    """The purpose of one of Claude Code's side calls, in plain words."""
    if b"security monitor" in request.system.raw[:2000]:
        return "safety check"
    match request.params:
        case {"output_config": {"format": {"schema": {"properties": {"title": _}}}}}:
            return "session title"
    return "side question" if _asks_aside(_last_said(request)) else "side call"


def _last_said(request: Request) -> str:
    last = next(
        (prefix.message for prefix in request.history.prefixes() if prefix.message.role == "user"), None
    )
    return last.text if last and any(block.type == "text" for block in last.blocks) else ""


def _asks_aside(said: str) -> bool:
    return "<system-reminder>" in said and "side question" in said


def _guess_kind(request: Request, agent: str) -> ThreadKind:
    said = _last_said(request)
    if "TEXT ONLY" in said and "<summary>" in said:
        return ThreadKind.COMPACTION
    if _asks_aside(said):
        return ThreadKind.SIDE
    # Claude Code's main thread and subagents always have tools. Other clients may have none.
    if not request.tools.blocks and (_session_in_metadata(request) or not request.ttl):
        return ThreadKind.SIDE
    return ThreadKind.SUBAGENT if agent else ThreadKind.MAIN


def _session_in_metadata(request: Request) -> str:
    metadata = request.params.get("metadata")
    user = str(metadata.get("user_id", "")) if isinstance(metadata, dict) else ""
    try:
        return str(loads(user)["session_id"])
    except (ValueError, KeyError, TypeError):
        return user.partition("_session_")[2]


def _opening(request: Request) -> str:
    first = next((prefix for prefix in request.history.since(0) if prefix.lineage), None)
    return digest(first.lineage if first else "")[:16]
