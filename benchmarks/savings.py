"""What each lever saves on two clients, as Markdown tables, from `cgtui replay` itself.

python -m benchmarks.savings AUTHOR=FOLDER[,FOLDER...]...
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

MODEL, CLIENTS = "claude-opus-5-6", {"api-key": "API key", "subscription": "subscription"}
OFF, PINGS = {"preset": "off"}, {"keep_alive": {"enabled": True}}
ARMS = {
    "`max` with pings": {"preset": "max"} | PINGS,
    "`max`": {"preset": "max"},
    "`compaction_window: auto`": OFF | {"compaction_window": "auto"},
    "`compaction_window: 200k`": OFF | {"compaction_window": "200k"},
    "`idle_compaction: auto`": OFF | {"idle_compaction": "auto"},
    "`cache_ttl.main: auto`": OFF | {"cache_ttl": {"main": "auto"}},
    "`keep_alive`": OFF | PINGS,
    "`clear`": OFF | {"clear": {"enabled": True}},
    "`default`": {"preset": "default"},
}


def replay(paths: list[str], client: str) -> dict:
    arguments = ["replay", "--json", *paths, "--as-model", MODEL, "--as-client", client]
    with TemporaryDirectory() as folder:
        for number, settings in enumerate(ARMS.values()):
            file = Path(folder, f"{number}.yaml")
            file.write_text(json.dumps(settings))
            arguments += ["--config", str(file)]
        return json.loads(subprocess.check_output([sys.executable, "-m", "cgtui", *arguments]))


def cell(arm: dict) -> str:
    saved, median, worst = (f"{100 * arm[key + '_share']:z.1f}" for key in ("saved", "median", "worst"))
    return f"{saved}% ({median}, {worst})".replace("-", "−")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    authors = {
        name: folders.split(",") for name, _, folders in (each.partition("=") for each in sys.argv[1:])
    }
    for client, title in CLIENTS.items():
        found = [replay(paths, client) for paths in authors.values()]
        print(f"\n| {title} | {' | '.join(authors)} |\n|---|{'--:|' * len(authors)}")
        print("| Sessions |", *(f"{len(each['sessions'])} |" for each in found))
        print("| Without cgtui |", *(f"${each['baseline_usd']:.2f} |" for each in found))
        for name, *arms in zip(ARMS, *(each["arms"] for each in found), strict=True):
            if any(arm["saved_usd"] for arm in arms):
                print(f"| {name} | {' | '.join(map(cell, arms))} |")
