"""Check `cgtui report`'s token totals on every file of a folder, against a count that shares no code.

python -m benchmarks.usage_totals DATA
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path


def usages(path: Path) -> Iterator[tuple[str, dict]]:
    """Every `usage` in a file, with a name for its reply."""
    for number, line in enumerate(path.read_bytes().split(b"\n")):
        row = json.loads(line) if line.strip() else {}
        if "request" in row:
            yield f"{path}:{number}", row.get("usage") or {}
        if row.get("type") == "progress":
            row = row["data"].get("message") or {}
        if isinstance(row, dict) and row.get("type") == "assistant":
            yield row["message"]["id"], row["message"].get("usage") or {}


def tiers(usage: dict) -> Counter[str]:
    """The top-level counts, and the server's own steps, which they leave out."""
    steps = usage.get("iterations") or []
    extra = [step for step in steps if step["type"] in ("compaction", "advisor_message")]
    counts: Counter[str] = Counter()
    for step in [usage, *extra]:
        long = (step.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        counts["input"] += step.get("input_tokens") or 0
        counts["cache_read"] += step.get("cache_read_input_tokens") or 0
        counts["cache_write_5m"] += (step.get("cache_creation_input_tokens") or 0) - long
        counts["cache_write_1h"] += long
        counts["output"] += step.get("output_tokens") or 0
    return counts


def agrees(target: Path, files: list[Path]) -> bool:
    replies: dict[str, Counter[str]] = {}
    for name, usage in (pair for file in files for pair in usages(file)):
        replies[name] = replies.get(name, Counter()) | tiers(usage)  # the largest of each count
    command = [sys.executable, "-m", "cgtui", "report", "--json", str(target)]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    expected = sum(replies.values(), Counter())
    if (found := +Counter(report["usage"])) != expected:
        print(f"{target}: reported {dict(found)}, expected {dict(expected)}")
    return found == expected


def with_subagents(path: Path) -> list[Path]:
    if path.name.startswith("agent-"):
        return [path]
    beside = (file for file in path.parent.glob("agent-*.jsonl") if path.stem.encode() in file.read_bytes())
    return [path, *beside, *path.with_suffix("").rglob("*.jsonl")]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    files = sorted(folder.rglob("*.jsonl"))
    agreeing = sum(agrees(path, with_subagents(path)) for path in files)
    whole = agrees(folder, files)
    print(f"{agreeing} of {len(files)} files agree; the folder as a whole {'does' if whole else 'does not'}")
    sys.exit(agreeing < len(files) or not whole)
