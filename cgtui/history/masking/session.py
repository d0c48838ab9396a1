"""Copies a session with its likely secrets masked, keeping each form tied to its result."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum
from functools import cache
from itertools import islice
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from cgtui.errors import UserError
from cgtui.history.masking.calls import secrets_printed
from cgtui.history.masking.masker import Masker
from cgtui.history.masking.names import secrets_named
from cgtui.history.masking.patterns import secrets_in
from cgtui.history.masking.randomness import random_spans
from cgtui.model.session.parts import message_from, name_of, session_histories, session_messages
from cgtui.model.session.session import Session, Turn
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.jsontext import dumps, loads
from cgtui.model.wire.message import Message

T = TypeVar("T")
Change = Callable[[str], str]

_DIGEST = re.compile(r"[0-9a-f]{32}")
_ABOUT_THE_USER = ("metadata", "safeguards")  # request fields with device ids and local settings
# A password may be any word, such as "user" or "main". Masked in these fields, it would break the session.
_API_STRUCTURE = {"type", "role", "id", "tool_use_id", "name", "model", "media_type", "cache_control"}
_API_STRUCTURE |= {"encrypted_content", "encrypted_index"}
_RECORD_STRUCTURE = {"uid", "id", "turn", "session", "thread", "model", "stop_reason", "miss_reason", "usage"}
_RECORD_STRUCTURE |= {"component", "ran", "gate", "reason", "tool", "read_back", "original", "signatures"}
_RECORD_LINKS = {"key", "candidate", "points_at", "anchor", "sweeps"}  # made of digests of text
_OPAQUE = ("thinking", "redacted_thinking", "base64")  # types whose `signature` or `data` is not text
# Every random string is masked where it stands whole. So many are also followed into other spellings.
_RANDOM_FOLLOWED, _LONGEST_FOLLOWED = 2000, 200


def masked(session: Session) -> tuple[Session, int]:
    """The masked copy, and how many different secrets were found."""
    try:
        masker = masker_for(session)
        return _Copier(masker).session(session), masker.count
    except RecursionError:
        raise UserError(
            "cannot mask this session: a tool's input or result is nested hundreds of levels deep."
            " --no-mask exports it with any secrets that it holds"
        ) from None


def masker_for(session: Session) -> Masker:
    """A masker for the secrets that are found anywhere in the session."""
    messages = session_messages(session)
    found, random = list(_printed_secrets(messages)), list[str]()

    @cache
    def search(text: str) -> str:
        found.extend(secrets_in(text))
        spans = islice(random_spans(text), _RANDOM_FOLLOWED - len(random))
        random.extend(text[start:end] for start, end in spans if end - start <= _LONGEST_FOLLOWED)
        return text

    contents = [loads(message.raw) for message in messages]
    for value in (*contents, *(turn.request.params for turn in session.turns)):
        found.extend(_secret_members(value))
        _map_json(value, search)
    records = [turn.record for turn in session.turns]
    _map_record([records, session.events, session.inherited, session.inherited_sweeps], search, str)
    return Masker(found + random)


class _Copier:
    """Copies one session through a masker."""

    def __init__(self, masker: Masker) -> None:
        self._mask = cache(masker.mask)
        self._messages: dict[tuple[str, str], Message] = {}
        self._histories = {EMPTY.id: EMPTY}
        self._renamed: dict[str, str] = {}  # records name results and histories by digests of their text

    def session(self, session: Session) -> Session:
        self._messages = {name_of(message): self._message(message) for message in session_messages(session)}
        for history in session_histories(session):
            copy = self._histories[history.parent.id].then(self._messages[name_of(history.message)])
            self._histories[history.id] = copy
            self._renamed |= zip(history.lineages, copy.lineages, strict=True)
        forms = self._record(list(session.inherited.values()))
        sweeps = self._record(list(session.inherited_sweeps.values()))
        return replace(
            session,
            project=self._mask(session.project),
            first_skipped=self._mask(session.first_skipped),
            turns=list(map(self._turn, session.turns)),
            events=self._record(session.events),
            inherited={form.key: form for form in forms},
            inherited_sweeps={sweep.anchor: sweep for sweep in sweeps},
        )

    def _message(self, message: Message) -> Message:
        data = loads(message.raw)
        if (hidden := _map_json(data, self._mask)) == data:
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
            params=_map_json(params, self._mask),
        )
        reply = turn.reply and self._messages[name_of(turn.reply)]
        return Turn(self._record(turn.record), request, reply)

    def _record(self, record: T) -> T:
        copy: T = _map_record(record, self._mask, self._rename)
        return copy

    def _rename(self, text: str) -> str:
        return _DIGEST.sub(lambda found: self._renamed.get(found[0], found[0]), text)


def _printed_secrets(messages: list[Message]) -> Iterator[str]:
    blocks = [block for message in messages for block in message.blocks]
    calls = {block.call.id: block.call for block in blocks if block.call}
    for block in blocks:
        if block.result and (call := calls.get(block.result.call_id)):
            yield from secrets_printed(call, block.result.text)


def _secret_members(value: Any) -> Iterator[str]:
    """The secrets that only the JSON around them gives away, as in a tool's input."""
    if isinstance(value, dict):
        for name, item in (*value.items(), (value.get("name") or value.get("key"), value.get("value"))):
            if isinstance(name, str) and isinstance(item, str | int):
                yield from secrets_named(name, str(item))
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _secret_members(item)


def _map_json(value: Any, change: Change) -> Any:
    """A copy of a part of a request or reply, with each text changed and the API's structure kept."""
    if isinstance(value, list):
        return [_map_json(item, change) for item in value]
    if not isinstance(value, dict):
        return change(value) if isinstance(value, str) else value
    kept = _API_STRUCTURE | {"signature", "data"} if value.get("type") in _OPAQUE else _API_STRUCTURE
    return {
        name: item if name in kept else (_map_input if name == "input" else _map_json)(item, change)
        for name, item in value.items()
    }


def _map_input(value: Any, change: Change) -> Any:
    """A copy of a tool's input, where any name or number may be a secret too."""
    if isinstance(value, list):
        return [_map_input(item, change) for item in value]
    if isinstance(value, dict):
        return {change(name): _map_input(item, change) for name, item in value.items()}
    if isinstance(value, str | int) and (changed := change(str(value))) != str(value):
        return changed
    return value


def _map_record(value: Any, change: Change, relink: Change) -> Any:
    """A copy of cgtui's own records. A field that is not known to be structure counts as text."""
    if isinstance(value, msgspec.Struct):
        fields = {
            name: _map_record(getattr(value, name), relink if name in _RECORD_LINKS else change, relink)
            for name in _text_fields(type(value))
        }
        return msgspec.structs.replace(value, **fields)
    if isinstance(value, dict):
        return {name: _map_record(item, change, relink) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_record(item, change, relink) for item in value)
    return change(value) if isinstance(value, str) and not isinstance(value, Enum) else value


@cache
def _text_fields(kind: type[msgspec.Struct]) -> list[str]:
    return [
        field.name
        for field in msgspec.structs.fields(kind)
        if field.name not in _RECORD_STRUCTURE
        and not any(get_origin(option) is Literal for option in (field.type, *get_args(field.type)))
    ]
