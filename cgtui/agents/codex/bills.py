"""The first stage of reading rollouts: each request once, with its bill.

A current client writes one `token_usage_record` for each request. An older one writes only `token_count`
events, which repeat, and which leave out compactions. A fork or a subagent may open with a replay of its
parent's lines under new timestamps, and those are the parent's to pay for.
"""

import heapq
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import structs
from xxhash import xxh3_64_intdigest

from cgtui.agents.agent import REPLAY_SECONDS
from cgtui.agents.codex.remarks import typed_in
from cgtui.agents.codex.rows import (
    Details,
    Kind,
    RateLimits,
    SessionMeta,
    TokenCount,
    Tokens,
    Totals,
    UsageRecord,
    payload_of,
    read_row,
)
from cgtui.model.jsonl import epoch
from cgtui.model.limits import LimitReading
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Event, Session, Turn, unchanged
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.message import Message
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import MAIN, Thread, ThreadKind
from cgtui.model.wire.usage import Usage

_TIMED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")  # the time at the start of a UUID of version 7
_ANSWERED_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")


@dataclass
class Shared:
    """What the readers of one session's threads have in common."""

    session: Session
    seen: set[int] = field(default_factory=set)  # the requests that have been counted
    started_by: dict[str, str] = field(default_factory=dict)  # by a subagent's id: the call that started it


class Rollouts:
    """A parser of one session: its own rollout, and then one for each subagent."""

    def __init__(self, session: Session, reader: "type[BillReader]") -> None:
        self.session, self._shared, self._new_reader = session, Shared(session), reader
        self._readers: dict[Path, BillReader] = {}

    def begin(self, path: Path) -> Callable[[bytes], None]:
        if path not in self._readers:
            self._readers[path] = self._new_reader(self._shared, path, is_main=not self._readers)
        return self._readers[path].take

    def publish(self) -> int:
        before = self.session.turns
        # A merge, not a sort: within a thread the file's order is right even where its clock is not.
        threads = (reader.turns for reader in self._readers.values())
        self.session.turns = list(heapq.merge(*threads, key=_end_of))
        self.session.events.sort(key=lambda event: event.at)
        return unchanged(before, self.session.turns)


