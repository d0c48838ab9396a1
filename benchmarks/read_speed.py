"""Time `cgtui usage`, `cgtui report` and Home beside ccusage, and measure their memory.

python -m benchmarks.read_speed HISTORY CCUSAGE [--agent codex] [--megabytes 70] [--files 10000] [--runs 5]

HISTORY is a folder of one agent's transcripts, and CCUSAGE is that program's path. Both tools get copies
of them, each with ids of its own, as the history of a scratch user. It needs Linux.
"""

import argparse
import asyncio
import gc
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.client.clients import go_offline
from benchmarks.inputs import fill
from benchmarks.processes import CGTUI, Run, run

FOLDERS = {"claude": ".claude/projects", "codex": ".codex/sessions"}
GROWTH = 20  # lines that the largest session gains before each further run


def compare(home: Path, folder: Path, peer: tuple[str, ...], runs: int) -> dict[str, list[Run]]:
    largest = max(folder.rglob("*.jsonl"), key=lambda file: file.stat().st_size)
    lines = largest.read_bytes().splitlines(keepends=True)
    growth = min(GROWTH, len(lines) // (4 * runs))
    held_back = [lines.pop() for _ in range(3 * growth * runs)]
    largest.write_bytes(b"".join(lines))
    again = {
        "`cgtui usage`": (*CGTUI, "usage"),
        "`cgtui report`": (*CGTUI, "report", str(folder)),
        "Home, filled": (sys.executable, "-m", "benchmarks.read_speed", "--home"),
    }
    found: dict[str, list[Run]] = {}
    for _ in range(runs):
        shutil.rmtree(home / "cgtui", ignore_errors=True)
        found.setdefault("ccusage", []).append(run(peer, home))
        found.setdefault("`cgtui usage`, first run", []).append(run((*CGTUI, "usage"), home))
    for name, command in again.items():
        if name != "`cgtui usage`":
            found[f"{name}, first run"] = [run(command, home)]
        for _ in range(runs):
            with largest.open("ab") as file:
                file.writelines(held_back.pop() for _ in range(growth))
            found["ccusage"].append(run(peer, home))
            found.setdefault(f"{name}, again", []).append(run(command, home))
    return found


async def fill_home() -> None:
    """Print the time at which Home's totals are on screen."""
    gc.set_threshold(100_000)  # as the command does
    from cgtui.ui.launch import app_for

    app = app_for(None)
    async with app.run_test(size=(80, 24)):
        while not any("· spent $" in strip.text for strip in app.screen._compositor.render_strips()):
            await asyncio.sleep(0.02)
        print(time.time())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("history", type=Path)
    parser.add_argument("ccusage")
    parser.add_argument("--agent", choices=FOLDERS, default="claude")
    parser.add_argument("--megabytes", type=int, default=70)
    parser.add_argument("--files", type=int, default=0)
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    go_offline()
    peer = (given.ccusage, *(["codex"] if given.agent == "codex" else []), "daily", "--offline")
    with TemporaryDirectory() as home:
        fill(folder := Path(home, FOLDERS[given.agent]), given.history, given.megabytes * 10**6, given.files)
        sizes = [file.stat().st_size for file in folder.rglob("*.jsonl")]
        found = compare(Path(home), folder, peer, given.runs)
    print(f"{len(sizes):,} files, {sum(sizes) / 1e6:,.0f} MB\n")
    print("| Command | Time | To ccusage | CPU | Memory |\n|---|--:|--:|--:|--:|")
    unit = median(each.seconds for each in found["ccusage"])
    for name, runs in found.items():
        seconds, cpu, megabytes = map(median, zip(*runs, strict=True))
        print(f"| {name} | {seconds:.2f} s | {seconds / unit:.2f}x | {cpu:.2f} s | {megabytes:.0f} MB |")


if __name__ == "__main__":
    asyncio.run(fill_home()) if sys.argv[1:] == ["--home"] else main()
