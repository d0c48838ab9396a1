"""Time indexing and searching beside agentsview, and the search screen's keys. It needs Linux.

python -m benchmarks.search_speed TRANSCRIPTS AGENTSVIEW [--megabytes 90] [--runs 3]

Both tools get the same copies of the transcripts, each with ids of its own, as a scratch user's history.
"""

import argparse
import json
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.client.clients import go_offline
from benchmarks.inputs import fill
from benchmarks.processes import CGTUI, run
from benchmarks.terminal import cgtui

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


def type_queries(home: Path) -> None:
    """Print the time from each key until the search screen has stopped drawing."""
    waits = []
    with cgtui(home, "open") as terminal:
        terminal.wait_for("· spent")
        terminal.rest(25)  # until the offer to keep transcripts has gone
        for query in QUERIES:
            terminal.press("/")
            terminal.rest(1.2)
            for letter in query:
                terminal.press(letter)
                waits.append(1000 * terminal.settle(0.25))
            terminal.press("\x1b")
            terminal.rest(1)
    usual, slow = median(waits), quantiles(waits, n=20)[-1]
    print(f"In the app, hits followed a key in {usual:.0f} ms, and within {slow:.0f} ms for 95% of keys.")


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
        type_queries(home)


if __name__ == "__main__":
    main()
