"""Tells which requests will go as they came, so that they can leave before they are planned."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache

from cgtui.proxy.exchange import Exchange
from cgtui.proxy.live_config import InForce
from cgtui.proxy.planner import PlannedRequest, Planner, new_uid

_MOST_BYTES = 16_000_000
_MOVING = 3  # of the latest messages, whose cache marks the next request moves
_REPLY = b'"assistant"'


class _LastTurn(NamedTuple):
    planned: PlannedRequest
    in_force: InForce
    settled: int  # how many of its leading bytes the next request repeats


class UnchangedTurns:
    """The last turn of each conversation in which nothing was changed, and nothing new can be."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._last = LRUCache[object, _LastTurn](_MOST_BYTES, lambda last: len(last.planned.sent))

    def note(self, exchange: Exchange, in_force: InForce, planned: PlannedRequest) -> None:
        self._last.pop(_key(exchange), None)
        plan, messages = planned.plan, planned.body.messages
        if plan and plan.is_passive and planned.sent is planned.body.raw and messages:
            last = _LastTurn(replace(planned, plan=None), in_force, messages[-_MOVING:][0][0])
            with suppress(ValueError):  # it is larger than the whole cache
                self._last[_key(exchange)] = last

    def next_turn(self, exchange: Exchange, in_force: InForce, raw: bytes) -> PlannedRequest | None:
        """A stand-in for the request's plan, if it goes on from such a turn.

        With more than one new reply it may be another branch of the session, which may have stored forms.
        """
        last = self._last.get(_key(exchange))
        if last is None or last.in_force is not in_force:
            return None
        before, settled = last.planned.sent, last.settled
        if not raw.startswith(memoryview(before)[:settled]):
            return None
        if raw.count(_REPLY, settled) > before.count(_REPLY, settled) + 1:
            return None
        decided = self._planner.decided(last.planned.session, last.planned.thread)
        if decided is None and last.planned.decided is not None:  # the plugin has fallen silent
            return None
        return replace(last.planned, sent=raw, uid=new_uid(), decided=decided)


def _key(exchange: Exchange) -> object:
    return exchange.launch.pid, exchange.conversation, exchange.headers.get("x-claude-code-request-class")
