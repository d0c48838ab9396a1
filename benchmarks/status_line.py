"""Time `cgtui statusline` as a process, in its slowest case: a status that leaves it to read a transcript.

python benchmarks/status_line.py [TRANSCRIPT]
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from cgtui.paths import bundled

RUNS = 20
COMMAND = (sys.executable, "-P", "-m", "cgtui", "statusline")


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def run(status: str) -> tuple[float, float, str]:
    processor, clock = processor_seconds(), time.perf_counter()
    line = subprocess.run(COMMAND, input=status, capture_output=True, text=True, check=True).stdout
    return processor_seconds() - processor, time.perf_counter() - clock, line


if __name__ == "__main__":
    transcript = Path(sys.argv[1]) if sys.argv[1:] else bundled("sample_sessions") / "transcript.jsonl"
    status = json.dumps({"transcript_path": str(transcript), "cost": {"total_cost_usd": 1}})
    processor, clock, lines = zip(*(run(status) for _ in range(RUNS)), strict=True)
    print(lines[-1], end="")
    print(f"median of {RUNS}: {median(processor) * 1000:.0f} ms of CPU, {median(clock) * 1000:.0f} ms in all")
