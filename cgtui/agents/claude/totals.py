"""The client's totals by model, and what those of `claude -p` add to the replies printed before them.

A printed reply has only the opening count of its output, and some replies are not printed at all.
The `result` line that ends each prompt has the true totals, by model.
"""

from collections import Counter, defaultdict

from msgspec.structs import replace

from cgtui.agents.claude.rows import TranscriptRow
from cgtui.model.jsonl import checked_usage
from cgtui.model.money.prices import plain_name
from cgtui.model.tally import Counts, counts_of, usage_of
from cgtui.model.wire.usage import BilledUsage, Usage, read_usage

_FIELDS = {
    "inputTokens": "input",
    "cacheReadInputTokens": "cache_read",
    "cacheCreationInputTokens": "cache_write",
    "cacheCreationEphemeral1hInputTokens": "cache_write_1h",
    "outputTokens": "output",
    "webSearchRequests": "web_searches",
}


class PrintedTotals:
    """The running totals of one log, which may hold several prompts and several runs."""

    def __init__(self) -> None:
        self._so_far: dict[str, Counts] = defaultdict(Counter)  # by session

    def settle(self, result: TranscriptRow, bills: list[BilledUsage]) -> list[BilledUsage]:
        """The bills since the last result, with all that they lack added to the last as extra steps."""
        printed = counts_of(bills)
        model = bills[-1].model if bills else ""
        totals = counts_by_model(result.model_usage)
        if recent := counts_by_model(result.recent_usage):
            spent = recent
        elif totals:
            # Totals run on through one process, and start again with the next.
            before = self._so_far[result.session]
            spent = totals - before if totals >= before + _prompts(printed) else totals
        else:
            spent = counts_of([BilledUsage(model, read_usage(checked_usage(result.usage) or {}))])
        self._so_far[result.session] = totals
        if not (missing := spent - printed) and not bills:
            return []
        *earlier, last = bills or [BilledUsage(missing.most_common(1)[0][0][0], None)]
        complete = [BilledUsage(name, usage and replace(usage, incomplete=False)) for name, usage in earlier]
        # Older clients do not split the writes by model, only those of the main thread as a whole.
        split = any(field == "cache_write_1h" for _, field in spent)
        hour = not split and not bills and bool(read_usage(checked_usage(result.usage) or {}).cache_write_1h)
        return [*complete, _topped_up(last, missing, hour)]


def _topped_up(bill: BilledUsage, missing: Counts, writes_last_an_hour: bool) -> BilledUsage:
    usage, steps = bill.usage or Usage(), []
    for model in sorted({model for model, _ in missing}):
        if step := usage_of(missing, model, writes_last_an_hour=writes_last_an_hour):
            is_own = model == plain_name(bill.model)
            steps.append(
                replace(step, last_step_prompt=usage.context or 1) if is_own else replace(step, model=model)
            )
    searches = usage.web_searches + sum(n for (_, field), n in missing.items() if field == "web_searches")
    usage = replace(usage, extra_steps=(*usage.extra_steps, *steps), web_searches=searches, incomplete=False)
    return BilledUsage(bill.model, usage)


def counts_by_model(data: object) -> Counts:
    """Read a row's `modelUsage` field."""
    counts: Counts = Counter()
    for model, totals in (checked_usage(data) or {}).items():
        for name, field in _FIELDS.items():
            counts[plain_name(model), field] += totals.get(name, 0) if isinstance(totals, dict) else 0
    return +counts


def _prompts(counts: Counts) -> Counts:
    """The counts that every client's totals include in full."""
    return Counter({key: count for key, count in counts.items() if key[1] != "cache_write_1h"})
