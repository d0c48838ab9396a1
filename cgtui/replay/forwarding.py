"""Requests as the provider reads them, built at the cost of only what is new."""

from dataclasses import dataclass, field, replace

from cgtui.wire.history import EMPTY, History
from cgtui.wire.message import Message
from cgtui.wire.request import Request
from cgtui.wire.splice import Edits, MessageEdit, edit_message, forwarded


@dataclass(slots=True)
class Forwarder:
    """Gives what `splice.forwarded` gives, for one thread's requests in turn."""

    _history: History = EMPTY
    _edits: dict[int, MessageEdit] = field(default_factory=dict)
    _built: list[History] = field(default_factory=lambda: [EMPTY])  # by the depth that the client sent

    def forward(self, request: Request, edits: Edits) -> Request:
        del self._built[self._reusable(request.history, edits.messages) + 1 :]
        for prefix in request.history.since(len(self._built) - 1):
            self._built.append(_extended(self._built[-1], prefix, edits.messages.get(prefix.depth - 1)))
        self._history, self._edits = request.history, edits.messages
        if edits.split:
            request = forwarded(request, Edits(split=edits.split))
        return replace(request, history=self._built[-1]) if edits.messages else request

    def _reusable(self, history: History, edits: dict[int, MessageEdit]) -> int:
        """How many messages are as they were last time, cache marks and edits included."""
        earlier = self._history
        while history.id != earlier.id:
            if history.depth >= earlier.depth:
                history = history.parent
            else:
                earlier = earlier.parent
        changed = edits.keys() ^ self._edits.keys()
        if not self._edits.items() <= edits.items():
            changed |= {index for index, edit in self._edits.items() if edits.get(index) != edit}
        return min([history.depth, *changed])


def _extended(built: History, prefix: History, edit: MessageEdit | None) -> History:
    if edit is None:
        return prefix if built.id == prefix.parent.id else built.then(prefix.message)
    edited = edit_message(prefix.message, edit)
    return built.then(Message.parse(edited)) if edited else built
