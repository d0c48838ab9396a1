"""Outputs that the components act on, and ways to offer them."""

import asyncio
import json
from pathlib import Path

from cgtui.engine.components.registry import COMPONENTS
from cgtui.engine.config.presets import PRESETS
from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions, Policy, SweepSettings
from cgtui.model.session.memory import InMemory
from tests.support import ORIGINALS, RATES, exchange, request, run, user

OUTPUTS = Path(__file__).parent / "outputs"


def default():
    """The components of the default preset."""
    return [kind() for name, kind in COMPONENTS.items() if name in PRESETS["default"]["pipeline"]]


def captured(name):
    """A real run as the client reports it: the file's first line is the command, the rest its output."""
    command, _, output = (OUTPUTS / f"{name}.txt").read_bytes().decode().partition("\n")
    return exchange(output.rstrip(), command.removeprefix("$ "), is_error=output.startswith("Exit code"))


def output_of(pair):
    return pair[1]["content"][0]["content"]


def tasks(count):
    return [
        {
            "id": 100 + n,
            "title": f"Task {n}",
            "status": ("open", "done", "review")[n % 3],
            "priority": 1 + n % 4,
            "blocked": n % 2 == 0,
        }
        for n in range(count)
    ]


def stock(count):
    return [{"id": n, "qty": n * 7 % 40, "bin": {"row": n % 6, "col": n % 9}} for n in range(count)]


def envelope(records, indent=2):
    stdout = json.dumps({"total": len(records), "items": records}, indent=indent)
    return json.dumps({"ok": True, "exit_code": 0, "stdout": stdout})


def source(count):
    return [f"    total += price_of(item_{n}, quantity={n})" for n in range(1, count + 1)]


def read(lines, first=1, path="/shop/cart.py"):
    text = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
    return exchange(text, tool="Read", file_path=path)


def form(component, *exchanges):
    """The last result's form without its footer; None if it was left alone."""
    text = run([component], *exchanges).form.text
    return text and text.partition("\n[cgtui: full output in ")[0]


def gate(component, *exchanges):
    return run([component], *exchanges).steps[-1].gate


def swept(components, *exchanges):
    """The trails of a cold sweep over the exchanges, by their position."""

    async def turns():
        engine, messages = Engine(InMemory(ORIGINALS)), [user("Fix the build.")]
        policy = Policy(tuple(components), sweep=SweepSettings(cold=True, min_tokens=1))
        idle = [{"role": "assistant", "content": "Done."}, user("Go on.")]
        for pair in (*exchanges, idle):
            messages += pair
            now = 9000 if pair is idle else 0
            plan = await engine.plan(request(messages), Conditions(policy, now=now, rates=RATES))
            engine.settle(plan, None)
        return plan.decision.sweep

    ids = [pair[0]["content"][0]["id"] for pair in exchanges]
    return {ids.index(trail.form.key.partition(":")[0]): trail for trail in asyncio.run(turns()).trails}
