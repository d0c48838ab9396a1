"""`cgtui star`: try a Starlark filter on a file, or on the user's history."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import FILE, config_option, session_paths
from cgtui.cli.output import is_interactive, print_json, progress, warn
from cgtui.errors import UserError

if TYPE_CHECKING:
    from cgtui.model.services import ProgramInput


@click.command("star")
@click.argument("program", type=FILE)
@session_paths
@click.option("--input", "sample", type=FILE, help="The text that the program reads as INPUT.")
@click.option("--command", "subject", default="", metavar="CMD", help="The command that printed it.")
@click.option("--history", is_flag=True, help="Backtest it on every past output that its rule fits.")
@click.option("--rule", default="", help="The rule to backtest, in place of its `# applies to:` line.")
@config_option
@click.option(
    "--json", "as_json", is_flag=True, help="Print JSON: for --input, the default without a terminal."
)
def command(
    program: Path,
    paths: tuple[Path, ...],
    sample: Path | None,
    subject: str,
    history: bool,
    rule: str,
    config_file: Path | None,
    as_json: bool,
) -> None:
    """Open a Starlark filter in the workbench, or backtest it.

    With --input and --json, exits with 0 if the program is accepted and with 1 if it is rejected.

    With --history, reads the sessions at each PATH, or else Claude Code's history and what cgtui recorded.
    It exits with 0 only if the filter saves, never fails, drops nothing that the agent used, and has a rule
    that fits no general tool such as grep.
    """
    from cgtui.model.services import ProgramInput
    from cgtui.programs.sandbox.protocol import MAX_OUTPUT_CHARACTERS
    from cgtui.textfile import read_text

    if history == bool(sample):
        raise click.UsageError("give either --input FILE or --history")
    if not history and (paths or rule):
        raise click.UsageError("PATH and --rule need --history")
    source = read_text(program)
    if sample is None:
        sys.exit(0 if _print_backtest(program.stem, source, rule, paths, config_file, as_json) else 1)
    # As in the proxy, trailing whitespace is no part of a result.
    given = ProgramInput(read_text(sample, MAX_OUTPUT_CHARACTERS).rstrip(), subject)
    if as_json or not is_interactive():
        sys.exit(0 if _print_verdict(source, given) else 1)

    from cgtui.engine.components.extract_llm.prompt import ProgramTask
    from cgtui.proxy.flags import ProxyFlags
    from cgtui.ui.app import Shell
    from cgtui.ui.model.workbench import WorkbenchState
    from cgtui.ui.screens.workbench.screen import Workbench

    state = WorkbenchState(ProgramTask(program_input=given), program=source, file=program)
    Shell(Workbench(state), ProxyFlags(config=config_file)).run()


def _print_verdict(source: str, given: "ProgramInput") -> bool:
    import asyncio

    import msgspec

    from cgtui.engine.components.extract_llm.acceptance import assess
    from cgtui.engine.components.lines import with_footer
    from cgtui.model.session.memory import original_path
    from cgtui.model.wire.jsontext import digest
    from cgtui.model.wire.tokens import size_of
    from cgtui.paths import Home
    from cgtui.programs.sandbox.process import StarlarkSandbox

    with StarlarkSandbox() as sandbox:
        run = asyncio.run(sandbox.run(source, given.text))
    found, form = assess(run, given), given.text
    if found.accepted and found.selection:
        original = original_path(Home.locate().originals, digest(given.text)[:16])
        form = with_footer(found.selection.form, str(original))
    print_json(
        {
            "verdict": "accepted" if found.accepted else "rejected",
            "reason": found.detail if found.accepted or run.fault else f"{found.reason}: {found.detail}",
            "line": run.line,
            "column": run.column,
            "repairs": msgspec.to_builtins(run.repairs),
            "output": run.output,
            "form": form,
            "put_back": [each.text for each in found.restored],
            "tokens_before": found.tokens,
            "tokens_after": size_of(form).at(given.family),
        }
    )
    return found.accepted


def _print_backtest(
    name: str, source: str, rule: str, paths: tuple[Path, ...], config_file: Path | None, as_json: bool
) -> bool:
    from cgtui.advice.filters import Backtester, read_outputs
    from cgtui.engine.config.load import load_config
    from cgtui.history.corpus import Corpus
    from cgtui.paths import Home
    from cgtui.programs.sandbox.process import StarlarkSandbox
    from cgtui.report.filters import backtest_json, findings, outputs_table, used_lines_table
    from cgtui.report.table import Table, print_tables
    from cgtui.store.filters import rule_in

    if not (rule := rule.strip() or rule_in(source)):
        raise UserError("a backtest needs a rule: give --rule 'pytest*', or a line `# applies to: pytest*`")
    home, config = Home.locate(), load_config(config_file)
    corpus = Corpus.at(home, paths, warn) if paths else Corpus.everything(home, warn)
    with progress("Reading") as on_progress:
        outputs = read_outputs([corpus], config, on_progress)
    with progress("Filtering") as on_progress, StarlarkSandbox() as sandbox:
        backtest = Backtester(source, home, config, sandbox).run(name, rule, outputs, on_progress)
    if as_json:
        print_json(backtest_json(backtest))
    else:
        summary = Table("Backtest", ["<"])
        for finding in findings(backtest):
            summary.add(finding)
        print_tables([outputs_table(backtest), used_lines_table(backtest), summary])
    return backtest.is_sound
