"""Where one thread stands, read from the client's transcript as it grows, without keeping its text."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cgtui.agents.claude.rows import RowMessage, TranscriptRow, read_row
from cgtui.model.jsonl import JsonlFile, checked_usage, epoch
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.levers import ThreadState
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import MAIN
from cgtui.model.wire.usage import read_usage, single_pass

_BUSY = re.compile(r"^(?:API Error:? )?[45]29\b|overloaded|rate.limit|hit your .*limit", re.IGNORECASE)
_BYTES_A_TOKEN = 3
_LARGEST_BLOCK = 25_000  # tokens; an image's bytes say nothing of its size


class Latest(NamedTuple):
    """What is known of a thread's latest request, beyond its bill."""

    model: str = ""
    calls: int = 0  # tool calls in the reply
    replied: float = 0  # when the latest reply came
    failed: bool = False  # in a way that a context which is too long could have caused


def is_busy(error: str) -> bool:
    """Whether an error is of a provider that is overloaded, or of a limit on the rate."""
    return _BUSY.search(error) is not None


class ThreadTail:
    """One thread of a transcript. The client writes it about a tenth of a second late."""

    def __init__(self, transcript: Path, thread: str, prices: PriceBook) -> None:
        self.state, self.latest = ThreadState(), Latest()
        self.unanswered = False  # it ends with a request
        self.switched_model = False  # these two are since the latest reply
        self.added_tokens = 0
        self._transcript, self._thread, self._prices = transcript, thread, prices
        self._file: JsonlFile | None = None
        self._reply, self._before = "", ThreadState()  # the latest reply's id, and the state before it
        self._sent: float | None = None

    def refresh(self) -> None:
        with suppress(OSError, StopIteration):  # there may be none yet
            if self._file is None or self._file.shrank:
                self._file, self.state = JsonlFile(self._path()), ThreadState()
            self._file.feed(self._take)

    def _path(self) -> Path:
        if self._thread == MAIN:
            return self._transcript
        files = (self._transcript.with_suffix("") / "subagents").rglob("*.jsonl")
        return next(each for each in files if each.stem == f"agent-{self._thread}")

    def _take(self, line: bytes) -> None:
        row = read_row(line)
        if row.is_sidechain and self._thread == MAIN:
            return
        if row.is_api_error_message:
            self.latest = self.latest._replace(failed=not is_busy(row.text))
        elif row.type == "assistant" and row.message:
            self._take_reply(row, row.message)
        elif row.type == "api-request":
            self.unanswered, self._sent = True, epoch(row.timestamp)
        elif row.type == "user" or row.subtype == "local_command":
            self.unanswered, self._sent = False, epoch(row.timestamp)
            self.switched_model |= b"<command-name>/model<" in line
            sizes = (len(str(block)) // _BYTES_A_TOKEN for block in row.blocks)
            self.added_tokens += sum(min(size, _LARGEST_BLOCK) for size in sizes)

    def _take_reply(self, row: TranscriptRow, said: RowMessage) -> None:
        """A reply has a row for each block, and each repeats the usage."""
        usage = single_pass(read_usage(checked_usage(said.usage) or {}))
        if not usage.context:  # the client made it up, or carried it over a compaction
            return
        model, at, calls = said.model or "", self.state.at, self.latest.calls
        if said.id != self._reply:
            self._reply, self._before, at, calls = said.id or "", self.state, self._sent, 0
            self.added_tokens = 0
        calls += sum(block.get("type") == "tool_use" for block in row.blocks)
        ttl = "1h" if usage.cache_write_1h else "5m" if usage.cache_write else self._before.ttl
        request = Request(model, EMPTY, params={"cache_control": {"ttl": ttl}} if ttl else {})
        stop_reason = said.stop_reason or "tool_use" * bool(calls)
        self.state = self._before.after(request, usage, at, self._prices.rates(model, at), stop_reason)
        self.latest = Latest(model, calls, epoch(row.timestamp) or 0)
        self.unanswered = self.switched_model = False
