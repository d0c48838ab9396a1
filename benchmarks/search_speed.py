"""Time indexing and searching beside agentsview, and the search screen's keys. It needs Linux.

python -m benchmarks.search_speed TRANSCRIPTS AGENTSVIEW [--megabytes 90] [--runs 3]

Both tools get the same copies of the transcripts, each with ids of its own, as a scratch user's history.
"""

import argparse
import asyncio
import json
import sys
import time
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.client.clients import go_offline
from benchmarks.inputs import fill
from benchmarks.processes import CGTUI, run

# From words that most texts hold to one that none does.
QUERIES = ("error", "checkpoint", "connection refused", "syncer.go", "idempotency", "retry_count")
QUIET = ("env", "AGENTSVIEW_TELEMETRY_ENABLED=0", "AGENTSVIEW_DISABLE_UPDATE_CHECK=1")
EVERYTHING = ("--include-automated", "--include-children", "--include-one-shot", "--limit=200", "--json")


def megabytes_in(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def print_row(name: str, ours: float, theirs: float, unit: str) -> None:
    print(f"| {name} | {ours:.3g} {unit} | {theirs:.3g} {unit} | {ours / theirs:.2f} |", flush=True)


def compare(home: Path, agentsview: str, runs: int) -> None:
    peer, transcript = (*QUIET, agentsview), max(home.glob(".claude/projects/*/*.jsonl"))
    print("| | cgtui | agentsview | Ratio |\n|---|--:|--:|--:|")
    try:
        built = run((*CGTUI, "search", QUERIES[0]), home)
        print_row("Building the index", built.seconds, run((*peer, "sync"), home).seconds, "s")
        times: dict[str, list[float]] = {}
        for query in QUERIES * runs:
            ours, theirs = (
                (*CGTUI, "search", query, "--json"),
                (*peer, "session", "search", query, *EVERYTHING),
            )
            times.setdefault(f"ours {query}", []).append(run(ours, home).seconds)
            times.setdefault(f"theirs {query}", []).append(run(theirs, home).seconds)
        for query in QUERIES:
            print_row(f"`{query}`", median(times[f"ours {query}"]), median(times[f"theirs {query}"]), "s")
    finally:
        run((*peer, "daemon", "stop"), home)
    print_row("On disk", megabytes_in(home / "cgtui"), megabytes_in(home / ".agentsview"), "MB")
    grown = []
    for number in range(runs):
        with transcript.open("a") as file:
            print(json.dumps({"type": "user", "message": {"content": f"Go on, {number}."}}), file=file)
        grown.append(run((*CGTUI, "search", QUERIES[1]), home).seconds)
    print(f"\nIndexing took {built.megabytes:.0f} MB of memory.")
    print(f"After a session had grown, a search took {median(grown):.2f} s.")


async def type_queries() -> None:
    """Print the time from each key until the screen has its hits."""
    from textual.events import Key

    from cgtui.ui.launch import app_for

    app, waits = app_for(None), []
    async with app.run_test(size=(160, 45)) as pilot:
        await pilot.pause(10)  # until Home is at rest
        for query in QUERIES:
            await pilot.press("slash")
            await pilot.pause(1)
            for count, letter in enumerate(query, 1):
                started = time.monotonic()
                app.post_message(Key(letter, letter))
                while app.screen.state.query.typed != query[:count]:
                    await asyncio.sleep(0.001)
                await app.screen.wait_for_refresh()
                waits.append(1000 * (time.monotonic() - started))
                await asyncio.sleep(0.1)
            await pilot.press("escape")
    slow = quantiles(waits, n=20)[-1]
    print(
        f"In the app, hits followed a key in {median(waits):.0f} ms, and in {slow:.0f} ms for the slowest 5%."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("agentsview")
    parser.add_argument("--megabytes", type=int, default=90)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    go_offline()
    with TemporaryDirectory() as folder:
        home = Path(folder)
        fill(home / ".claude/projects", given.transcripts, given.megabytes * 10**6, 0)
        compare(home, given.agentsview, given.runs)
        run((sys.executable, "-m", "benchmarks.search_speed", "--keys"), home)
        print((home / "output").read_text(), end="")


if __name__ == "__main__":
    asyncio.run(type_queries()) if sys.argv[1:] == ["--keys"] else main()
