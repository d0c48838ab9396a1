"""Ranks the kinds of tool result in recorded sessions by their share of the bill.

    python -m benchmarks.rank_results PATH...

A result costs its estimated tokens at the write rate when first sent and on turns that wrote more
than they read, and at the read rate on every other turn that holds it.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.inputs import read_sessions
from cgtui.engine.components.anchors import anchor_in
from cgtui.model.money.prices import PriceBook
from cgtui.model.shell import headline, is_search
from cgtui.model.wire.message import ToolCall, ToolResult

SMALL = 150  # tokens: a marker and a footer take half of that


def kind_of(call: ToolCall, result: ToolResult) -> str:
    if result.size.modern < SMALL:
        return f"anything under {SMALL} tokens"
    if anchor_in(call, result.text):
        return "file contents and diffs"
    return "searches and listings" if is_search(call) else headline(call.command) or call.name


def main(paths: list[Path]) -> None:
    prices, bill, costs = PriceBook(), 0, Counter()
    for session in read_sessions(paths):
        calls, kinds = {}, {}
        for turn in session.turns:
            record, usage = turn.record, turn.record.usage
            if not usage or not (rates := prices.rates(record.model, record.started, usage)):
                continue
            bill += prices.cost(record.model, usage, record.started)
            write = rates.cache_write_1h if usage.cache_write_1h else rates.cache_write_5m
            replay = rates.cache_read if 2 * usage.cache_read > usage.cached else write
            for block in (block for message in turn.request.history for block in message.blocks):
                if block.call:
                    calls[block.call.id] = block.call
                elif (result := block.result) and result.call_id in calls:
                    rate = replay if result.key in kinds else write
                    if result.key not in kinds:
                        kinds[result.key] = kind_of(calls[result.call_id], result)
                    costs[kinds[result.key]] += result.size.at(turn.request.family) * rate
    for kind, cost in [("all tool results", costs.total()), *costs.most_common(12)]:
        print(f"{cost / bill:6.1%}  {kind}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main([Path(name) for name in sys.argv[1:]])
