"""`cgtui reduce`: standard input through the pipeline."""

import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cgtui.agents.claude.tools import BASH
from cgtui.cli.options import before_the_command, config_option
from cgtui.cli.output import printable, warn
from cgtui.errors import UserError

if TYPE_CHECKING:
    from cgtui.engine.policy import Policy
    from cgtui.model.session.record import Trail

_MOST_BYTES = 8_000_000  # more than any component takes


@click.command("reduce")
@click.option("--command", "subject", default="", metavar="CMD", help="The command that printed the input.")
@click.option("--gates", is_flag=True, help="Print each component's decision to standard error.")
@click.option("--preset", metavar="NAME", help="off, lossless, default, measured or max.")
@config_option
def command(subject: str, gates: bool, preset: str | None, config_file: Path | None) -> None:
    """Shrink standard input as the proxy would, to standard output.

    For example: pytest -v 2>&1 | cgtui reduce --command "pytest -v" --gates
    """
    from cgtui.engine.config.load import load_config
    from cgtui.model.wire.jsontext import utf8
    from cgtui.model.wire.message import split_reminders

    policy = load_config(config_file, preset or before_the_command().preset).policy()
    if sys.stdin.isatty():
        raise UserError("reduce reads standard input: pipe a command's output into it")
    output = sys.stdin.buffer.read(_MOST_BYTES)
    if len(output) == _MOST_BYTES:
        warn(f"too_large: the input has {_MOST_BYTES // 10**6} MB or more, so it passes unchanged")
        for piece in chain([output], iter(sys.stdin.buffer.read1, b"")):  # type: ignore[union-attr]
            click.echo(printable(piece.decode(errors="replace")) if sys.stdout.isatty() else piece, nl=False)
        return
    text = output.decode("utf-8-sig", "replace")
    trail = _reduce(text, subject, policy)
    if trail and trail.form.text is not None:
        text = trail.form.text + split_reminders(text)[1]
        output = utf8(text)
    click.echo(printable(text) if sys.stdout.isatty() else output, nl=False)
    if gates:
        click.echo(printable(_gate_trail(trail) if trail else "the input is blank"), err=True)


def _reduce(text: str, subject: str, policy: "Policy") -> "Trail | None":
    import asyncio
    from dataclasses import replace

    from cgtui.engine.engine import Engine
    from cgtui.engine.policy import Conditions
    from cgtui.model.services import Services
    from cgtui.model.session.memory import Unavailable
    from cgtui.model.wire.message import ToolCall
    from cgtui.paths import Home
    from cgtui.programs.sandbox.process import StarlarkSandbox
    from cgtui.store.filters import FilterLibrary
    from cgtui.store.forms import StoredMemory

    home = Home.locate()
    with StarlarkSandbox() as sandbox:
        services = Services(
            no_model="reduce makes no paid call", sandbox=sandbox, filters=FilterLibrary(home).filters()
        )
        conditions = Conditions(replace(policy, observe=False), services=services)
        call = ToolCall("stdin", BASH, {"command": subject})
        try:
            return asyncio.run(Engine(StoredMemory(home)).reduce(text, call, conditions))
        except Unavailable as error:
            raise UserError(f"cannot keep the original in {home.originals}: {error}") from None


def _gate_trail(trail: "Trail") -> str:
    rows = [
        f"{step.component:<12} {step.result:<9} {': '.join(filter(None, (step.gate, step.detail)))}"
        for step in trail.steps
    ]
    return "\n".join([*rows, f"{trail.tokens:,} → {trail.tokens_after:,} tokens, estimated"])
