"""Does the cache model know, from the requests alone, which earlier turn each one reads from?

    python -m benchmarks.cache_model WIRE_CAPTURES...

The bill gives the answer: a turn read from the earlier one whose read and write add up to its read.
Where no earlier turn does, it read nothing, or a shared head, or something from before the capture;
then the model is right if it has the turn read no messages.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.inputs import read_sessions
from cgtui.model.cache.prompt_cache import PromptCache
from cgtui.model.session.session import Session
from cgtui.model.wire.usage import Usage


def score(session: Session) -> Counter[str]:
    cache, counts = PromptCache(), Counter[str]()
    earlier: dict[str, Usage] = {}
    for number, turn in enumerate(session.turns, 1):
        request, usage = turn.request, turn.record.usage or Usage()
        bill = cache.bill(request, turn.record.started or 0, str(number))
        reads_messages = bill.usage.cache_read > request.head_size.at(request.family)
        predicted = bill.read_from if reads_messages else None
        billed = [name for name, other in earlier.items() if other.cached == usage.cache_read > 0]
        right = predicted in billed if billed else predicted is None
        kind = "from a turn" if billed else "from no turn"
        counts.update({kind: 1, f"{kind}, right" if right else "wrong": 1})
        if not right:
            print(f"{session.id} turn {number}: predicted {predicted}, billed {billed}", file=sys.stderr)
        earlier[str(number)] = usage
    return counts


def row(name: str, counts: Counter[str]) -> str:
    cells = (f"{counts[f'{kind}, right']} of {counts[kind]}" for kind in ("from a turn", "from no turn"))
    return f"| {name} | {' | '.join(cells)} |"


def main(paths: list[Path]) -> bool:
    print("| Capture | Read from an earlier turn | Read from none |\n|---|--:|--:|")
    total = Counter[str]()
    for session in read_sessions(paths):
        counts = score(session)
        total.update(counts)
        print(row(session.id, counts))
    print(row("All", total))
    return not total["wrong"]


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    sys.exit(0 if main([Path(path) for path in sys.argv[1:]]) else 1)
