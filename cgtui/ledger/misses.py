"""Why a turn missed the cache or had its thinking refused, and who did it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from cgtui.ledger.labels import CacheLabel, is_only_the_tail
from cgtui.ledger.ledger import Entry, Ledger
from cgtui.ledger.traffic import Traffic
from cgtui.model.cache.difference import Cause, Difference, first_difference, is_whole
from cgtui.model.cache.expiry import AUTOMATIC_SECONDS
from cgtui.model.money.rates import Money
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Source, Turn
from cgtui.model.wire.usage import single_pass

_THINKING_REFUSED = re.compile(r"bound to a different conversation|signature.*thinking|thinking.*be modified")
_REPORTED = {
    "model_changed": (Cause.MODEL, "the model"),
    "tools_changed": (Cause.TOOLS, "the tools"),
    "system_changed": (Cause.SYSTEM, "the system prompt"),
    "messages_changed": (Cause.MESSAGE, "an earlier message"),
}


class Party(StrEnum):
    """Who made the change that caused a miss."""

    CLIENT = "client"
    CGTUI = "cgtui"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class MissCause:
    """The cause of a miss or a refusal, and who is responsible for it."""

    cause: Cause
    by: Party
    what: str
    diff: tuple[str, ...] = ()  # of the first block that differs


@dataclass(frozen=True, slots=True)
class Miss:
    """A turn that wrote to the cache what it should have read from it."""

    session: str
    position: int
    source: int  # the position of the turn that it should have read from
    finding: MissCause
    idle: float | None
    read: int  # tokens that it still read
    tokens: int  # that it wrote anew
    cost: Money | None  # beyond a hit; None for an unpriced model
    record: TurnRecord


@dataclass(frozen=True, slots=True)
class ThinkingRefusal:
    """A 400 for a thinking signature. Claude Code drops its thinking and retries without a word."""

    session: str
    position: int | None  # None if the capture holds the error but not its request
    finding: MissCause
    error: str


class Diagnosis:
    """A finder of the causes of one session's misses and refusals."""

    def __init__(self, session: Session, ledger: Ledger) -> None:
        self._session, self._ledger = session, ledger
        self._forms = SessionForms(session)

    def finding(self, entry: Entry) -> Miss | ThinkingRefusal | None:
        """Why a turn had its thinking refused, or else why it missed the cache."""
        return self.refusal(entry) or self.miss(entry)

    def miss(self, entry: Entry) -> Miss | None:
        source, usage = self._ledger.source_of(entry), entry.turn.record.usage
        if source is None or usage is None or not entry.label.is_miss:
            return None
        change = self._change(source.turn, entry.turn) or _clearing(source.turn, entry.turn)
        if entry.label is CacheLabel.TTL_EXPIRY:
            finding = _expiry(source, change)
        else:
            finding = change or self._as_reported(entry) or _cannot_tell(source, entry)
        return Miss(
            self._session.id,
            entry.position,
            source.position,
            finding,
            idle=entry.cache.idle,
            read=single_pass(usage).cache_read,
            tokens=entry.cache.lost,
            cost=entry.miss_cost if entry.rates else None,
            record=entry.turn.record,
        )

    def refusal(self, entry: Entry) -> ThinkingRefusal | None:
        record = entry.turn.record
        if record.status == 400 and _THINKING_REFUSED.search(record.error):
            previous = self._last_success(entry)
            change = self._change(previous, entry.turn, thinking=True) if previous else None
            unseen = MissCause(Cause.UNKNOWN, Party.UNKNOWN, "the change was made before this capture saw it")
            return ThinkingRefusal(self._session.id, entry.position, change or unseen, record.error)
        if record.succeeded and _THINKING_REFUSED.search(record.refused_first):
            undone = MissCause(Cause.MESSAGE, Party.CGTUI, "cgtui undid its new change, and the retry passed")
            return ThinkingRefusal(self._session.id, entry.position, undone, record.refused_first)
        return None

    def refusals(self) -> Iterator[ThinkingRefusal]:
        yield from filter(None, map(self.refusal, self._ledger.entries))
        unrecorded = MissCause(Cause.UNKNOWN, Party.UNKNOWN, "the transcript does not hold the request")
        for event in self._session.events:
            if event.kind == "incident" and _THINKING_REFUSED.search(event.text):
                yield ThinkingRefusal(self._session.id, None, unrecorded, event.text)

    def _change(self, before: Turn, after: Turn, *, thinking: bool = False) -> MissCause | None:
        """What changed between two turns: cgtui's doing, if the forwarded requests differ first."""
        pairs = [
            (before.request, after.request),
            (self._forms.forwarded(before), self._forms.forwarded(after)),
        ]
        if thinking:  # a signature covers neither the model nor the settings
            pairs = [(replace(old, model=new.model, params=new.params), new) for old, new in pairs]
        asked, sent = (first_difference(old, new) for old, new in pairs)
        if sent and (asked is None or sent.precedes(asked)):
            swept = after.record.decision.sweeps != before.record.decision.sweeps
            return _found(sent._replace(what=sent.what + " in a sweep" * swept), Party.CGTUI)
        return _found(asked, Party.CLIENT) if asked else None

    def _as_reported(self, entry: Entry) -> MissCause | None:
        """The provider's own diagnosis, which names no block. cgtui never touches the model or the tools."""
        if (reported := _REPORTED.get(entry.turn.record.miss_reason)) is None:
            return None
        cause, what = reported
        maybe_ours = self._session.source is Source.RECORDED and cause in (Cause.SYSTEM, Cause.MESSAGE)
        by = Party.UNKNOWN if maybe_ours else Party.CLIENT
        return MissCause(cause, by, f"{what} changed, says the provider")

    def _last_success(self, entry: Entry) -> Turn | None:
        earlier = (other.turn for other in reversed(self._ledger.entries[: entry.position]))
        thread = entry.turn.record.thread.id
        return next((t for t in earlier if t.record.succeeded and t.record.thread.id == thread), None)


