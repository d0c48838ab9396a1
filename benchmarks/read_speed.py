"""Time the importers on real files, by processor time, best of three.

python benchmarks/read_speed.py PATH...
"""

import sys
import time
from pathlib import Path

from cgtui.importers.files import SessionFiles, find_sessions
from cgtui.importers.load import SessionReader


def seconds(files: SessionFiles) -> float:
    started = time.process_time()
    SessionReader(files.path)
    return time.process_time() - started


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    times = {files: min(seconds(files) for _ in range(3)) for files in find_sessions(map(Path, sys.argv[1:]))}
    largest = max(times, key=lambda files: files.size)
    turns = len(SessionReader(largest.path).session.turns)
    megabytes = sum(files.size for files in times) / 1e6
    print(f"largest: {largest.size / 1e6:.1f} MB, {turns} turns, {times[largest]:.2f} s")
    print(f"{len(times)} sessions, {megabytes:.0f} MB: {megabytes / sum(times.values()):.0f} MB/s")
