"""`cgtui star`: try a Starlark filter on a file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import FILE
from cgtui.cli.output import is_interactive, print_json

if TYPE_CHECKING:
    from cgtui.components.services import ProgramInput


@click.command("star")
@click.argument("program", type=FILE)
@click.option("--input", "sample", type=FILE, required=True, help="The text that the program reads as INPUT.")
@click.option("--command", "subject", default="", metavar="CMD", help="The command that printed it.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print the verdict only: the default without a terminal."
)
def command(program: Path, sample: Path, subject: str, as_json: bool) -> None:
    """Open a Starlark filter in the workbench.

    With --json, exits with 0 if the program is accepted and with 1 if it is rejected.
    """
    from cgtui.components.services import ProgramInput
    from cgtui.textfile import read_text

    # As in the proxy, trailing whitespace is no part of a result.
    source, specimen = read_text(program), ProgramInput(read_text(sample).rstrip(), subject)
    if as_json or not is_interactive():
        sys.exit(0 if _print_verdict(source, specimen) else 1)

    from cgtui.components.extract_llm.prompt import ProgramTask
    from cgtui.ui.app import Shell
    from cgtui.ui.screens.workbench.screen import Workbench

    Shell(Workbench(ProgramTask(specimen=specimen), program=source, file=program)).run()


def _print_verdict(source: str, specimen: "ProgramInput") -> bool:
    import asyncio

    import msgspec

    from cgtui.components.extract_llm.acceptance import assess
    from cgtui.sandbox.process import StarlarkSandbox

    with StarlarkSandbox() as sandbox:
        run = asyncio.run(sandbox.run(source, specimen.text))
    found = assess(run, specimen)
    print_json(
        {
            "verdict": "accepted" if found.accepted else "rejected",
            "reason": found.detail if found.accepted or run.fault else f"{found.reason}: {found.detail}",
            "line": run.line,
            "column": run.column,
            "repairs": msgspec.to_builtins(run.repairs),
            "output": run.output,
        }
    )
    return found.accepted
