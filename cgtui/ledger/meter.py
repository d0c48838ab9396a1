"""Bills one arm's requests, each as a difference from its real bill."""

from typing import NamedTuple

from msgspec.structs import replace

from cgtui.ledger.traffic import BilledRequest, CacheClock, Traffic
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.usage import Usage


class RequestChange(NamedTuple):
    """How an arm's request differs from the recorded one."""

    tokens: int
    source: BilledRequest | None  # whose messages it would read, if nothing expired
    ttl: Ttl | None
    head_tokens: int = 0  # the part of `tokens` that is in the tools and system
    split: bool = False  # `cachesplit` is on


class Meter:
    """The provider's side of one arm: what is cached, and what each request is billed."""

    def __init__(self) -> None:
        self.clock = CacheClock()
        self._left: dict[BilledRequest, int] = {}  # what each request of this arm left in the cache

    def bill(self, step: BilledRequest, sent: RequestChange) -> Usage:
        real = step.usage
        prompt = max(real.prompt + sent.tokens, 0)
        if not real.cached:
            return replace(real, input=prompt)
        read = max(min(self._read(step, sent) - (0 if sent.split else step.split_gain), prompt), 0)
        # What changes is in the messages, which are plain input if only the head is cached.
        plain = min(real.input, prompt - read) if sent.ttl else max(prompt - read - real.cache_write, 0)
        write = prompt - read - plain
        if sent.ttl != step.request.ttl:
            long = write if sent.ttl == "1h" else 0
        elif sent.ttl == "1h":
            long = max(write - real.cache_write_5m, 0)
        else:
            long = min(real.cache_write_1h, write)
        self._left[step] = read + write
        self.clock.use(step.thread.id, step.now, sent.ttl)
        return replace(real, input=plain, cache_read=read, cache_write_5m=write - long, cache_write_1h=long)

    def _read(self, step: BilledRequest, sent: RequestChange) -> int:
        real, source = step.usage.cache_read, sent.source
        left = self._left.get(source, 0) if source else 0
        head = max(step.head + sent.head_tokens, 0)
        warm = self.clock.is_warm(step.thread.id, step.now)
        if warm != step.warm:  # this arm's lifetime or pings decide
            return max(left, min(head, real)) if warm else 0
        real_head = min(real, step.head)
        head_read = max(real_head + sent.head_tokens, 0)
        if source is step.source:
            # It reads the same share of its messages as it really did: all, none, or part.
            were = source.usage.cached - step.head if source else 0
            return head_read + round((real - real_head) * (max(left - head, 0) / were if were > 0 else 1))
        # Either this arm loses the cache, or the recording lost it to a change that this arm does not make.
        return left if source and warm else head_read


def baseline(traffic: Traffic) -> Money:
    """The bill for the requests as the client sent them, with no ping."""
    meter = Meter()
    changes = (
        (step, RequestChange(step.restored, step.untouched_source, step.request.ttl))
        for step in traffic.steps
    )
    costs = [(step, traffic.cost(step, meter.bill(step, change))) for step, change in changes]
    return sum(cost for step, cost in costs if not step.copied)


def whole_bill_saving(session: Session, prices: PriceBook) -> Money:
    """What the untouched traffic would have been billed, less what was."""
    traffic = Traffic(session, prices)
    return baseline(traffic) - traffic.recorded
