import gc
import weakref

from prometheus_client.parser import text_string_to_metric_families

from cgtui.engine.components.extract import Extract
from cgtui.engine.policy import Policy
from cgtui.model.session.session import Turn
from cgtui.proxy.metrics import Metrics
from tests.ledger.turns import PRICES, growing, played, summary_of, talk, turn
from tests.support import noisy_log


def samples(metrics):
    families = text_string_to_metric_families(metrics.exposition().decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


async def test_metrics_and_stats_agree_with_the_ledger():
    session = await played(Policy((Extract(),)), growing([noisy_log(), "ok", "ok"], gaps={3: 900}))
    metrics = Metrics(PRICES)
    for each in session.turns:
        metrics.add("one", each)
    totals, exported = summary_of(session).totals, samples(metrics)
    assert exported["cg_component_runs_total", "extract", "acted"] == 1
    assert exported["cg_component_runs_total", "extract", "mutated"] == 3
    assert exported["cg_component_gate_declines_total", "extract", "cached_prefix"] == 3
    assert exported["cg_cache_misses_total", "ttl_expiry"] == 1
    assert exported["cg_tokens_total", "cache_read"] == totals.usage["cache_read"]
    assert exported["cg_added_latency_seconds_count",] == 4
    assert exported["cg_net_usd",] == metrics.stats()["net_usd"] == totals.overall.net / 1e12 > 0


def test_neither_series_nor_memory_grow_with_the_traffic():
    class Watched(Turn):
        """Unlike a turn, it can be referred to weakly."""

    metrics, watched = Metrics(PRICES), []
    series = len(samples(metrics))
    for number in range(80):
        made = turn(talk(0), written=2000, sent={"model": f"model-{number}"})
        held = Watched(made.record, made.request)
        watched.append(weakref.ref(held))
        metrics.add(f"session-{number}", held)
    del held
    gc.collect()
    assert not any(reference() for reference in watched)
    assert len(samples(metrics)) == series
    assert (metrics.stats()["requests"], len(metrics.stats()["unpriced_models"])) == (80, 50)
