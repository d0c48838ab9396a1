"""Time `cgtui usage` and `cgtui advise` beside ccusage, and Home's totals on a large history.

python benchmarks/read_speed.py TRANSCRIPTS CCUSAGE [--runs 5] [--megabytes 1000] [--no-advise]

TRANSCRIPTS is a folder of Claude Code's transcripts, and CCUSAGE is that program's path. Both tools get
a copy as the history of a scratch user.
"""

import argparse
import asyncio
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

CGTUI = (sys.executable, "-m", "cgtui")
GROWTH = 40  # lines that the largest session gains before each further run
SETTLING = 2.1  # seconds, before which the index does not trust a file's times and hashes it instead


def fill(projects: Path, source: Path, size: int) -> None:
    """Copy the transcripts until there are `size` bytes, each copy with reply ids of its own."""
    originals = sorted(source.rglob("*.jsonl"))
    for copy in itertools.count():
        for original in originals:
            target = projects / f"{copy}-{original.relative_to(source)}"
            target.parent.mkdir(parents=True, exist_ok=True)
            size -= target.write_bytes(original.read_bytes().replace(b'"msg_', b'"msg_%d_' % copy))
            if size <= 0:
                return


def as_user(home: Path) -> dict[str, str]:
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LANG") if name in os.environ}
    return kept | {"HOME": str(home), "CGTUI_HOME": str(home / "cgtui")}


def seconds(command: tuple[str, ...], home: Path) -> float:
    started = time.monotonic()
    subprocess.run(command, env=as_user(home), stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started


def compare(source: Path, commands: dict[str, tuple[str, ...]], runs: int) -> None:
    with TemporaryDirectory() as folder:
        home = Path(folder)
        projects = shutil.copytree(source, home / ".claude/projects", copy_function=shutil.copyfile)
        subprocess.run(["chmod", "-R", "u+w", projects], check=True)
        files = list(projects.rglob("*.jsonl"))
        print(f"{len(files)} files, {sum(file.stat().st_size for file in files) / 1e6:.0f} MB")
        largest = max(files, key=lambda file: file.stat().st_size)
        lines = largest.read_bytes().splitlines(keepends=True)
        held_back = [lines.pop() for _ in range(GROWTH * runs)]
        largest.write_bytes(b"".join(lines))
        time.sleep(SETTLING)

        def forget() -> None:
            shutil.rmtree(home / "cgtui", ignore_errors=True)

        def grow() -> None:
            with largest.open("ab") as file:
                file.writelines(held_back.pop() for _ in range(GROWTH))

        def median(before_round: Callable[[], None], before_each: Callable[[], None]) -> dict[str, float]:
            times: dict[str, list[float]] = {name: [] for name in commands}
            for _ in range(runs):
                before_round()
                for name, command in commands.items():
                    before_each()
                    times[name].append(seconds(command, home))
            return {name: statistics.median(each) for name, each in times.items()}

        first = median(lambda: None, forget)
        for command in commands.values():
            seconds(command, home)
        again = median(grow, lambda: None)
    print("| Command | First run | Again, after one session has grown |\n|---|--:|--:|")
    for name in commands:
        cells = (f"{times[name]:.2f} s ({times[name] / times['ccusage']:.1f}x)" for times in (first, again))
        print(f"| `{name}` | {' | '.join(cells)} |")


async def home_totals() -> None:
    """Print the seconds from starting the app until its totals are on screen."""
    from cgtui.ui.launch import app_for

    started, app = time.monotonic(), app_for(None)
    async with app.run_test(size=(80, 24)):
        while not any("last week" in strip.text for strip in app.screen._compositor.render_strips()):
            await asyncio.sleep(0.05)
        print(time.monotonic() - started)


def large_history(source: Path, megabytes: int, runs: int) -> None:
    with TemporaryDirectory() as folder:
        home = Path(folder)
        fill(home / ".claude/projects", source, megabytes * 10**6)
        time.sleep(SETTLING)
        first = seconds((*CGTUI, "usage"), home)
        again = statistics.median(seconds((*CGTUI, "usage"), home) for _ in range(runs))
        command = [sys.executable, __file__, "--home"]
        shown = statistics.median(
            float(subprocess.check_output(command, env=as_user(home))) for _ in range(runs)
        )
    print(f"{megabytes} MB: `cgtui usage` {first:.1f} s at first and {again:.2f} s again; Home {shown:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("ccusage")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--megabytes", type=int, default=1000, help="of the large history; 0 for none")
    parser.add_argument("--no-advise", action="store_true")
    given = parser.parse_args()
    commands = {"ccusage": (given.ccusage, "daily", "--offline"), "cgtui usage": (*CGTUI, "usage")}
    compare(
        given.transcripts,
        commands | ({} if given.no_advise else {"cgtui advise": (*CGTUI, "advise")}),
        given.runs,
    )
    if given.megabytes:
        large_history(given.transcripts, given.megabytes, given.runs)


if __name__ == "__main__":
    asyncio.run(home_totals()) if sys.argv[1:] == ["--home"] else main()
