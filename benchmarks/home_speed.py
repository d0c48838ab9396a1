"""Time Home on a month of history, with ten live sessions and a plan. It needs Linux.

python -m benchmarks.home_speed TRANSCRIPTS [--megabytes 1000] [--keep FOLDER]
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.inputs import fill
from benchmarks.processes import CGTUI, environment
from benchmarks.terminal import NOWHERE, Terminal, cgtui
from cgtui.model.limits import LimitReading
from cgtui.paths import Home
from cgtui.store.launched import LaunchedSessions

LIVE, DAYS, STARTS, IDLE_SECONDS = 10, 30, 7, 30
ARGUMENTS = ("--port", "0", "--upstream", NOWHERE)
DATE = re.compile(rb'(?<="timestamp":")\d{4}-\d\d-\d\d')
# Each walk's keys. The first opens its screen, and the last leaves it.
WALKS = {
    "Home": "j" * 40 + "k" * 40 + "$$OO$$",
    "Spend": "bh]]]$jjjj[[[\r\r\x1b\x1b\x1b",
    "Limits": "%jj]ph]l\x1b",
}


def spread_over_a_month(projects: Path) -> None:
    for number, file in enumerate(sorted(projects.rglob("*.jsonl"))):
        data, day = file.read_bytes(), date.today() - timedelta(1 + number % DAYS)
        file.write_bytes(DATE.sub(day.isoformat().encode(), data))
        os.utime(file, (time.time() - 86_400,) * 2)


def bring_to_life(home: Path) -> None:
    """The largest sessions get a reply just now, with this process as their client."""
    files = sorted((home / ".claude/projects").glob("*/*.jsonl"), key=lambda each: -each.stat().st_size)
    (home / ".claude/sessions").mkdir(exist_ok=True)
    now = time.time()
    written = {"cache_creation_input_tokens": 99_000, "cache_creation": {"ephemeral_1h_input_tokens": 99_000}}
    for file in files[:LIVE]:
        reply = {"id": f"msg_{file.stem}{now}", "model": "claude-opus-5-6", "content": [], "usage": written}
        row = {"type": "assistant", "uuid": f"{now}", "timestamp": datetime.now(UTC).isoformat()}
        with file.open("a") as appended:
            print(json.dumps(row | {"message": reply}), file=appended)
        client = {"pid": os.getpid(), "sessionId": file.stem, "status": "idle"}
        (home / f".claude/sessions/{file.stem}.json").write_text(json.dumps(client))


def read_a_week_of_limits(home: Path) -> None:
    now, week = time.time(), 7 * 86_400
    with closing(LaunchedSessions(Home.at(home / "cgtui"))) as log:
        for window, length in ("5h", 5 * 3600), ("7d", week):
            ages = range(0, week, 600)
            spans = ((now - age, *divmod(age + 3600, length)) for age in ages)
            log.keep_limits(
                LimitReading(at, window, round(70 * (1 - left / length)), now + 3600 - length * back)
                for at, back, left in spans
            )


def answers(terminal: Terminal, keys: str) -> Iterator[tuple[float, float]]:
    """Seconds until each key's first byte, and its last."""
    for key in keys:
        terminal.press(key)
        yield terminal.wait_for("."), terminal.settle(0.3)


def measure(home: Path) -> None:
    frames, filled = [], []
    for _ in range(STARTS):
        with cgtui(home, *ARGUMENTS) as terminal:
            frames.append(terminal.wait_for("opening…"))
            filled.append(terminal.wait_for("last month", f"{LIVE} live sessions"))
    print(f"First frame {statistics.median(frames):.2f} s; filled {statistics.median(filled):.2f} s")
    with cgtui(home, *ARGUMENTS) as terminal:
        terminal.wait_for("last month")
        terminal.rest(20)
        print(f"Idle: {terminal.rest(IDLE_SECONDS):.1%} of a core")
        for name, keys in WALKS.items():
            first, last = zip(*answers(terminal, keys), strict=True)
            times = (1000 * pick(each) for each in (first, last) for pick in (statistics.median, max))
            print("{}: answered in {:.0f} ms, at worst {:.0f}; done in {:.0f}, {:.0f}".format(name, *times))
        busy = []
        for _ in range(IDLE_SECONDS // 5):
            bring_to_life(home)
            busy.append(terminal.rest(5))
        print(f"With a reply in each session every 5 s: {statistics.mean(busy):.1%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a folder in which the history is kept for the next run")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        home = given.keep or Path(folder)
        if not (projects := home / ".claude/projects").exists():
            fill(projects, given.transcripts, given.megabytes * 10**6, 0)
            spread_over_a_month(projects)
            read_a_week_of_limits(home)
        bring_to_life(home)
        for name in "status", "headline":
            subprocess.run([*CGTUI, name], env=environment(home), stdout=subprocess.DEVNULL, check=True)
        try:
            measure(home)
        finally:
            subprocess.run([*CGTUI, "stop"], env=environment(home), capture_output=True)


if __name__ == "__main__":
    main()
