"""A session with its likely secrets masked, and its forms still tied to their results."""

import re
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from cgtui.engine.record import Form, SweepRecord
from cgtui.engine.session import Event, Session, Turn
from cgtui.importers.parts import message_from, name_of, session_histories, session_messages
from cgtui.importers.secrets import Masker, map_texts
from cgtui.wire.history import EMPTY
from cgtui.wire.jsontext import dumps, loads
from cgtui.wire.message import Message

T = TypeVar("T")

_DIGEST = re.compile(r"[0-9a-f]{32}")
_ABOUT_THE_USER = ("metadata", "safeguards")  # request fields with device ids and local settings


def masked(session: Session) -> tuple[Session, int]:
    """The masked copy, and how many different secrets were found."""
    masker = Masker()
    for message in session_messages(session):
        masker.learn(loads(message.raw))
    for turn in session.turns:
        masker.learn([msgspec.to_builtins(turn.record), turn.request.params])
    masker.learn(msgspec.to_builtins([session.events, session.inherited, session.inherited_sweeps]))
    return _Copier(masker).session(session), masker.count


class _Copier:
    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._messages: dict[tuple[str, str], Message] = {}
        self._histories = {EMPTY.id: EMPTY}
        self._renamed: dict[str, str] = {}  # records name results and histories by digests of their text

    def session(self, session: Session) -> Session:
        self._messages = {name_of(message): self._message(message) for message in session_messages(session)}
        for history in session_histories(session):
            copy = self._histories[history.parent.id].then(self._messages[name_of(history.message)])
            self._histories[history.id] = copy
            self._renamed |= zip(history.lineages, copy.lineages, strict=True)
        forms = self._record(list(session.inherited.values()), list[Form])
        sweeps = self._record(list(session.inherited_sweeps.values()), list[SweepRecord])
        return replace(
            session,
            turns=list(map(self._turn, session.turns)),
            events=self._record(session.events, list[Event]),
            inherited={form.key: form for form in forms},
            inherited_sweeps={sweep.anchor: sweep for sweep in sweeps},
        )

    def _message(self, message: Message) -> Message:
        data = loads(message.raw)
        if (hidden := self._masker.mask(data)) == data:
            return message
        copy = message_from(message.role, dumps(hidden))
        for old, new in zip(message.blocks, copy.blocks, strict=True):
            if old.result and new.result:
                self._renamed[old.result.digest] = new.result.digest
        return copy

    def _turn(self, turn: Turn) -> Turn:
        request = turn.request
        params = {name: value for name, value in request.params.items() if name not in _ABOUT_THE_USER}
        request = replace(
            request,
            history=self._histories[request.history.id],
            tools=self._messages[name_of(request.tools)],
            system=self._messages[name_of(request.system)],
            params=self._masker.mask(params),
        )
        reply = turn.reply and self._messages[name_of(turn.reply)]
        return Turn(self._record(turn.record, type(turn.record)), request, reply)

    def _record(self, record: Any, kind: type[T]) -> T:
        hidden = self._masker.mask(msgspec.to_builtins(record))
        return msgspec.convert(map_texts(hidden, self._rename), kind)

    def _rename(self, text: str, field: str) -> str:
        return _DIGEST.sub(lambda found: self._renamed.get(found[0], found[0]), text)
