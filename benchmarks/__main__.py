"""Times every feature through each interface that has it. It needs Linux.

    python -m benchmarks TRANSCRIPTS [PART...] [--codex ROLLOUTS] [--runs 3]

TRANSCRIPTS is a folder of Claude Code's transcripts, and ROLLOUTS one of Codex's. The parts are shell, keys,
history, codex, search, home, plugin, proxy and statusline. The peers are ccusage, agentsview and claude-tap.
They are looked for on the PATH, and a part that needs a missing one is left out.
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


def _other_parts(transcripts: Path, rollouts: Path | None) -> dict[str, list[str | Path | None]]:
    """The parts that make their own inputs and can run here, each as a module and its arguments."""
    ccusage, agentsview, claude_tap = map(shutil.which, ("ccusage", "agentsview", "claude-tap"))
    parts = {
        "history": ["benchmarks.read_speed", transcripts, ccusage],
        "codex": ["benchmarks.read_speed", rollouts, ccusage, "--agent", "codex"],
        "search": ["benchmarks.search_speed", transcripts, agentsview],
        "home": ["benchmarks.home_speed", transcripts],
        "plugin": ["benchmarks.client.speed"],
        "proxy": ["benchmarks.proxy", *(["--claude-tap", claude_tap] if claude_tap else [])],
        "statusline": ["benchmarks.status_line", *(["--ccusage", ccusage] if ccusage else [])],
    }
    return {name: command for name, command in parts.items() if None not in command}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--codex", type=Path, metavar="ROLLOUTS")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_intermixed_args()
    others = _other_parts(options.transcripts, options.codex)
    parts = options.parts or [*OWN_PARTS, *others]
    if unknown := set(parts) - {*OWN_PARTS, *others}:
        parser.error(f"there is no part {min(unknown)}, or its peer or input is missing")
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
            shell.measure(inputs, options.runs, shutil.which("ccusage"))
        else:
            keys.measure(inputs, options.runs)


main()
