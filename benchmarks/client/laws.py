"""Checks the simulator's two laws for compaction, with the real client and the stand-in's bills.

    python -m benchmarks.client.laws [--client VERSION]

One task runs with plain `claude`, and again under an early window. Replayed under its own config, the
second run must cost what it did. Replayed with everything off, it must cost what the first did.
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.client.clients import fetched, go_offline
from benchmarks.client.lab import PLAIN, WAYS, Lab, laboratory
from benchmarks.client.scenarios import reading
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import usd

_CONFIG = "preset: 'off'\ncompaction_window: 120k\n"
_TOLERANCE = 0.01


def work(lab: Lab) -> float:
    """Run the task, and return what the stand-in billed for it."""
    lab.set_up(_CONFIG)
    lab.agent.tasks["work"] = reading(lab, 60, lines=220)
    lab.ask("work")
    if not lab.agent.finished:
        sys.exit(f"the task did not finish ({lab.way})")
    prices = PriceBook()
    return usd(sum(prices.cost(each.request.model, each.usage) for each in lab.agent.log if each.usage))


def simulated(lab: Lab) -> tuple[float, float, float]:
    """The session under its own config, with everything off, and the levers' credit."""
    paths = [] if lab.way == "launched" else [str(lab.folder / ".claude" / "projects")]
    config = str(lab.folder / "cgtui" / "config.yaml")
    replay = json.loads(lab.run("cgtui", "replay", *paths, "--config", config, "--json").stdout)
    report = json.loads(lab.run("cgtui", "report", *paths, "--json").stdout)
    return replay["arms"][0]["usd"], replay["baseline_usd"], report["total_net_usd"]


def compare(client: Path) -> bool:
    with laboratory(client, PLAIN) as lab:
        plain = work(lab)
    print(f"Plain `claude` was billed ${plain:.3f}.\n")
    print("| Way | Compactions | Billed | Own config | Everything off | Credit | True saving |")
    print("|---|" + "--:|" * 6)
    holds = True
    for way in (each for each in WAYS if each != PLAIN):
        with laboratory(client, way) as lab:
            billed, compactions = work(lab), lab.agent.compactions
            own, off, credit = simulated(lab)
        cells = (f"${each:.3f}" for each in (billed, own, off, credit, plain - billed))
        print(f"| {way} | {compactions} | {' | '.join(cells)} |", flush=True)
        holds &= bool(compactions) and max(abs(own / billed - 1), abs(off / plain - 1)) <= _TOLERANCE
    return holds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--client", default="latest", metavar="VERSION")
    program = fetched(parser.parse_args().client)
    go_offline()
    sys.exit(0 if compare(program) else "a law does not hold")
