"""What `replay --json` and `advise --json` print. Scripts depend on these names."""

from cgtui.config.settings import Config
from cgtui.levers.compaction import Compaction
from cgtui.money.rates import usd
from cgtui.replay.advice import Advisory
from cgtui.replay.trial import Comparison, Saving, SessionResult
from cgtui.wire.jsontext import Json


def comparison_json(comparison: Comparison) -> Json:
    return {
        "recorded_usd": usd(comparison.recorded),
        "baseline_usd": usd(comparison.baseline),
        **_traffic(comparison),
        "arms": [_arm(comparison, name) for name in comparison.arms],
        "sessions": list(map(_session, comparison.sessions)),
    }


def advisory_json(advisory: Advisory, config: Config) -> Json:
    return {
        "spend_usd": usd(advisory.bill.baseline),
        "recorded_usd": usd(advisory.bill.recorded),
        **_traffic(advisory.bill),
        "advice": [
            {
                "lever": lever.name,
                **_saving(saving),
                "how": lever.how(config),
                "tradeoff": lever.tradeoff,
                "on": lever.is_on(config),
                "sampled": sampled,
            }
            for lever, saving, sampled in advisory.advice
        ],
        "window_curve": [
            {"window": window, **_saving(saving), "compactions": compactions}
            for window, saving, compactions in advisory.curve
        ],
        "tool_search_off": advisory.tools.search_off,
        "tools": {
            name: {"tokens": use.tokens, "usd": usd(use.cost), "calls": use.calls}
            for name, use in sorted(advisory.tools.tools.items())
        },
    }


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
        "compactions": total.compactions,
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