class BillReader:
    """Reads one thread's rollout into turns that hold no messages. `MessageReader` adds those."""

    def __init__(self, shared: Shared, path: Path, *, is_main: bool) -> None:
        self.turns: list[Turn] = []
        self._shared, self._path = shared, path
        self._id = shared.session.id if is_main else path.name
        self._thread = Thread() if is_main else Thread(self._id, ThreadKind.SUBAGENT, MAIN)
        self._has_header = self._replaying = self._has_timed_tasks = False
        self._recorded: Tokens | None = None  # the latest record's bill, if this client writes records
        self._model = self._tier = ""
        self._total: Tokens | None = None
        self._shares: dict[str, float] = {}  # of the plan's limits
        self._resets: dict[str, float] = {}
        self._follows: str | None = None
        self._typed = ""
        # Timestamps stay as written until a turn needs them.
        self._now: Any = None
        self._last_input: Any = None
        self._asked: Any = None  # the last input before the reply that is not billed yet
        self._replied: Any = None  # that reply's last item; None if there is no such reply
        self._calls_tool = False

    def take(self, line: bytes) -> None:
        row = read_row(line)
        if self._replaying and not self._has_timed_tasks:
            self._replaying = (epoch(row.timestamp) or 0) - (epoch(self._now) or 0) < REPLAY_SECONDS
        self._now = row.timestamp or self._now
        kind = row.kind
        match row.type:
            case "response_item":
                self._item(kind, line)
            case "event_msg":
                self._event(kind, line)
            case "token_usage_record":
                self._record(payload_of(line, UsageRecord))
            case "turn_context":
                self._model = payload_of(line, Details).model or self._model
            case "compacted":
                self._compacted(line)
            case "session_meta" if not self._has_header:
                self._header(payload_of(line, SessionMeta), line)
            case "session_meta" if not self.turns and payload_of(line, SessionMeta).id != self._id:
                self._replaying = True

    def _header(self, meta: SessionMeta, line: bytes) -> None:
        session = self._shared.session
        self._has_header, self._id = True, meta.id
        self._replaying, self._recorded = bool(meta.forked_from_id), Tokens() if meta.history_base else None
        if self._thread.is_subagent:
            parent = MAIN if meta.parent in (session.id, "") else meta.parent
            self._thread = Thread(meta.id, ThreadKind.SUBAGENT, parent, meta.role)
        else:
            session.project = meta.cwd or ""

    def _item(self, kind: Kind, line: bytes) -> None:
        if kind.is_reply:
            if self._replied is None:
                self._asked = self._last_input
            self._replied = self._now or ""
            self._calls_tool |= kind.type in _ANSWERED_CALLS
            return
        self._last_input = self._now
        if kind.role == "user" and not (self._replaying or self._thread.is_subagent):
            self._typed = typed_in(payload_of(line, dict)) or self._typed

    def _event(self, kind: Kind, line: bytes) -> None:
        match kind.type:
            case "token_count":
                self._count(payload_of(line, TokenCount))
            case "task_started":
                self._task_started(payload_of(line, Details).turn_id)
            case "thread_settings_applied" if settings := payload_of(line, Details).thread_settings:
                self._model, self._tier = settings.model or self._model, settings.service_tier or ""
            case "thread_name_updated" if not (self._replaying or self._thread.is_subagent):
                self._shared.session.title = payload_of(line, Details).thread_name or ""
            case "collab_agent_spawn_end":
                spawn = payload_of(line, Details)
                self._shared.started_by[spawn.new_thread_id or ""] = spawn.call_id or ""
            case "item_completed" if b'"SubAgentActivity"' in line[:1000]:
                if (item := payload_of(line, Details).item) and item.kind == "started":
                    self._shared.started_by[str(item.agent_thread_id)] = str(item.id)

    def _task_started(self, turn_id: object) -> None:
        """A replay ends at the first task that is no older than the thread."""
        self._end_reply()
        self._last_input = self._now
        if self._replaying and (task := _TIMED_ID.match(str(turn_id))) and (own := _TIMED_ID.match(self._id)):
            self._has_timed_tasks, self._replaying = True, task[0] < own[0]

    def _record(self, record: UsageRecord) -> None:
        self._recorded = record.usage
        if self._has_header and record.thread_id:
            self._replaying = record.thread_id != self._id
        total = record.thread_token_usage or record.usage
        name = record.response_id or f"{self._id}:{total.input_tokens}"
        self._bill(name, total, record.usage, record.model or self._model)

    def _count(self, event: TokenCount) -> None:
        has_news = self._note_limits(limits) if (limits := event.limits) else False
        info = event.info or Totals()
        last, total = info.last_token_usage, info.total_token_usage
        is_repeat, self._total = bool(total and total == self._total), total or self._total
        if is_repeat or not (last and last.input_tokens):
            if has_news:  # as when a full limit has refused the request
                at, resets = epoch(self._now) or 0, self._resets
                self._shared.session.limits += (
                    LimitReading(at, name, round(100 * share, 2), resets.get(name))
                    for name, share in self._shares.items()
                )
        # An older client may go on with a thread that has records.
        elif self._recorded is None or (self._replied is not None and last != self._recorded):
            self._bill(f"{self._id}:{(total or last).input_tokens}", self._now, last, self._model)
        elif self._shares and self.turns and not self._replaying:  # the record that billed it has no limits
            self._amend(subscription=True, utilisation=self._shares, resets_at=self._resets)

    def _note_limits(self, limits: RateLimits) -> bool:
        """Returns whether they have changed. Turns share their dictionaries until they do."""
        if self._replaying or not (windows := limits.windows):
            return False
        shares = {name: (window.used_percent or 0) / 100 for name, window in windows.items()}
        resets = {name: at for name, window in windows.items() if (at := epoch(window.resets_at))}
        if has_changed := (shares, resets) != (self._shares, self._resets):
            self._shares, self._resets = shares, resets
        return has_changed

    def _bill(self, name: str, occasion: object, tokens: Tokens, model: str) -> None:
        """Count a request, unless one with this name and `occasion` (a total or a time) was counted."""
        shared, key = self._shared, xxh3_64_intdigest(f"{name} {occasion}".encode(errors="replace"))
        if self._replaying or key in shared.seen:
            return self._end_reply()
        shared.seen.add(key)
        if not self._thread.started_by and self._id in shared.started_by and self._thread.is_subagent:
            self._thread = structs.replace(self._thread, started_by=shared.started_by[self._id])
        is_silent = self._replied is None
        ended = epoch(self._replied or self._now)
        started = epoch(self._last_input if is_silent else self._asked) or ended
        record = TurnRecord(
            uid=f"{key:016x}",
            id=name,
            thread=self._thread,
            model=model,
            started=started,
            seconds=max(ended - started, 0) if ended and started else 0,
            stop_reason="tool_use" if self._calls_tool else "end_turn",
            usage=_usage(tokens, self._tier),
            subscription=bool(self._shares),
            utilisation=self._shares,
            resets_at=self._resets,
        )
        request, reply = self._exchange(model)
        self.turns.append(Turn(record, request, reply, self._follows, self._typed))
        self._follows, self._typed, self._last_input = record.uid, "", self._now
        return self._end_reply()

    def _compacted(self, line: bytes) -> None:
        self._end_reply()
        self._follows, self._last_input = None, self._now
        if self._replaying:
            return
        last = self.turns[-1] if self.turns else None
        if last and last.record.id == payload_of(line, Details).compaction_response_id:
            self._amend(thread=structs.replace(self._thread, kind=ThreadKind.COMPACTION))
            # A prompt that set the compaction off belongs to the turn that answers it.
            self.turns[-1], self._typed = replace(self.turns[-1], prompt=""), self._typed or last.prompt
        before = last.record.usage.context if last and last.record.usage else 0
        text = "compaction" + (f" at {before:,} tokens" if before else "")
        at, thread = epoch(self._now) or 0, self._thread.id
        mark = Event(at=at, kind="compaction", text=text, thread=thread, tokens_before=before)
        self._shared.session.events.append(mark)

    def _amend(self, **fields: Any) -> None:
        self.turns[-1] = replace(self.turns[-1], record=structs.replace(self.turns[-1].record, **fields))

    def _exchange(self, model: str) -> tuple[Request, Message | None]:
        """The request and the reply that are being billed, which are empty at this stage."""
        return _empty_request(model), None

    def _end_reply(self) -> None:
        """The reply so far is complete, whether it was billed, replayed or interrupted."""
        self._replied, self._calls_tool = None, False


def _usage(tokens: Tokens, tier: str) -> Usage:
    read, written = tokens.cached_input_tokens or 0, tokens.cache_write_input_tokens or 0
    return Usage(
        input=max((tokens.input_tokens or 0) - read - written, 0),
        cache_read=read,
        cache_write_5m=written,  # there is one rate for writes
        output=tokens.output_tokens or 0,
        fast=tier in ("priority", "fast"),
        batch=tier == "flex",  # which has the same discount
    )


@cache
def _empty_request(model: str) -> Request:
    return Request(model, EMPTY)


def _end_of(turn: Turn) -> float:
    return (turn.record.started or 0) + turn.record.seconds
