"""Reading a session for its bills alone, which is several times quicker than building its conversation."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct, field

from cgtui.agents.claude.replies import Replies, billed_usage, was_sent
from cgtui.agents.claude.rows import CHAINED, TranscriptRow, read_row
from cgtui.agents.claude.subagents import OWN_CALLS, own_reply
from cgtui.errors import UserError
from cgtui.history.files import FileFormat, SessionFiles
from cgtui.history.index import Index
from cgtui.history.load import Captured, Reader
from cgtui.model.jsonl import Bookmark, JsonlFile, epoch
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Event, Session, Source, Turn
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import MAIN, SIDE, Thread, ThreadKind
from cgtui.model.wire.usage import request_key
from cgtui.paths import Home
from cgtui.store.captures import Captures

_UNREAD = Request("", EMPTY)
_MAY_GROW_SECONDS = 7 * 86_400  # a skim is large, so that of an older file is not worth keeping


class Skim(Struct):
    """The bills in one file of a transcript, and all that it takes to read on from its end."""

    bookmark: Bookmark = field(default_factory=Bookmark)
    replies: Replies = field(default_factory=Replies)
    started: list[float | None] = []  # of each reply's request
    rows: dict[str, tuple[str, float | None]] = {}  # by uuid: its thread and time
    compactions: list[tuple[str, float | None]] = []
    nested: set[str] = set()  # subagents whose rows are inside `progress` rows
    asked: Json = {}  # by purpose: the model of the client's latest call of its own
    printed: bool = False  # it holds output of `claude -p`, whose bills only the whole reader can settle

    def take(self, line: bytes) -> None:
        row = read_row(line)
        self.printed |= row.is_printed
        if row.type in CHAINED or (row.uuid and row.type != "api-request"):
            self._take(row)

    def _take(self, row: TranscriptRow) -> None:
        if row.uuid in self.rows:
            return
        if row.agent_id == OWN_CALLS and row.attachment:
            row = self._own_call(row, row.attachment)
        blocks, usage, at = row.checked_blocks(), billed_usage(row), epoch(row.timestamp)
        uuid, thread = row.uuid or f"row-{len(self.rows)}", MAIN
        above, sent = self.rows.get(row.parent_uuid or "", (MAIN, None))
        if row.is_sidechain:
            thread = row.agent_id or (uuid if above == MAIN else above)
        self.rows[uuid] = thread, at
        if row.type in ("user", "result"):
            self.replies.note_user(thread, row, blocks)
        if row.is_api_error_message:
            return
        if row.type == "assistant" and (said := row.message):
            position = self.replies.position(thread, said.id or row.request_id or uuid, row, usage, at)
            self.replies.all[position].extend(said, usage, blocks, at)
            if position == len(self.started):
                self.started.append(min(sent, at) if sent and at else at)
        elif row.subtype == "compact_boundary":
            self.compactions.append((thread, at))
        elif row.data and (nested := row.nested()):
            self.nested.add(row.data.agent_id or "")
            self._take(nested)

    def _own_call(self, row: TranscriptRow, log: Json) -> TranscriptRow:
        purpose = str(log.get("source"))
        match log:
            case {"sent": {"model": model}}:
                self.asked[purpose] = model
            case {"came": _} if purpose in self.asked:
                return own_reply(row, self.asked[purpose]) or row
        return row

    def records(self, own_files: set[str]) -> Iterator[TurnRecord]:
        """Its requests, less those that are only copies from the files of these subagents."""
        for reply, started in zip(self.replies.all, self.started, strict=True):
            if was_sent(bill := reply.bill()) and reply.thread not in own_files & self.nested:
                yield TurnRecord(
                    uid=reply.id,
                    id=reply.id,
                    thread=_thread(reply.thread),
                    model=bill.model,
                    started=started,
                    seconds=max(reply.ended - started, 0) if reply.ended and started else 0,
                    usage=bill.usage,
                )


@dataclass(frozen=True)
class Skimmer(Reader):
    """A reader whose turns hold no messages. It reads only what the index has not seen of each file."""

    home: Home
    worth_workers = 150_000_000

    def capture(self, stored: Captured) -> Session:
        with closing(Captures(self.home)) as captures:
            turns = [Turn(record, _UNREAD) for record in captures.records(stored.id)]
        return Session(stored.id, Source.RECORDED, turns=turns)

    def files(self, files: SessionFiles) -> Session:
        if files.format is not FileFormat.TRANSCRIPT:
            return super().files(files)
        skims = {path: self._skim(path, own=path == files.path) for path in files.members}
        if any(skim.printed for skim in skims.values()):
            return super().files(files)
        session = Session(files.path.stem, Source.TRANSCRIPT, files.project)
        own_files = {path.stem.removeprefix("agent-") for path in skims}
        earlier: dict[str, int] = {}  # by key: the places of the turns from the files before
        for skim in skims.values():
            earlier |= _add(session, skim.records(own_files), earlier)
            session.events += [
                Event(at=at or 0, kind="compaction", text="", thread=thread)
                for thread, at in skim.compactions
            ]
            session.skipped_lines += skim.bookmark.skipped
            session.first_skipped = session.first_skipped or skim.bookmark.first_skipped
        return session

    def _skim(self, path: Path, own: bool) -> Skim:
        entry = Index(self.home, "skim", Skim).entry([path])
        if entry.value:
            return entry.value
        skim = entry.earlier if entry.earlier and not entry.earlier.bookmark.mid_line else Skim()
        file = JsonlFile(path, skim.bookmark)
        try:
            file.feed(skim.take)
            may_grow = time.time() - path.stat().st_mtime < _MAY_GROW_SECONDS
        except OSError as error:
            if own:
                raise UserError(f"cannot read {path}: {error.strerror}") from None
            file.skip(error)
            return skim
        return entry.keep(skim) if may_grow else skim


def _add(session: Session, records: Iterator[TurnRecord], earlier: dict[str, int]) -> dict[str, int]:
    """Add one file's turns, and return their places. A subagent's file may copy its parent's replies."""
    places = {}
    for record in records:
        key = request_key(record.id, record.usage, (record.started or 0) + record.seconds)
        if key not in earlier:
            places[key] = len(session.turns)
            session.turns.append(Turn(record, _UNREAD))
        elif _output(record) > _output(session.turns[earlier[key]].record):
            session.turns[earlier[key]] = Turn(record, _UNREAD)
    return places


def _output(record: TurnRecord) -> int:
    return record.usage.output if record.usage else 0


def _thread(name: str) -> Thread:
    if name == OWN_CALLS:
        return Thread(SIDE, ThreadKind.SIDE)
    return Thread(name, ThreadKind.MAIN if name == MAIN else ThreadKind.SUBAGENT)
