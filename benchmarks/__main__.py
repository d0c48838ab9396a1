"""Times every feature through each interface that has it. It needs Linux.

    python -m benchmarks TRANSCRIPTS [PART...] [--ccusage PROGRAM] [--claude-tap PROGRAM] [--runs 3]

TRANSCRIPTS is a folder of Claude Code's transcripts. A peer that is not named is looked for on the PATH.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks import keys, shell
from benchmarks.client.clients import go_offline
from benchmarks.inputs import three_sizes

OWN_PARTS = ("shell", "keys")


def _other_parts(options: argparse.Namespace) -> dict[str, list[str | Path]]:
    """The parts that make their own inputs, each as a module and its arguments."""
    ccusage = ["--ccusage", options.ccusage] if options.ccusage else []
    claude_tap = ["--claude-tap", options.claude_tap] if options.claude_tap else []
    return {
        "home": ["benchmarks.home_speed", options.transcripts],
        "plugin": ["benchmarks.client.speed"],
        "proxy": ["benchmarks.proxy", *claude_tap],
        "statusline": ["benchmarks.status_line", *ccusage],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help="shell, keys, home, proxy, plugin or statusline"
    )
    parser.add_argument("--ccusage", default=shutil.which("ccusage"), metavar="PROGRAM")
    parser.add_argument("--claude-tap", default=shutil.which("claude-tap"), metavar="PROGRAM")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_intermixed_args()
    others = _other_parts(options)
    parts = options.parts or [*OWN_PARTS, *others]
    if unknown := set(parts) - {*OWN_PARTS, *others}:
        parser.error(f"there is no part {min(unknown)}")
    if len(parts) > 1:  # each runs in a process of its own, since most leave the network
        given = [argument for argument in sys.argv[1:] if argument not in parts]
        commands = ([sys.executable, "-m", "benchmarks", *given, part] for part in parts)
        sys.exit(max(subprocess.run(command).returncode != 0 for command in commands))
    if parts[0] in others:
        print(f"\n## {parts[0]}\n", flush=True)
        sys.exit(subprocess.run([sys.executable, "-m", *others[parts[0]]]).returncode)
    go_offline()
    print(f"\n## {parts[0]}\n")
    with three_sizes(options.transcripts) as inputs:
        if parts == ["shell"]:
            shell.measure(inputs, options.runs, options.ccusage)
        else:
            keys.measure(inputs, options.runs)


main()
