"""What `/metrics` and `/stats` say of the turns since the proxy started.

Every label value is a name from the code, never from a request, so the series are bounded.
"""

from collections.abc import Iterable, Iterator, Mapping

from cachetools import FIFOCache
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from cgtui.ledger.accounts import PROMPT_TIERS, RUN_OUTCOMES
from cgtui.ledger.bill_json import totals_json
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Bookkeeper, Totals
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import usd
from cgtui.model.session.session import Turn
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.usage import TIERS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SESSIONS, _TURNS_A_SESSION, _UNPRICED_MODELS = 48, 100, 50  # that are remembered
_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)

_Samples = Iterable[tuple[tuple[str, ...], float]]


class Metrics:
    """The proxy's running totals."""

    def __init__(self, prices: PriceBook) -> None:
        self.prices = prices
        self._totals = Totals()
        self._bookkeepers = FIFOCache[str, Bookkeeper](_SESSIONS)  # by session
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self._latency = Histogram(
            "cg_added_latency_seconds",
            "How long cgtui held a request before forwarding it.",
            buckets=_LATENCY_BUCKETS,
            registry=self._registry,
        )

    def add(self, session: str, turn: Turn) -> None:
        bookkeeper = self._bookkeepers.get(session) or Bookkeeper(_TURNS_A_SESSION)
        self._bookkeepers[session] = bookkeeper
        self._totals.add(bookkeeper.enter(turn, self._totals.requests, self.prices))
        while len(self._totals.unpriced) > _UNPRICED_MODELS:
            self._totals.unpriced.pop()
        self._latency.observe(turn.record.added_seconds)

    def stats(self) -> Json:
        return totals_json(self._totals)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from _traffic(self._totals)
        yield from _components(self._totals)
        yield from _levers(self._totals)


def _traffic(totals: Totals) -> Iterator[Metric]:
    results = {"succeeded": totals.requests - totals.failed, "failed": totals.failed}
    yield _counter("requests", "Turns relayed.", "result", _each(results))
    yield _counter("tokens", "Tokens billed.", "tier", _each({tier: totals.usage[tier] for tier in TIERS}))
    spend = {
        "api": usd(totals.spend - totals.equivalent_spend),
        "api_equivalent": usd(totals.equivalent_spend),
    }
    yield _counter(
        "spend_usd", "Dollars billed, or their equivalent on a subscription.", "billing", _each(spend)
    )
    yield _counter("cache_hits", "Turns that read their messages.", "", [((), totals.labels[CacheLabel.HIT])])
    misses = {label.value: totals.labels[label] for label in CacheLabel if label is not CacheLabel.HIT}
    yield _counter("cache_misses", "Turns that did not read their messages.", "reason", _each(misses))
    extra = {label.value: usd(totals.miss_cost[label]) for label in CacheLabel if label.is_miss}
    yield _counter("cache_miss_cost_usd", "Dollars that misses cost beyond a hit.", "reason", _each(extra))
    yield GaugeMetricFamily("cg_net_usd", "Saved, less model calls and overhead.", usd(totals.overall.net))


def _components(totals: Totals) -> Iterator[Metric]:
    accounts = totals.components.items()
    runs = (((name, outcome), its.runs[outcome]) for name, its in accounts for outcome in RUN_OUTCOMES)
    yield _counter("component_runs", "Turns, by what a component did.", "component outcome", runs)
    gates = (((name, gate), count) for name, its in accounts for gate, count in its.gates.items())
    yield _counter("component_gate_declines", "Candidates declined.", "component gate", gates)
    saved = [((name, tier), its.savings.of(tier)) for name, its in accounts for tier in PROMPT_TIERS]
    tokens = ((labels, amount.tokens) for labels, amount in saved)
    yield _counter("removed_tokens", "Tokens not sent, estimated.", "component tier", tokens)
    dollars = ((labels, usd(amount.money)) for labels, amount in saved)
    yield _counter("saved_usd", "Dollars saved at the billed tier.", "component tier", dollars)
    calls = {name: usd(its.llm) for name, its in accounts}
    yield _counter("llm_cost_usd", "Dollars spent on cgtui's own model calls.", "component", _each(calls))
    overhead = {name: usd(its.overhead) for name, its in accounts}
    yield _counter(
        "overhead_usd", "Dollars for pings, read-backs and rewrites.", "component", _each(overhead)
    )


def _levers(totals: Totals) -> Iterator[Metric]:
    accounts = totals.levers.items()
    yield _counter(
        "lever_actions",
        "Turns on which a lever acted.",
        "lever",
        _each({name: its.acted for name, its in accounts}),
    )
    gates = (((name, gate), count) for name, its in accounts for gate, count in its.gates.items())
    yield _counter("lever_gate_declines", "Turns on which a lever declined.", "lever gate", gates)
    net = GaugeMetricFamily(
        "cg_lever_net_usd", "The shadow bill without a lever, less the real one.", labels=["lever"]
    )
    for name, its in accounts:
        net.add_metric([name], usd(its.net))
    yield net
    yield GaugeMetricFamily(
        "cg_total_net_usd", "The net of levers and components together.", usd(totals.total_net)
    )


def _each(values: Mapping[str, float]) -> _Samples:
    return (((label,), value) for label, value in values.items())


def _counter(name: str, about: str, labels: str, samples: _Samples) -> Metric:
    family = CounterMetricFamily(f"cg_{name}", about, labels=labels.split())
    for values, value in samples:
        family.add_metric(values, value)
    return family
