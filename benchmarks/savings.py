"""The whole-bill saving of each lever, as a Markdown table, from `cgtui replay` itself.

python benchmarks/savings.py TRANSCRIPTS... [--as-model MODEL]
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

OPT_IN = ["dedup", "reread", "smartcrush", "format", "toon", "cmdfilter", "extract", "collapse", "searchfold"]
BOTH = {"cold": True, "break_even": True}
OFF, SWEEPS = {"pipeline": []}, {"pipeline": ["failed_run", "mask"], "sweep": BOTH}
HARSH = {"mask": {"keep_last": 5, "peek_chars": 80, "min_tokens": 120}}
ARMS = {
    "`off`": OFF,
    "`lossless`": {"preset": "lossless"},
    "`default`": {"preset": "default"},
    "`default` with reread, smartcrush and collapse": {"pipeline": OPT_IN},
    "Cold sweeps": SWEEPS | {"sweep": {"cold": True}},
    "Cold and break-even sweeps": SWEEPS,
    "The same, with `thinking: drop`": SWEEPS | {"sweep": BOTH | {"thinking": "drop"}},
    "The same, keeping thinking, with a harsher mask": SWEEPS | {"components": HARSH},
    "Compaction at 200k": OFF | {"compaction_window": "200k"},
    "Compaction at `auto`": OFF | {"compaction_window": "auto"},
    "`max`": {"preset": "max"},
    "`max` at 200k": {"preset": "max", "compaction_window": "200k"},
    "Keep-alive": OFF | {"keep_alive": {"enabled": True}},
    "Main thread at 5m": OFF | {"cache_ttl": {"main": "5m"}},
    "Main thread at 1h": OFF | {"cache_ttl": {"main": "1h"}},
}


def replay(arguments: list[str]) -> dict:
    with TemporaryDirectory() as folder:
        for number, settings in enumerate(ARMS.values()):
            file = Path(folder, f"{number}.yaml")
            file.write_text(json.dumps(settings))
            arguments = [*arguments, "--config", str(file)]
        return json.loads(
            subprocess.check_output([sys.executable, "-m", "cgtui", "replay", "--json", *arguments])
        )


def row(name: str, arm: dict) -> str:
    shares = (f"{arm[key]:.1%}".replace("-", "−") for key in ("saved_share", "median_share", "worst_share"))
    counts = [f"{key}: {arm[key]}" for key in ("compactions", "sweeps", "pings") if arm[key]]
    window = [f"at {arm['compaction_window'] // 1000}k"] if arm["compaction_window"] else []
    return f"| {name} | {' | '.join(shares)} | {', '.join(window + counts)} |"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    found = replay(sys.argv[1:])
    sessions = found["sessions"]
    print(f"{len(sessions)} sessions, {found['requests']:,} requests, ${found['baseline_usd']:.2f} untouched")
    print("\n| Arm | Saved | Median session | Worst session | |\n|---|--:|--:|--:|---|")
    print(*map(row, ARMS, found["arms"]), sep="\n")
    error = max(abs(each["arms_usd"]["0.yaml"] / (each["recorded_usd"] or 1) - 1) for each in sessions)
    if not found["model"]:
        print(f"\n`off` is at most {error:.2%} from a session's recorded bill.")
