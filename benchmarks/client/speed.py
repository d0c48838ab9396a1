"""What the plugin adds to the real client's time, and what its idle server holds.

    python -m benchmarks.client.speed

Plain `claude` and `claude` with the plugin take turns, against a stand-in that answers at once.
"""

import subprocess
import time
from itertools import pairwise
from statistics import median

from benchmarks.client.clients import fetched, go_offline
from benchmarks.client.lab import INSTALLED, PLAIN, Lab, laboratory
from benchmarks.client.provider import Step, bash, read

_ROUNDS = 9
_STEPS = 20
_TOGETHER = 5
_ONE, _SEVERAL = "a file read of 3 kB", f"{_TOGETHER} such reads"


def _tasks(lab: Lab) -> dict[str, list[Step]]:
    build = lab.project / "build.sh"
    build.write_text("yes 'waiting for the lock on the build folder' | head -n 100\n")
    files = [read(lab.source_file(number, 70)) for number in range(_STEPS * _TOGETHER)]
    return {
        _ONE: [[each] for each in files[:_STEPS]],
        _SEVERAL: [files[at::_STEPS] for at in range(_STEPS)],
        "a log of 4 kB, trimmed": [[bash(f"sh {build}")] for _ in range(_STEPS)],
    }


def _run(lab: Lab, steps: list[Step]) -> tuple[float, float]:
    """Milliseconds until the first request, and between one request and the next."""
    lab.agent.tasks["work"], started = steps, time.time()
    lab.agent.steps.clear()
    lab.ask("work")
    times = [each.at * 1000 for each in lab.agent.steps]
    if len(times) != len(steps) + 1:
        raise RuntimeError("the client did not finish its task")
    return times[0] - started * 1000, median(later - earlier for earlier, later in pairwise(times))


def _compare(labs: tuple[Lab, Lab], name: str) -> float:
    """Prints the times, and returns the milliseconds that the plugin adds to a turn."""
    rounds = [[_run(lab, _tasks(lab)[name]) for lab in labs] for _ in range(_ROUNDS)]
    for at, what in enumerate(("start, until the first request", f"turn with {name}")):
        plain = median(theirs[at] for theirs, _ in rounds)
        added = median(ours[at] - theirs[at] for theirs, ours in rounds)
        print(f"{what:<40}{plain:6.0f} ms plain  {added:+6.1f} ms with the plugin", flush=True)
    return added


def main() -> None:
    client = fetched("latest")
    go_offline()
    with laboratory(client, PLAIN) as plain, laboratory(client, INSTALLED) as installed:
        for lab in (plain, installed):
            lab.set_up()
            _run(lab, [[bash("true")]])  # which also starts the server
        added = {name: _compare((plain, installed), name) for name in _tasks(plain)}
        each = (added[_SEVERAL] - added[_ONE]) / (_TOGETHER - 1)
        print(f"{'each further result in a turn':<56}{each:+7.1f} ms with the plugin")
        if installed.agent.steps[-1].raw.count(b"[cgtui: full output") != _STEPS:
            raise RuntimeError("the plugin did not trim")
        [server] = installed.servers
        for name, pid in (("idle server", server.pid), ("its supervisor", server.supervisor)):
            resident = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1000
            print(f"{name:<40}{resident:6.0f} MB")


main()
