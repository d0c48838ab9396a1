"""Requests captured on the wire, one `{ts, request, usage}` object a line."""

import sys
from collections.abc import Callable
from pathlib import Path

from cgtui.model.jsonl import checked_usage, epoch
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Turn
from cgtui.model.wire.jsontext import digest, loads, member_spans
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.threads import thread_of
from cgtui.model.wire.usage import read_bill


class WireLog:
    """A parser that turns a wire capture's lines into a session's turns."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._requests = RequestReader(budget=sys.maxsize)  # the session holds every history anyway
        self._published = 0

    def begin(self, path: Path) -> Callable[[bytes], None]:
        return self.take

    def take(self, line: bytes) -> None:
        parts = {name: line[start:end] for name, (start, end) in member_spans(line).items()}
        if "request" not in parts:
            raise ValueError("it has no `request`")
        request = self._requests.read(parts["request"]).request
        bill = read_bill({"model": request.model, "usage": checked_usage(loads(parts.get("usage", b"null")))})
        record = TurnRecord(
            uid=digest(str(len(self.session.turns)), line)[:24],
            thread=thread_of(request, {}),
            model=bill.model,
            started=epoch(loads(parts.get("ts", b"null"))),
            usage=bill.usage,
        )
        self.session.simulated |= parts.get("simulated") == b"true"
        self.session.turns.append(Turn(record, request))

    def publish(self) -> int:
        turns = self.session.turns
        kept, self._published = self._published, len(turns)
        # Recorders write a line when its reply ends, and some logs are saved newest first.
        if all(turn.record.started is not None for turn in turns[kept:]):
            turns[kept:] = sorted(turns[kept:], key=lambda turn: turn.record.started or 0)
        return kept