class MissTotal(NamedTuple):
    """A number of misses, and what they cost beyond hits."""

    misses: int = 0
    cost: Money = 0


def misses_inside_lifetime(traffic: Traffic) -> dict[Cause, MissTotal]:
    """The misses that no pause and no change of cgtui's explains, by the cause that a trace can show."""
    totals: dict[Cause, MissTotal] = {}
    for step in traffic.steps.values():
        before = None if step.follows is None else traffic.steps[step.follows]
        if (
            not (before and step.rates and step.warm and step.step.usage)
            or step.rewritten
            or step.step.copied
        ):
            continue
        if is_only_the_tail(lost := min(before.cached, step.cached) - step.usage.cache_read, before.cached):
            continue
        if step.model != before.model:
            cause = Cause.MODEL
        elif step.step.miss_reason in _REPORTED:
            cause = _REPORTED[step.step.miss_reason][0]
        elif step.step.head_changed:
            cause = Cause.SYSTEM
        else:
            cause = Cause.UNKNOWN if step.usage.fast == before.usage.fast else Cause.SETTINGS
        misses, cost = totals.get(cause, MissTotal())
        premium = step.rates.write(step.step.ttl) - step.rates.cache_read
        totals[cause] = MissTotal(misses + 1, cost + lost * premium)
    return totals


def _found(difference: Difference, by: Party) -> MissCause:
    return MissCause(difference.cause, by, difference.what, difference.diff())


def _clearing(before: Turn, after: Turn) -> MissCause | None:
    """A change in what the provider left out, which no comparison of the requests can show."""
    old, new = before.record.usage, after.record.usage
    if not (old and new) or old.incomplete or new.incomplete or old.cleared_tokens == new.cleared_tokens:
        return None
    effects = (each.effect for turn in (before, after) for each in turn.record.decision.levers)
    ours = any(effect and effect.hidden_tokens for effect in effects) and not after.request.clears_results
    what = f"the provider cleared {new.cleared_tokens:,} tokens, and {old.cleared_tokens:,} the turn before"
    return MissCause(Cause.MESSAGE, Party.CGTUI if ours else Party.CLIENT, what)


def _expiry(source: Entry, change: MissCause | None) -> MissCause:
    what = f"the {source.cache.ttl or '5m'} cache had expired"
    if source.cache.automatic:
        what = f"the pause outlasted the {AUTOMATIC_SECONDS // 60} minutes for which the cache is promised"
    if change is None:
        return MissCause(Cause.IDLE, Party.CLIENT, what)
    return MissCause(Cause.IDLE, Party.CLIENT, f"{what}; besides, {change.what}", change.diff)


def _cannot_tell(source: Entry, entry: Entry) -> MissCause:
    before, after = source.turn.record, entry.turn.record
    if before.usage and after.usage and before.usage.fast != after.usage.fast:
        return MissCause(Cause.SETTINGS, Party.CLIENT, "fast mode was switched")
    if before.started is None or after.started is None:
        why = "the capture has no clock, so the cache may have expired"
    elif after.started < before.started + before.seconds:
        why = "it left before the earlier turn had ended, perhaps before that could be read"
    elif entry.cache.automatic:
        why = "the messages match, and this provider's cache can miss without a reason"
    elif entry.turn.request.is_delta:
        why = "the provider holds the history"
    elif not (is_whole(source.turn.request) and is_whole(entry.turn.request)):
        new = entry.turn.request.history.since(source.turn.request.history.depth)
        if any(b'"tool_reference"' in prefix.message.raw for prefix in new):
            why = "a tool search may have changed the tools, which the transcript lacks"
        else:
            why = "the transcript lacks tools, system and settings, and the messages match"
    else:
        why = "the requests match; a header or the account changed, or the provider lost the entry"
    return MissCause(Cause.UNKNOWN, Party.UNKNOWN, why)
