"""Writes docs/levers.md from the levers' declarations: `python -m tests.engine.levers.reference`."""

import inspect
from pathlib import Path

from cgtui.engine.levers.registry import LEVERS
from cgtui.engine.levers.runner import SHARED_GATES
from cgtui.engine.levers.timing import DUE
from tests.engine.components.reference import bullets, settings_rows

PAGE = Path(__file__).parents[3] / "docs/levers.md"

INTRODUCTION = """\
# Levers

<!-- Written by `python -m tests.engine.levers.reference`. Edit the levers' declarations, not this page. -->

A lever cuts the bill by acting on a whole conversation. Its settings stand at the top level of the
[config file](config.md). A gate is a named reason why it did not act on a turn. All but `cachesplit` are
off until you turn them on; [Cut your bill](cut-your-bill.md) helps you choose."""


def page():
    parts = [INTRODUCTION]
    for name, kind in LEVERS.items():
        settings = settings_rows(kind(), f"components.{name}." * kind.in_pipeline)
        parts += [f"## {name}", inspect.getdoc(kind), f"What it trades: {kind.tradeoff}"]
        parts += bullets("Settings, with their defaults", settings) + bullets("Gates", rows(kind.gates))
    return (
        "\n\n".join([*parts, "## Gates that levers share", *bullets("", rows((DUE, *SHARED_GATES)))]) + "\n"
    )


def rows(gates):
    return [(f"`{gate.name}`", gate.meaning) for gate in gates]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
