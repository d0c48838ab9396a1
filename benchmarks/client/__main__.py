"""Runs the same scripts with plain `claude` and with cgtui, and fails if cgtui does any worse.

    python -m benchmarks.client [SCENARIO...] [--client VERSION]... [--way WAY]...

It fetches each client with npm, and runs it against a stand-in provider with a made-up key.
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.client.clients import fetched, go_offline
from benchmarks.client.lab import PLAIN, WAYS, CannotInstall, laboratory
from benchmarks.client.scenarios import SCENARIOS, Facts


def observe(client: Path, scenario: str, way: str) -> tuple[Facts, str]:
    """What must equal the plain client's, and a few figures that may differ."""
    with laboratory(client, way) as lab:
        started, agent, facts = time.monotonic(), lab.agent, {"timed out": True}
        with suppress(subprocess.TimeoutExpired):
            facts = SCENARIOS[scenario](lab)
        # The client keeps its latest thinking after a summary, and the stand-in refuses that once.
        refused = sum("signature" in each.refusal for each in agent.log)
        facts |= {
            "finished": agent.finished == agent.tasks.keys(),
            "refused signatures": max(0, refused - agent.compactions),
        }
        largest = max((each.usage.context for each in agent.log if each.usage), default=0)
        trimmed = max((each.raw.count(b"[cgtui: full output") for each in agent.log), default=0)
        return facts, (
            f"{len(agent.steps)} turns, {trimmed} results trimmed, {agent.compactions} compactions,"
            f" up to {largest:,} tokens, {time.monotonic() - started:.0f} s"
        )


def compare(client: Path, scenario: str, ways: list[str]) -> int:
    """Print a row for each way, and return how many differ from the plain client."""
    expected, figures = observe(client, scenario, PLAIN)
    print(f"  {scenario}\n    {PLAIN:<11}{expected}; {figures}", flush=True)
    failures = 0 if expected["finished"] else 1  # the comparison would say nothing
    for way in ways:
        try:
            facts, figures = observe(client, scenario, way)
        except CannotInstall:
            print(f"    {way:<11}`cgtui install` refuses this client", flush=True)
            continue
        differences = {name: value for name, value in facts.items() if value != expected.get(name)}
        failures += bool(differences)
        print(f"    {way:<11}{f'DIFFERS: {differences}' if differences else 'same'}; {figures}", flush=True)
    return failures


def main() -> None:
    ways = [each for each in WAYS if each != PLAIN]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--client", action="append", metavar="VERSION", help="default: latest and 2.1.280")
    parser.add_argument("--way", action="append", choices=ways)
    options = parser.parse_args()
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"no such scenario: {', '.join(unknown)}")
    clients = {version: fetched(version) for version in options.client or ("latest", "2.1.280")}
    go_offline()
    failures = 0
    for version, client in clients.items():
        print(f"Claude Code {version}")
        failures += sum(compare(client, each, options.way or ways) for each in options.scenarios or SCENARIOS)
    sys.exit(f"{failures} failed" if failures else 0)


main()
