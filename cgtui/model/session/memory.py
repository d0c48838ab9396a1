"""What the engine must remember across requests, and an implementation in memory for replay."""

from collections.abc import Collection, Iterable
from pathlib import PurePath
from typing import Generic, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from cgtui.model.session.levers import ThreadState
from cgtui.model.session.record import Form, PluginResult, Record, SweepRecord
from cgtui.model.wire.message import Ttl

T = TypeVar("T")


class Unavailable(Exception):
    """The memory cannot be read or written just now."""


class StoredValue(NamedTuple, Generic[T]):
    """A form or sweep as the memory holds it."""

    value: T
    settled: bool  # a request that carried it has succeeded; until then it is provisional


class CacheUse(Record, frozen=True, kw_only=True):
    """The last successful request that held some prefix."""

    at: float | None = None
    ttl: Ttl | None = None
    cached_tokens: int = 0
    state: ThreadState | None = None  # of its thread, afterwards


class Settlement(Struct, frozen=True):
    """What a request's success makes final."""

    forms: list[Form] = []  # each takes the place of its provisional self
    sweep: str = ""  # an anchor
    undone_sweep: str = ""
    cache_uses: dict[str, CacheUse] = {}


class Memory(Protocol):
    """The forms, sweeps and originals that outlive a request.

    Any method may raise `Unavailable`. Look-ups leave out what they do not find.
    """

    originals_dir: PurePath

    def forms(self, keys: Collection[str]) -> dict[str, StoredValue[Form]]: ...

    def sweeps(self, anchors: Collection[str]) -> dict[str, StoredValue[SweepRecord]]: ...

    def cache_uses(self, keys: Collection[str]) -> dict[str, CacheUse]: ...

    def plugin_results(self, call_ids: Collection[str]) -> dict[str, PluginResult]: ...

    def owner(self, original: str) -> str:
        """The component that pays for reading this original back, by the first form that named it."""

    def keep_original(self, original: str, text: str) -> None: ...

    def missing_originals(self, originals: Iterable[str]) -> list[str]: ...

    def claim(self, forms: Collection[Form]) -> dict[str, StoredValue[Form]]:
        """Keep the forms as provisional, and return what is kept: the first writer wins."""

    def claim_sweep(self, sweep: SweepRecord) -> SweepRecord: ...

    def settle(self, settlement: Settlement) -> None: ...


def original_name(original: str) -> str:
    return f"{original}.txt"


def original_path(originals_dir: PurePath, original: str) -> PurePath:
    return originals_dir / original_name(original)


def owners_of(forms: Iterable[Form]) -> list[tuple[str, str]]:
    return [(form.original, form.owner) for form in forms if form.original]


class InMemory:
    """A memory for replay. It keeps no original: its markers name files that would have been written."""

    def __init__(self, originals_dir: PurePath) -> None:
        self.originals_dir = originals_dir
        self._forms: dict[str, StoredValue[Form]] = {}
        self._sweeps: dict[str, StoredValue[SweepRecord]] = {}
        self._cache_uses: dict[str, CacheUse] = {}
        self._owners: dict[str, str] = {}

    def forms(self, keys: Collection[str]) -> dict[str, StoredValue[Form]]:
        return _found(self._forms, keys)

    def sweeps(self, anchors: Collection[str]) -> dict[str, StoredValue[SweepRecord]]:
        return _found(self._sweeps, anchors)

    def cache_uses(self, keys: Collection[str]) -> dict[str, CacheUse]:
        return _found(self._cache_uses, keys)

    def plugin_results(self, call_ids: Collection[str]) -> dict[str, PluginResult]:
        return {}

    def owner(self, original: str) -> str:
        return self._owners.get(original, "")

    def keep_original(self, original: str, text: str) -> None:
        pass

    def missing_originals(self, originals: Iterable[str]) -> list[str]:
        return []

    def claim(self, forms: Collection[Form]) -> dict[str, StoredValue[Form]]:
        self._note_owners(forms)
        return {form.key: self._forms.setdefault(form.key, StoredValue(form, False)) for form in forms}

    def claim_sweep(self, sweep: SweepRecord) -> SweepRecord:
        self._note_owners(trail.form for trail in sweep.trails)
        return self._sweeps.setdefault(sweep.anchor, StoredValue(sweep, False)).value

    def settle(self, settlement: Settlement) -> None:
        for form in settlement.forms:
            if form.key not in self._forms or not self._forms[form.key].settled:
                self._forms[form.key] = StoredValue(form, True)
        if settlement.sweep in self._sweeps:
            self._sweeps[settlement.sweep] = StoredValue(self._sweeps[settlement.sweep].value, True)
        if (undone := self._sweeps.get(settlement.undone_sweep)) and not undone.settled:
            del self._sweeps[settlement.undone_sweep]
        self._cache_uses.update(settlement.cache_uses)

    def _note_owners(self, forms: Iterable[Form]) -> None:
        for original, owner in owners_of(forms):
            self._owners.setdefault(original, owner)


def _found(table: dict[str, T], keys: Collection[str]) -> dict[str, T]:
    return {key: table[key] for key in keys if key in table}
