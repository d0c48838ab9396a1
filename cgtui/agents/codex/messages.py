"""The second stage of reading a rollout: the request and the reply of each turn."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path

from cgtui.agents.codex.bills import BillReader, Shared
from cgtui.agents.codex.items import Said, replied_in, sent_in, text_block, tools_in
from cgtui.agents.codex.layout import rollout_beside
from cgtui.agents.codex.remarks import as_parts
from cgtui.agents.codex.rows import HistoryBase, Kind, SessionMeta, payload_of
from cgtui.model.jsonl import lines_of, open_jsonl
from cgtui.model.session.session import Session
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.jsontext import Json, dumps
from cgtui.model.wire.message import Message
from cgtui.model.wire.request import NO_SYSTEM, NO_TOOLS, Request


class MessageReader(BillReader):
    """A reader whose turns hold their requests and replies."""

    def __init__(self, shared: Shared, path: Path, *, is_main: bool) -> None:
        super().__init__(shared, path, is_main=is_main)
        self._history, self._tools, self._system = EMPTY, NO_TOOLS, NO_SYSTEM
        self._inputs: list[Said] = []  # that come before the open reply, and are not in the history yet
        self._reply: list[Json] = []
        self._later: list[Said] = []  # that arrived while it was open

    def _header(self, meta: SessionMeta, line: bytes) -> None:
        super()._header(meta, line)
        match payload_of(line, dict):
            case {"base_instructions": {"text": str(text)}}:
                self._system = Message.section("system", dumps([text_block(text)]))
        if meta.history_base and meta.history_base.thread_id < meta.id:
            self._inherit(meta.history_base)

    def _inherit(self, base: HistoryBase) -> None:
        """A fork copies nothing, so its conversation so far is read from its parent's rollout."""
        if (path := rollout_beside(self._path, base.thread_id)) is None:
            return
        apart = Shared(Session(base.thread_id, self._shared.session.source))
        parent, left = MessageReader(apart, path, is_main=True), base.end_byte_offset
        with suppress(OSError), open_jsonl(path) as file:
            for line in lines_of(file):
                if (left := left - len(line)) < 0:
                    break
                with suppress(ValueError):
                    parent.take(line)
        parent._end_reply()
        self._history, self._tools, self._inputs = parent._history, parent._tools, parent._inputs

    def _item(self, kind: Kind, line: bytes) -> None:
        item = payload_of(line, dict)
        if self._replaying and self._later and kind.is_reply:  # a replay may hold no bills to end replies
            self._end_reply()
        super()._item(kind, line)
        self._add(item)

    def _add(self, item: Json) -> None:
        if item.get("type") == "additional_tools":
            tools = {tool["name"]: tool for tool in [*self._tools.content, *tools_in(item.get("tools"))]}
            self._tools = Message.section("tools", dumps(list(tools.values())))
        elif Kind.of(item).is_reply:
            self._reply += replied_in(item)
        else:
            # A current client sends its instructions as a message, and also keeps them in the header.
            said = [each for each in sent_in(item) if each[1].get("text") != self._system.text]
            (self._later if self._reply else self._inputs).extend(said)

    def _compacted(self, line: bytes) -> None:
        super()._compacted(line)
        payload = payload_of(line, dict)
        self._history, self._inputs = EMPTY, []
        for item in as_parts(payload.get("replacement_history")):
            if self._reply and item.get("role") != "assistant":
                self._end_reply()
            self._add(item)
        self._end_reply()
        if not self._inputs and isinstance(summary := payload.get("message"), str) and summary:
            self._inputs.append(("system", text_block(summary)))
        # The user's earlier prompts are kept word for word, and must not pass for new ones.
        self._inputs = [("system", block) for _, block in self._inputs]

    def _exchange(self, model: str) -> tuple[Request, Message | None]:
        self._history, self._inputs = _with(self._history, self._inputs), []
        request = Request(model, self._history, self._tools, self._system)
        return request, self._close_reply()

    def _end_reply(self) -> None:
        super()._end_reply()
        self._close_reply()

    def _close_reply(self) -> Message | None:
        if not self._reply:
            return None
        reply = Message.of({"role": "assistant", "content": self._reply})
        self._history = _with(self._history, self._inputs).then(reply)
        self._inputs, self._reply, self._later = self._later, [], []
        return reply


def _with(history: History, inputs: list[Said]) -> History:
    for role, run in groupby(inputs, lambda said: said[0]):
        history = history.then(Message.of({"role": role, "content": [block for _, block in run]}))
    return history
