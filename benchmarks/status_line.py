"""Times `cgtui statusline` as a process, beside ccusage's status line.

python -m benchmarks.status_line [--ccusage PROGRAM] [--cgtui PROGRAM]
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.client.clients import go_offline
from cgtui.paths import bundled

_RUNS = 40


def _status(transcript: Path) -> str:
    """What today's client sends."""
    usage = {"input_tokens": 3, "cache_read_input_tokens": 33_000}
    window = {"total_input_tokens": 33_003, "context_window_size": 1_000_000, "current_usage": usage}
    return json.dumps(
        {
            "session_id": transcript.stem,
            "transcript_path": str(transcript),
            "cwd": "/",
            "workspace": {"current_dir": "/", "project_dir": "/"},
            "model": {"id": "claude-opus-4-6", "display_name": "Opus"},
            "cost": {"total_cost_usd": 1},
            "context_window": window,
            "prompt_cache": {"expires_at": time.time() + 300},
        }
    )


def _milliseconds(command: list[str], status: str, home: str) -> float:
    env = {"HOME": home, "PATH": str(Path(shutil.which("node") or "/usr/bin/node").parent)}
    started = time.perf_counter()
    line = subprocess.run(command, input=status, env=env, capture_output=True, text=True, check=True).stdout
    if "$1.00" not in line:
        raise RuntimeError(f"{command[0]} printed {line!r}")
    return (time.perf_counter() - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("cgtui", "ccusage"):
        parser.add_argument(f"--{name}", default=shutil.which(name), metavar="PROGRAM")
    options = parser.parse_args()
    go_offline()
    commands = [[options.cgtui, "statusline"]]
    commands += [[options.ccusage, "statusline", "--offline"]] if options.ccusage else []
    with tempfile.TemporaryDirectory() as home:
        transcript = Path(home, ".claude", "projects", "sample", "sample.jsonl")
        transcript.parent.mkdir(parents=True)
        shutil.copy(bundled("sample_sessions") / "transcript.jsonl", transcript)
        runs = [[_milliseconds(each, _status(transcript), home) for each in commands] for _ in range(_RUNS)]
    ours, *theirs = map(median, zip(*runs, strict=True))
    print(f"status line  {ours:.0f} ms", *(f"  ccusage {each:.0f} ms  {ours / each:.2f}x" for each in theirs))


main()
