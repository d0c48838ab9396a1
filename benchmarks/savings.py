"""The whole-bill saving of each lever on two baselines, as a Markdown table, from `cgtui replay` itself.

python benchmarks/savings.py TRANSCRIPTS...
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

MODEL, CLIENTS = "claude-opus-5-6", ("api-key", "subscription")
OPT_IN = ["dedup", "reread", "smartcrush", "format", "toon", "cmdfilter", "extract", "collapse", "searchfold"]
OFF = {"pipeline": []}
SWEEPS = {"cold": True, "break_even": True, "thinking": "drop"}
ARMS = {
    "`max`": {"preset": "max"},
    "`compaction_window: auto`": OFF | {"compaction_window": "auto"},
    "`compaction_window: 200k`": OFF | {"compaction_window": "200k"},
    "`idle_compaction: 100k`": OFF | {"idle_compaction": "100k"},
    "`cache_ttl.main: auto`": OFF | {"cache_ttl": {"main": "auto"}},
    "`clear`": OFF | {"clear": {"enabled": True}},
    "`keep_alive`": OFF | {"keep_alive": {"enabled": True}},
    "Sweeps that drop thinking": {"pipeline": ["failed_run", "mask"], "sweep": SWEEPS},
    "`default`": {"preset": "default"},
    "`default` with reread, smartcrush and collapse": {"pipeline": OPT_IN},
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


def cell(arm: dict) -> str:
    saved, median, worst = (f"{100 * arm[key + '_share']:z.1f}" for key in ("saved", "median", "worst"))
    return f"{saved}% ({median}, {worst})".replace("-", "−")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    found = [replay([*sys.argv[1:], "--as-model", MODEL, "--as-client", client]) for client in CLIENTS]
    print(f"{len(found[0]['sessions'])} sessions, {found[0]['requests']:,} requests")
    print(f"\n| Saved (median session, worst session) | {' | '.join(CLIENTS)} |\n|---|--:|--:|")
    print("| Without cgtui |", *(f"${each['baseline_usd']:.2f} |" for each in found))
    for name, *arms in zip(ARMS, *(each["arms"] for each in found), strict=True):
        print(f"| {name} | {' | '.join(map(cell, arms))} |")
