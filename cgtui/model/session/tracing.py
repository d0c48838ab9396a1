"""Turns a session's turns into the steps of its trace."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from cachetools import FIFOCache

from cgtui.model.cache.models import caches_by_itself
from cgtui.model.session.earlier import EarlierTurns, head_key
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.levers import LeverDecision, fixed_prompt
from cgtui.model.session.session import Session, Turn
from cgtui.model.trace import Action, Step, Trace
from cgtui.model.wire.history import History
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.tokens import Size
from cgtui.model.wire.usage import Usage, single_pass

_LEAST_REREAD_TOKENS = 100  # shorter results repeat by chance
_THREADS_HELD = 256


def trace_of(session: Session) -> Trace:
    tracer, forms = Tracer(), SessionForms(session)
    trace = Trace(session.id, session.project, [], session.skipped_lines, session.simulated, session.agent)
    for position, turn in enumerate([*session.copied, *session.turns], -len(session.copied)):
        if step := tracer.step(turn):
            step.copied = position < 0
            if turn.record.decision.dropped_thinking:
                step.removed = forms.tokens_removed(turn)
            trace.steps.append(step)
    return trace


def is_traced(turn: Turn) -> bool:
    """Whether a turn has a step: it was billed, or it stands for a summarising call that was not logged."""
    record = turn.record
    return record.usage is not None or (record.succeeded and record.thread.kind is ThreadKind.COMPACTION)


class NamedResult(NamedTuple):
    """A tool result, named so that reading it again can be recognised."""

    name: str  # the file that it read, or else a digest of it; empty if it is too short to tell
    size: Size
    is_file: bool


class _Traced(NamedTuple):
    """What later steps need to know of a turn."""

    position: int  # of its step
    head: str
    sweeps: tuple[str, ...]
    hidden: int
    unestimated: int  # by how much its context, with nothing hidden, exceeded the estimate of its tokens


class Tracer:
    """Makes the steps of one session's turns, in order. It remembers the last `memory` of them."""

    def __init__(self, memory: int = 10_000) -> None:
        self._earlier, self._count = EarlierTurns[_Traced](memory), 0
        self._lost = FIFOCache[str, frozenset[str]](_THREADS_HELD)  # results that a lever took, by thread
        self._summarised = FIFOCache[str, set[str]](_THREADS_HELD)  # results that a summary just took

    def step(self, turn: Turn) -> Step | None:
        if not is_traced(turn):
            return None
        record, request = turn.record, turn.request
        decision, usage = record.decision, single_pass(record.usage or Usage())
        before, head = self._earlier.continued_by(turn), head_key(request)
        whole = request.tokens - decision.removed_tokens + (before.unestimated if before else 0)
        actions = tuple(_action(each, usage, whole) for each in decision.levers)
        is_sized = not caches_by_itself(record.model)  # whose records lack part of the fixed prompt
        step = Step(
            record.started,
            record.thread,
            record.model,
            record.usage,
            _forwarded_ttl(turn),
            before.position if before else None,
            tool_open=record.stop_reason == "tool_use",
            miss_reason=record.miss_reason,
            subscription=record.subscription,
            head=request.head_size.at(request.family) if is_sized else 0,
            head_changed=bool(before and before.head != head),
            fixed=fixed_prompt(request) if is_sized and not before else 0,
            instructions=_instructions(turn),
            actions=actions,
            removed=decision.removed_tokens,
            swept=bool(before and before.sweeps != decision.sweeps),
            split_gain=split_gain(turn),
        )
        hidden = sum(action.hidden_tokens for action in actions)
        self._note_summarised(turn, step)
        self._note_rereading(turn, step, hides_more=hidden > (before.hidden if before else 0))
        if record.usage and record.thread.kind is not ThreadKind.PING:
            unestimated = usage.context + hidden + decision.removed_tokens - request.tokens
            self._earlier.add(turn, _Traced(self._count, head, decision.sweeps, hidden, unestimated))
        self._count += 1
        return step

    def _note_summarised(self, turn: Turn, step: Step) -> None:
        """The client summarises all but its latest exchange, which the next request then holds."""
        results = (block for message in turn.request.history for block in message.blocks if block.result)
        if step.thread.kind is ThreadKind.COMPACTION:
            self._summarised[step.thread.id] = {block.identity for block in results}
        elif step.thread.kind.advances and (known := self._summarised.pop(step.thread.id, None)):
            kept = (block.size for block in results if block.identity not in known)
            step.unsummarised = sum(kept, Size()).at(turn.request.family)

    def _note_rereading(self, turn: Turn, step: Step, *, hides_more: bool) -> None:
        thread, history = step.thread, turn.request.history
        lost = self._lost.get(thread.id, frozenset())
        if thread.kind is ThreadKind.COMPACTION:
            is_ours = any(action.compacted for action in step.actions)
            lost = frozenset(each.name for each in named_results(history) if is_ours)
        elif thread.kind.advances and lost:
            results = list(named_results(history, newest=True))
            again = {each.name: each.size for each in results if each.name and each.name in lost}
            step.reread = sum(again.values(), Size()).at(turn.request.family)
            step.only_reread = bool(again) and len(again) == len(results)
            lost = lost.difference(again)
        if hides_more and step.usage:
            names, cleared = (
                [each.name for each in named_results(history) if each.name],
                step.usage.cleared_uses,
            )
            lost |= set(names[:cleared]).difference(names[cleared:])
        self._lost[thread.id] = lost


