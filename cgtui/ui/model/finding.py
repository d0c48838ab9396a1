"""Searching a session's text, and listing the places worth a jump."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from cgtui.agents.agent import SearchText
from cgtui.agents.claude.remarks import remarks
from cgtui.engine.components.extract_llm.gates import FAILURES
from cgtui.engine.components.gates import CACHED_PREFIX
from cgtui.ledger.conversation import Conversation
from cgtui.ledger.ledger import Entry
from cgtui.model.session.record import Result
from cgtui.model.session.session import Turn
from cgtui.model.wire.threads import ThreadKind
from cgtui.search.query import Query
from cgtui.ui.model.parts import Part, head_parts, message_parts


class Place(NamedTuple):
    """A turn, or one of its blocks."""

    position: int  # of a turn
    key: str = ""  # of one of its blocks


class Matches(Struct):
    """The places that a search or a jump found, and which of them the user is at."""

    title: str
    places: list[Place]
    pattern: re.Pattern[str] | None = None
    ranked: bool = False  # otherwise they are in the order of their turns
    at: int = -1

    def step(self, position: int, direction: int) -> Place:
        """The next place after the last one, or after turn `position` if the user has moved. It wraps."""
        if self.at >= 0 and self.places[self.at].position == position:
            self.at = (self.at + direction) % len(self.places)
        elif self.ranked:
            self.at = 0
        else:
            # The turn that is on screen is no place to jump forwards to, though its blocks are.
            here = Place(position, "") if direction > 0 else None
            earlier = sum(place.position < position or place == here for place in self.places)
            self.at = (earlier - (direction < 0)) % len(self.places)
        return self.places[self.at]


class Sought(NamedTuple):
    """A hit of a search of all history, at which a session opens."""

    query: Query
    text: SearchText


def around(turns: Sequence[Turn], sought: Sought) -> Matches:
    """The blocks that match a query, at the one that was hit."""
    query, hit = sought
    pattern = query.phrase if query.phrase.search(hit.text) else query.pattern
    found: dict[tuple[str, str], tuple[Place, str]] = {}
    for position, identity, text in _texts(turns):
        if identity not in found and pattern.search(text) and query.matches(text):
            found[identity] = Place(position, identity[1]), text

    def seconds_from(position: int) -> float:
        record = turns[position].record
        began, at = record.started or 0, hit.at or 0
        return max(began - at, at - began - record.seconds, 0)

    def distance(each: tuple[Place, str]) -> tuple[bool, bool, float]:
        place, text = each
        is_call = place.key == hit.id if hit.kind == "call" else place.key.startswith(f"{hit.id}:")
        return not is_call, hit.text.strip() not in text, seconds_from(place.position)

    # A result or a prompt that no reply followed is in no turn.
    nearest = Place(min(range(len(turns)), key=seconds_from)), ""
    best = min([*found.values(), nearest], key=distance)[0]
    places = sorted({best, *(place for place, _ in found.values())})
    return Matches(f"/{query.typed}", places, pattern, at=places.index(best))


def search(turns: Sequence[Turn], words: str) -> Matches:
    """Each block that holds `words` in any of its forms, at the first turn that held it."""
    pattern = re.compile(re.escape(words), 0 if words != words.lower() else re.IGNORECASE)
    places: dict[tuple[str, str], Place] = {}
    for position, identity, text in _texts(turns):
        if identity not in places and pattern.search(text):
            places[identity] = Place(position, identity[1])
    return Matches(f"/{words}", list(places.values()), pattern)


def _texts(turns: Sequence[Turn]) -> Iterator[tuple[int, tuple[str, str], str]]:
    read: set[str] = set()  # histories and heads
    for position, turn in enumerate(turns):
        request, start = turn.request, turn.request.history.depth
        for prefix in request.history.prefixes():
            if prefix.key in read:
                break
            read.add(prefix.key)
            start -= 1
        head = request.tools.id + request.system.id
        for part in (*(() if head in read else head_parts(turn)), *message_parts(turn, start)):
            subject = part.block.call.subject if part.block.call else part.block.name
            yield position, _identity(part), f"{subject}\n{part.text}"
        read.add(head)
        for trail in turn.record.decision.all_trails:
            yield position, ("", trail.form.key), f"{trail.form.text or ''}\n{trail.hook_original}"


def _identity(part: Part) -> tuple[str, str]:
    """A key under which a reply and its copy in the next request count as one match."""
    spoken = part.kind in ("user", "assistant")
    return part.before.lineage if spoken else "", part.key


def misses(entry: Entry) -> list[str]:
    return [""] if entry.label.is_miss else []


def prompts(entry: Entry) -> list[str]:
    typed = entry.turn.record.thread.kind is ThreadKind.MAIN
    return [""] if typed and any(each.kind == "typed" for each in remarks(entry.turn)) else []


def reductions(entry: Entry) -> list[str]:
    return [trail.form.key for trail in entry.turn.record.decision.all_trails if trail.form.removed]


def rejections(entry: Entry) -> list[str]:
    """Programs that failed, and changes that were undone."""
    decision = entry.turn.record.decision
    undone = (Result.REVERTED, Result.DISCARDED)
    keys = [call.candidate for call in decision.calls if call.reason]
    for trail in decision.all_trails:
        keys += (trail.form.key for step in trail.steps if step.result in undone or step.gate in FAILURES)
    return list(dict.fromkeys(keys))


def decided_by(component: str = "", gate: str = "") -> Callable[[Entry], list[str]]:
    """Candidates that stopped at `gate`; with no gate, those that `component` acted on."""

    def keys(entry: Entry) -> list[str]:
        decision = entry.turn.record.decision
        if gate == CACHED_PREFIX.name and decision.frozen_candidates:
            return [""] if component in ("", *decision.ran) else []
        steps = [(trail.form.key, step) for trail in decision.all_trails for step in trail.steps]
        steps += [("", decision.split)] if decision.split else []
        return [key for key, step in steps if component in ("", step.component) and step.gate == gate]

    return keys


def places(title: str, entries: Sequence[Entry], keys: Callable[[Entry], list[str]]) -> Matches:
    return Matches(title, [Place(entry.position, key) for entry in entries for key in keys(entry)])


def costliest(entries: Sequence[Entry]) -> Matches:
    ranked = sorted(entries, key=lambda entry: -(entry.spend or 0))
    return Matches("most expensive turns", [Place(entry.position) for entry in ranked], ranked=True)


def costliest_prompts(conversation: Conversation) -> Matches:
    return Matches(
        "most expensive prompts", [Place(each.opening) for each in conversation.costliest], ranked=True
    )
