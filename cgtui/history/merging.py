"""One session out of its transcript and its capture, without what it copied from earlier sessions."""

import heapq
from collections import Counter, defaultdict, deque
from dataclasses import replace

from xxhash import xxh3_64_intdigest

from cgtui.history.copies import Inherited
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Event, Session, Turn
from cgtui.model.tally import Billed, unlogged_calls
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.jsontext import utf8
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import UNLOGGED, ThreadKind
from cgtui.model.wire.usage import request_key

Keys = tuple[int, ...]  # one for each record of a request; none if it had no reply


def merged(transcript: Session | None, capture: Session | None) -> tuple[Session, list[Keys]]:
    """The session, and the keys of each of its turns.

    A capture says more of each turn, so the transcript adds only those that went past the proxy. The two
    time a reply differently, so they are paired without the clock: by id, or where a gateway repeats ids,
    by the rest of the key and in order. The client logs a call of its own, such as a compaction, without
    the reply's id, so that is paired by the size of its prompt.
    """
    if not (transcript and capture):
        only = transcript or capture
        assert only
        return only, [_keys(turn.record) for turn in only.turns]
    counts = [Counter(turn.record.id for turn in each.turns) for each in (transcript, capture)]
    repeated = {name for count in counts for name, times in count.items() if times > 1}
    shared = counts[0].keys() & counts[1].keys()

    def name_of(record: TurnRecord) -> str:
        prompt = record.usage.prompt if record.usage else 0
        if record.usage and not record.thread.kind.advances and record.id not in shared:
            return str(prompt)
        return request_key(record.id, prompt if record.id in repeated else 0, None)

    captured, missed = [(turn, _keys(turn.record)) for turn in capture.turns], []
    waiting = defaultdict[str, deque[int]](deque)
    for position, turn in enumerate(capture.turns):
        waiting[name_of(turn.record)].append(position)
    for turn in transcript.turns:
        if twins := waiting[name_of(turn.record)]:
            twin, keys = captured[position := twins.popleft()]
            request = twin.request if twin.request.model else turn.request
            twin = Turn(twin.record, request, twin.reply, turn.follows, turn.prompt)
            captured[position] = twin, tuple(dict.fromkeys(keys + _keys(turn.record)))
        else:
            missed.append((turn, _keys(turn.record)))
    pairs = list(heapq.merge(missed, captured, key=lambda pair: pair[0].record.started or 0))
    session = replace(
        capture,
        project=capture.project or transcript.project,
        turns=[turn for turn, _ in pairs],
        events=sorted([*transcript.events, *capture.events], key=lambda event: event.at),
        skipped_lines=transcript.skipped_lines,
        first_skipped=transcript.first_skipped,
        agent=transcript.agent,
        title=transcript.title,
        tallies=transcript.tallies,
    )
    return session, [keys for _, keys in pairs]


def own_part(session: Session, keys: list[Keys], inherited: Inherited) -> Session:
    """A copy with what the session is billed for: no copied turns, and the calls that left no row."""
    is_copy = [not inherited.keys.isdisjoint(each) for each in keys]
    copied = [turn for turn, copy in zip(session.turns, is_copy, strict=True) if copy]
    turns = [turn for turn, copy in zip(session.turns, is_copy, strict=True) if not copy]
    events = list(session.events)
    if copied:
        last = max(turn.record.started or 0 for turn in copied)
        count = f"{len(copied):,} earlier {'turn is' if len(copied) == 1 else 'turns are'}"
        mark = Event(at=last, kind="resume", text=f"resumed: {count} counted in the session that made them")
        events = [mark, *(event for event in events if event.at > last)]
    if session.tallies:
        records = zip((turn.record for turn in session.turns), is_copy, strict=True)
        billed = [
            Billed(each.started, each.model, each.usage, copy) for each, copy in records if _by_client(each)
        ]
        unlogged = map(_unlogged_turn, unlogged_calls(session.tallies, inherited.tallies, billed))
        turns = list(heapq.merge(turns, unlogged, key=lambda turn: turn.record.started or 0))
    return replace(session, turns=turns, events=events, copied=copied)


def _by_client(record: TurnRecord) -> bool:
    return record.thread.kind is not ThreadKind.PING


def _unlogged_turn(call: Billed) -> Turn:
    uid = f"unlogged-{call.model}-{call.at}"
    record = TurnRecord(
        uid=uid, thread=UNLOGGED, model=call.model, started=call.at, stop_reason="end_turn", usage=call.usage
    )
    return Turn(record, Request(call.model, EMPTY))


def _keys(record: TurnRecord) -> Keys:
    prompt = record.usage.prompt if record.usage else 0
    key = request_key(record.id, prompt, (record.started or 0) + record.seconds)
    return (xxh3_64_intdigest(utf8(key)),) if key else ()
