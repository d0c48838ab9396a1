"""The JSON of `cgtui report` and of `/stats`. Scripts depend on these names: add, but never rename."""

from collections.abc import Mapping

from cgtui.ledger.accounts import PROMPT_TIERS, RUN_OUTCOMES, Account
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Entry, Totals
from cgtui.ledger.summary import FROZEN_BANDS, Subtotal, Summary, Valuation, costliest_first, regions
from cgtui.ledger.tools import server_of
from cgtui.model.money.rates import usd
from cgtui.model.session.record import Outcome
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.usage import TIERS


def totals_json(totals: Totals) -> Json:
    overall = totals.overall
    return {
        "requests": totals.requests,
        "failed_requests": totals.failed,
        "requests_without_usage": totals.unbilled,
        "requests_with_output_at_least": totals.incomplete,
        "unpriced_models": sorted(totals.unpriced),
        "usage": {tier: totals.usage[tier] for tier in TIERS},
        "spend_usd": usd(totals.spend),
        "spend_by_tier_usd": {item: usd(totals.bill[item]) for item in (*TIERS, "web_search")},
        **_money(overall),
        "net_share": totals.net_share,
        "api_equivalent": {"spend_usd": usd(totals.equivalent_spend), "net_usd": usd(totals.equivalent_net)},
        "cache_labels": {label.value: totals.labels[label] for label in CacheLabel},
        "miss_cost_usd": {label.value: usd(totals.miss_cost[label]) for label in CacheLabel if label.is_miss},
        "components": {name: _component(account) for name, account in totals.components.items()},
        "levers": {
            name: {
                "acted": account.acted,
                "net_usd": usd(account.net),
                "gates": dict(account.gates.most_common()),
            }
            for name, account in totals.levers.items()
        },
        "total_net_usd": usd(totals.total_net),
    }


def summary_json(summary: Summary) -> Json:
    return {
        "sessions": summary.sessions,
        "simulated_sessions": summary.simulated,
        "skipped_lines": summary.skipped_lines,
        "skipped_files": summary.skipped_files,
        **totals_json(summary.totals),
        "asked_by_hand_usd": usd(summary.asked),
        "models": _lines(summary.models, "requests"),
        "valuation": _valuation(summary.removed) | {"whole_bill_usd": usd(summary.whole_bill)},
        "would_be_valuation": _valuation(summary.would_remove),
        "spend_by_content_usd": {kind: usd(cost) for kind, cost in summary.kinds.most_common()},
        "tool_results": _lines(summary.results, "results"),
        "unmatched_commands": _lines(summary.unmatched, "results"),
        "dearest_blocks": [
            {"kind": kind, "about": about, "tokens": tokens, "turns": turns, "usd": usd(cost)}
            | {"session": session, "first_turn": position + 1}
            for cost, kind, about, tokens, turns, session, position in summary.costliest
        ],
        "saved_nothing": _lines(summary.saved_nothing, "requests"),
        "frozen_share": [
            {"from_percent": band, "requests": summary.frozen_shares[band]} for band in FROZEN_BANDS
        ],
        "sweeps": [
            {"trigger": sweep.trigger, "tokens": sweep.tokens, "paid": sweep.paid_at is not None}
            | {"cost_usd": usd(sweep.cost), "saved_usd": usd(sweep.saved)}
            for sweep in summary.sweeps
        ],
        "tools": {
            name: {"server": server_of(name), "tokens": use.tokens, "usd": usd(use.cost), "calls": use.calls}
            for name, use in summary.tools.tools.items()
        },
    }


def turn_json(entry: Entry, session: str) -> Json:
    record = entry.turn.record
    frozen, attempted = regions(entry.turn)
    return {
        "id": record.id,
        "session": session,
        "thread": record.thread.id,
        "kind": record.thread.kind.value,
        "model": record.model,
        "started": record.started,
        "spend_usd": None if entry.spend is None else usd(entry.spend),
        "saved_usd": usd(entry.saved),
        "llm_cost_usd": usd(entry.llm),
        "overhead_usd": usd(entry.overhead),
        "total_net_usd": usd(entry.total_net),
        "outcome": (record.decision.outcome if record.succeeded else Outcome.FAILED).value,
        "cache": entry.label.value,
        "frozen_tokens": frozen,
        "attempted_tokens": attempted,
        "removed_tokens": record.decision.removed_tokens if record.succeeded else 0,
    }


def _money(account: Account) -> Json:
    return {
        "saved_usd": usd(account.saved),
        "llm_cost_usd": usd(account.llm),
        "overhead_usd": usd(account.overhead),
        "net_usd": usd(account.net),
        "would_save_usd": usd(account.would_save),
        "saved_by_tier_usd": {tier: usd(account.savings.of(tier).money) for tier in PROMPT_TIERS},
        "saved_by_tier_tokens": {tier: account.savings.of(tier).tokens for tier in PROMPT_TIERS},
        "saved_first_usd": usd(account.savings.of(first=True).money),
        "saved_replay_usd": usd(account.savings.of(first=False).money),
    }


def _component(account: Account) -> Json:
    return {
        **{outcome: account.runs[outcome] for outcome in (*RUN_OUTCOMES, "would_act")},
        **_money(account),
        "reduction": account.reduction,
        "gates": dict(account.gates.most_common()),
    }


def _valuation(valuation: Valuation) -> Json:
    return {
        "gross_tokens": valuation.gross_tokens,
        "unique_tokens": valuation.unique_tokens,
        "gross_at_fresh_usd": usd(valuation.gross_at_fresh),
        "unique_at_fresh_usd": usd(valuation.unique_at_fresh),
        "billed_tier_usd": usd(valuation.at_billed_tier),
        "inflation": valuation.inflation,
    }


def _lines(lines: Mapping[str, Subtotal], counted: str) -> Json:
    return {
        name: {counted: line.count, "tokens": line.tokens, "usd": usd(line.cost)}
        for name, line in costliest_first(lines)
    }
