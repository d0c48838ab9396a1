"""A whole session in one file, to be read on another machine.

The file is two lines of JSON, compressed with Zstandard: a header that every version can read,
then the session, in which each message and each history stands once.
"""

from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import zstandard

from cgtui.errors import UserError
from cgtui.history.files import agent_of_export
from cgtui.model.session.parts import message_from, name_of, session_histories, session_messages
from cgtui.model.session.record import Form, Record, SweepRecord, TurnRecord
from cgtui.model.session.session import Event, Session, Source, Turn
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.jsontext import Json, dumps, loads, loads_as, utf8
from cgtui.model.wire.request import Request
from cgtui.textfile import write_output

FORMAT, VERSION = "cgtui-session", 1
_MOST_MEGABYTES = 1000  # unpacked


class _ExportedTurn(Record, frozen=True, kw_only=True):
    """A turn whose numbers are positions in `histories` (from 1; 0 is the empty one) and in `messages`."""

    record: TurnRecord
    model: str
    params: Json
    history: int
    tools: int
    system: int
    reply: int | None


class _ExportedSession(Record, frozen=True, kw_only=True):
    id: str
    source: Source
    project: str
    simulated: bool
    skipped_lines: int
    events: list[Event]
    inherited: list[Form]
    inherited_sweeps: list[SweepRecord]
    messages: list[tuple[str, str]]  # role, and the JSON exactly as it was sent
    histories: list[tuple[int, int]]  # an earlier history, and the message that follows it
    turns: list[_ExportedTurn]


def write_export(session: Session, path: Path) -> None:
    """Write the session as it is. Mask it first if it may hold secrets."""
    header = {"format": FORMAT, "version": VERSION, "agent": session.agent}
    lines = dumps(header) + b"\n" + dumps(_packed(session)) + b"\n"
    write_output(path, zstandard.ZstdCompressor(level=6, write_checksum=True).compress(lines))


def read_export(path: Path) -> Session:
    try:
        with zstandard.open(path) as file:  # measured first, so that a refusal takes no memory
            if any(islice(iter(partial(file.read, 10**6), b""), _MOST_MEGABYTES, None)):
                raise UserError(f"{path} unpacks to more than the limit of {_MOST_MEGABYTES:,} MB")
        with zstandard.open(path) as file:
            header, _, body = file.read().partition(b"\n")
        if not body:
            raise ValueError("it ends too soon")
        match loads(header):
            case {"format": str(name), "version": int(version)} if name == FORMAT:
                if version > VERSION:
                    newer = f"{path} is in export format {version}, and this cgtui reads {VERSION}"
                    raise UserError(f"{newer}; upgrade cgtui")
                return replace(_unpacked(loads_as(body, _ExportedSession)), agent=agent_of_export(path))
        raise ValueError("its header is missing")
    except (zstandard.ZstdError, ValueError, IndexError) as error:
        raise UserError(f"{path} is damaged, or is not a file from `cgtui export`: {error}") from None


def _packed(session: Session) -> _ExportedSession:
    messages, histories = session_messages(session), session_histories(session)
    message_at = {name_of(message): at for at, message in enumerate(messages)}
    history_at = {history.id: at for at, history in enumerate([EMPTY, *histories])}
    return _ExportedSession(
        id=session.id,
        source=session.source,
        project=session.project,
        simulated=session.simulated,
        skipped_lines=session.skipped_lines,
        events=session.events,
        inherited=list(session.inherited.values()),
        inherited_sweeps=list(session.inherited_sweeps.values()),
        messages=[(message.role, message.raw.decode("utf-8", "surrogatepass")) for message in messages],
        histories=[
            (history_at[history.parent.id], message_at[name_of(history.message)]) for history in histories
        ],
        turns=[
            _ExportedTurn(
                record=turn.record,
                model=turn.request.model,
                params=turn.request.params,
                history=history_at[turn.request.history.id],
                tools=message_at[name_of(turn.request.tools)],
                system=message_at[name_of(turn.request.system)],
                reply=message_at[name_of(turn.reply)] if turn.reply else None,
            )
            for turn in session.turns
        ],
    )


def _unpacked(body: _ExportedSession) -> Session:
    messages = [message_from(role, utf8(raw)) for role, raw in body.messages]
    histories = [EMPTY]
    for parent, message in body.histories:
        histories.append(histories[parent].then(messages[message]))
    turns = [
        Turn(
            turn.record,
            Request(
                turn.model, histories[turn.history], messages[turn.tools], messages[turn.system], turn.params
            ),
            None if turn.reply is None else messages[turn.reply],
        )
        for turn in body.turns
    ]
    return Session(
        body.id,
        body.source,
        body.project,
        turns,
        body.events,
        inherited={form.key: form for form in body.inherited},
        inherited_sweeps={sweep.anchor: sweep for sweep in body.inherited_sweeps},
        skipped_lines=body.skipped_lines,
        simulated=body.simulated,
    )
