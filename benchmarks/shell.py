"""Times each command from its start to its exit."""

import shlex
import shutil
from typing import NamedTuple

from benchmarks.inputs import Input
from benchmarks.processes import CGTUI, Run, run
from benchmarks.table import print_headings, print_row, ratio


class Command(NamedTuple):
    """A command line, in which a name in braces is a field of `Input`."""

    name: str
    line: str
    cold: bool = False  # cgtui has no index yet
    like_ccusage: bool = False


COMMANDS = (
    Command("`usage`, first run", "usage", cold=True, like_ccusage=True),
    Command("`usage`", "usage", like_ccusage=True),
    Command("`usage --by prompt`", "usage --by prompt", like_ccusage=True),
    Command("`status`", "status", like_ccusage=True),
    Command("`advise`, first run", "advise", cold=True, like_ccusage=True),
    Command("`advise`", "advise", like_ccusage=True),
    Command("`report`, first run", "report {history}", cold=True, like_ccusage=True),
    Command("`report`", "report {history}", like_ccusage=True),
    Command("`replay`, one session", "replay {session}"),
    Command("`star --history`", "star {program} --history"),
    Command("`star --input`", "star {program} --input {output} --json"),
    Command("`reduce`", "reduce --command 'go test'"),
    Command("`export`, portable", "export {session} -o {home}/session.cgtui"),
    Command("`export`, a page", "export {session} -o {home}/session.html"),
    Command("`export`, a long line", "export {wide} -o {home}/wide.cgtui"),
    Command("`doctor`", "doctor"),
    Command("`--help`", "--help"),
)


def _time(command: Command, given: Input) -> Run:
    if command.cold:
        shutil.rmtree(given.home / "cgtui", ignore_errors=True)
    arguments = [word.format(**given._asdict()) for word in shlex.split(command.line)]
    return run([*CGTUI, *arguments], given.home, given.output)


def measure(inputs: list[Input], runs: int, ccusage: str | None) -> None:
    print_headings("Command")
    for command in COMMANDS:
        found, peer = [], []
        for given, times in zip(inputs, (runs, runs, 1), strict=True):
            found.append([])
            for _ in range(times):
                found[-1].append(_time(command, given))
                if ccusage and command.like_ccusage and given is inputs[1]:
                    peer.append(run([ccusage, "daily", "--offline"], given.home).seconds)
        seconds = [[each.seconds for each in size] for size in found]
        megabytes = [max(each.megabytes for each in size) for size in found]
        print_row(command.name, seconds, megabytes, ratio(seconds[1], peer, "ccusage"))
