"""Counting each request once, though forks copy it and a capture and a transcript both record it."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Sequence, Set
from dataclasses import replace

from cgtui.engine.session import Session, Turn
from cgtui.wire.usage import request_key

_Keyed = tuple[Turn, set[str]]  # a turn, and the key of each record of it


def count_once(records: Sequence[Session], seen: Set[str]) -> tuple[Session, set[str]]:
    """One session without the requests whose keys are in `seen`, and the keys of all its requests.

    `records` is the session, or its transcript and then its capture.
    """
    session, turns = _merged(*records) if len(records) > 1 else (records[0], _keyed(records[0]))
    session.turns = [turn for turn, keys in turns if seen.isdisjoint(keys)]
    session.copied = [turn for turn, keys in turns if not seen.isdisjoint(keys)]
    if session.copied:
        last = max(turn.record.started or 0 for turn in session.copied)
        session.events = [event for event in session.events if event.at > last]
    return session, {key for _, keys in turns for key in keys}


def _keyed(session: Session) -> list[_Keyed]:
    keyed = []
    for turn in session.turns:
        record = turn.record
        key = request_key(record.id, record.usage, (record.started or 0) + record.seconds)
        keyed.append((turn, {key} - {""}))
    return keyed


def _merged(transcript: Session, capture: Session) -> tuple[Session, list[_Keyed]]:
    """The capture, which says more of each turn, with the turns that went past the proxy.

    The two time a reply differently, so they are paired without the clock: by id, or where a
    gateway repeats ids, by the rest of the key and in order.
    """
    counts = (Counter(turn.record.id for turn in each.turns) for each in (transcript, capture))
    repeated = {name for count in counts for name, times in count.items() if times > 1}

    def name_of(turn: Turn) -> str:
        record = turn.record
        return request_key(record.id, record.usage if record.id in repeated else None, None)

    captured, missed = _keyed(capture), []
    waiting: dict[str, deque[set[str]]] = defaultdict(deque)
    for turn, keys in captured:
        waiting[name_of(turn)].append(keys)
    for turn, keys in _keyed(transcript):
        if twins := waiting[name_of(turn)]:
            twins.popleft().update(keys)
        else:
            missed.append((turn, keys))
    session = replace(
        capture,
        events=sorted([*transcript.events, *capture.events], key=lambda event: event.at),
        skipped_lines=transcript.skipped_lines,
        first_skipped=transcript.first_skipped,
    )
    return session, list(heapq.merge(missed, captured, key=lambda pair: pair[0].record.started or 0))