def named_results(history: History, *, newest: bool = False) -> Iterator[NamedResult]:
    """A history's tool results, or with `newest` only those that follow its last reply."""
    new = sum(1 for _ in takewhile(lambda prefix: prefix.message.role != "assistant", history.prefixes()))
    files: dict[str, str] = {}
    for prefix in history.since(history.depth - new - 1 if newest else 0):
        for block in prefix.message.blocks:
            if block.call and block.call.name == "Read":
                files[block.call.id] = block.call.subject
            elif result := block.result:
                digest = result.digest if result.size.modern >= _LEAST_REREAD_TOKENS else ""
                yield NamedResult(files.get(result.call_id, digest), block.size, result.call_id in files)


def _action(decision: LeverDecision, usage: Usage, whole: int) -> Action:
    """`whole` estimates the request's context with nothing hidden."""
    if (effect := decision.effect) is None:
        return Action(decision.lever)
    # Where the provider reports no count, the lever's estimate stands if the bill bears it out.
    shrank = usage.context < whole - effect.hidden_tokens / 4
    hidden = (usage.cleared_tokens or (effect.hidden_tokens if shrank else 0)) if effect.hidden_tokens else 0
    own_window = effect.own_window or effect.memo.get("own_window", 0)  # where older captures have it
    return Action(decision.lever, effect.compact, own_window, effect.own_ttl, hidden, effect.head_tokens)


def _forwarded_ttl(turn: Turn) -> Ttl | None:
    given = (each.effect.ttl for each in turn.record.decision.levers if each.effect and each.effect.ttl)
    return turn.request.ttl and next(given, turn.request.ttl)


def _instructions(turn: Turn) -> int:
    """The tokens of the text with which a summarising call ends."""
    if turn.record.thread.kind is not ThreadKind.COMPACTION or turn.record.usage is None:
        return 0
    last = next(
        (each.message for each in turn.request.history.prefixes() if each.message.role == "user"), None
    )
    is_text = last and last.blocks and last.blocks[-1].type == "text"
    return last.blocks[-1].size.at(turn.request.family) if last and is_text else 0


def split_gain(turn: Turn) -> int:
    """The tokens that a split system prompt let a turn read, as far as its bill shows that they were."""
    decision, usage = turn.record.decision, single_pass(turn.record.usage or Usage())
    shortfall = max(decision.split_gain_ends - usage.cache_read, 0)
    gain = decision.split_gain - shortfall if shortfall < decision.split_gain / 2 else 0
    return gain - min(decision.split_loss, usage.cache_write)
