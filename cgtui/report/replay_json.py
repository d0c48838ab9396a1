"""What `replay --json` and `advise --json` print. Scripts depend on these names."""

from cgtui.advice.advice import Advice, Advisory
from cgtui.advice.comparison import Comparison, Saving, SessionResult
from cgtui.advice.profile import curve_of
from cgtui.advice.proof import Contrast, Proof
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.compaction import Compaction
from cgtui.model.client import CompactionSizes
from cgtui.model.money.rates import usd
from cgtui.model.wire.jsontext import Json
from cgtui.report.advice import monthly, verdict_of


def comparison_json(comparison: Comparison) -> Json:
    return {
        "recorded_usd": usd(comparison.recorded),
        "baseline_usd": usd(comparison.baseline),
        **_traffic(comparison),
        "arms": [_arm(comparison, name) for name in comparison.arms],
        "sessions": list(map(_session, comparison.sessions)),
    }


def advisory_json(advisory: Advisory, config: Config, proof: Proof | None, applied: Advice | None) -> Json:
    return {
        "spend_usd": usd(advisory.paid),
        "recorded_usd": usd(advisory.bill.recorded),
        "baseline_usd": usd(advisory.bill.baseline),
        **_traffic(advisory.bill),
        "advice": [_advice(each, config) for each in advisory.advice],
        "recommended": advisory.recommended and advisory.recommended.suggestion.name,
        "monthly_usd": advisory.recommended and usd(monthly(advisory, advisory.recommended.saving.money)),
        "monthly_interval_usd": advisory.interval
        and [usd(monthly(advisory, end)) for end in advisory.interval],
        "misses_inside_lifetime": {
            cause.value: {"misses": total.misses, "usd": usd(total.cost)}
            for cause, total in advisory.spending.misses.items()
        },
        "read_text": bool(advisory.sampled_sessions),
        "applied": applied and applied.suggestion.name,
        "proof": proof and _proof(proof),
        "window_curve": [
            {"window": window, **_saving(saving)}
            for window, saving in (curve_of(advisory.windows) if advisory.windows else {}).items()
        ],
        "tool_search_off": advisory.contents.tools.search_off,
        "tools": {
            name: {"tokens": use.tokens, "usd": usd(use.cost), "calls": use.calls}
            for name, use in sorted(advisory.contents.tools.tools.items())
        },
    }


def _advice(advice: Advice, config: Config) -> Json:
    suggestion, saving, sampled, saves_now = advice
    return {
        "lever": suggestion.name,
        **_saving(saving),
        "sessions_that_gain": saving.gainers,
        "how": suggestion.how(config),
        "tradeoff": suggestion.tradeoff,
        "on": saves_now is not None,
        "saves_now_usd": usd(saves_now or 0),
        "advice_only": bool(suggestion.in_client),
        "sampled": sampled,
    }


def _proof(proof: Proof) -> Json:
    contrasts = {each.is_random: _contrast(each) for each in proof.contrasts}
    return {
        "since": proof.since,
        "sessions": proof.sessions,
        "predicted_share": proof.applied and proof.applied.predicted,
        "credited_share": proof.credited_share,
        "credited_usd": usd(proof.credited),
        "against_before": contrasts.get(False),
        "against_holdout": contrasts.get(True),
    }


def _contrast(contrast: Contrast) -> Json:
    measures = {
        each.measure.name: {
            "without": each.without,
            "with": each.with_it,
            "interval": each.interval,
            "verdict": verdict_of(each),
        }
        for each in contrast.changes
    }
    return {"sessions_without": contrast.sessions_without, "sessions_with": contrast.sessions_with} | measures


def _traffic(comparison: Comparison) -> Json:
    return {
        "model": comparison.model,
        "client": comparison.client or "recorded",
        "requests": comparison.requests,
        "skipped_lines": comparison.skipped_lines,
        "unpriced_models": comparison.unpriced,
    }


def _saving(saving: Saving) -> Json:
    return {
        "saved_usd": usd(saving.money),
        "saved_share": saving.share,
        "median_share": saving.median,
        "worst_share": saving.worst,
        "compactions": saving.compactions,
        "wait_seconds": saving.compactions * CompactionSizes().seconds,
    }


def _arm(comparison: Comparison, name: str) -> Json:
    total, window = comparison.total(name), Compaction.of(comparison.arms[name]).compaction_window
    return {
        "name": name,
        "usd": usd(total.cost),
        **_saving(comparison.saving(name)),
        "components_usd": {component: usd(net) for component, net in total.components.items()},
        "compaction_window": window if isinstance(window, int) else None,
        "compaction_timed": window == "auto",
        "sweeps": total.sweeps,
        "thinking_bound": total.thinking_bound,
        "pings": total.pings,
        "unanswered": total.unanswered,
        "rescued": total.rescued,
    }


def _session(session: SessionResult) -> Json:
    return {
        "id": session.id,
        "project": session.project,
        "recorded_usd": usd(session.recorded),
        "baseline_usd": usd(session.baseline),
        "arms_usd": {name: usd(arm.cost) for name, arm in session.arms.items()},
    }
