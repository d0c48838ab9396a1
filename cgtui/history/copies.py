"""Counting each request once, though forks and resumes copy it into several sessions."""

from array import array
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cgtui.model.tally import Tally


class Claims(NamedTuple):
    """What a session's records hold, whoever made the requests."""

    keys: "array[int]"  # of its requests
    tallies: "tuple[Tally, ...]"
    last: int | None  # the key of its main thread's last request


class Inherited(NamedTuple):
    """The part of a session's claims that earlier sessions are billed for."""

    keys: frozenset[int] = frozenset()
    tallies: "tuple[Tally, ...]" = ()  # earlier sessions' running totals, which its own include
    continues: str = ""  # the name of the session whose last request it copied, as a resume does

    @property
    def version(self) -> str:
        return repr((sorted(self.keys), self.tallies, self.continues))


class Owners:
    """Takes sessions oldest first. A request belongs to the first that holds it."""

    def __init__(self) -> None:
        self._keys: set[int] = set()
        self._tallies: defaultdict[float, list[Tally]] = defaultdict(list)
        self._ends: dict[int, tuple[int, str]] = {}  # by its last key: the rank and name of each session

    def add(self, name: str, claims: Claims) -> Inherited:
        copied = frozenset(self._keys.intersection(claims.keys))
        counts = dict.fromkeys(tally.since for tally in claims.tallies)
        tallies = tuple(tally for since in counts for tally in self._tallies[since])
        _, continues = max((self._ends[key] for key in copied if key in self._ends), default=(0, ""))
        self._keys.update(claims.keys)
        for tally in claims.tallies:
            self._tallies[tally.since].append(tally)
        if claims.last is not None:
            self._ends[claims.last] = len(self._keys), name
        return Inherited(copied, tallies, continues)
