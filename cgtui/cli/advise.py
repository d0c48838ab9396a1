"""`cgtui advise`: what would cut this user's bill, and whether it did."""

import shutil
from pathlib import Path
from textwrap import fill, indent
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import client_option, config_option, session_paths
from cgtui.cli.output import is_interactive, print_json, printable, progress, warn
from cgtui.errors import UserError, unknown

if TYPE_CHECKING:
    from cgtui.advice.advice import Advice, Advisory
    from cgtui.advice.filters import RecurringCommand
    from cgtui.advice.proof import Proof
    from cgtui.engine.config.settings import Config

_COMMANDS_SHOWN = 8


@click.command()
@session_paths
@click.option("--as-model", metavar="MODEL", help="Price the whole history for this model.")
@client_option
@config_option
@click.option("--apply", "applies", is_flag=True, help="Show the recommended change, ask, and save it.")
@click.option("--lever", metavar="NAME", help="With --apply, this change in place of the recommended one.")
@click.option("--yes", "-y", is_flag=True, help="With --apply, save without asking.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    paths: tuple[Path, ...],
    as_model: str | None,
    as_client: str | None,
    config_file: Path | None,
    applies: bool,
    lever: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Rank what would cut your bill.

    A PATH is a transcript, a capture, an export, or a folder of them. With none, reads Claude Code's
    history and what cgtui recorded. It needs no proxy, and changes nothing without --apply. Afterwards it
    also says whether the change worked.
    """
    from cgtui.advice.advice import Adviser
    from cgtui.advice.filters import uncovered
    from cgtui.advice.proof import apply_advice, proof_of
    from cgtui.agents.claude.settings import UserSettings
    from cgtui.engine.config.load import load_config
    from cgtui.history.corpus import Corpus
    from cgtui.paths import Home
    from cgtui.progress import between
    from cgtui.report.advice import warnings
    from cgtui.report.filters import commands_json
    from cgtui.report.replay_json import advisory_json

    if (lever or yes) and not applies:
        raise UserError("--lever and --yes go with --apply")
    home, config = Home.locate(), load_config(config_file)
    file = config_file or home.config_file
    corpus = Corpus.at(home, paths, warn) if paths else Corpus.everything(home, warn)
    with progress("Replaying") as on_progress:
        adviser = Adviser(corpus, config, as_model, as_client, UserSettings.read().setup)
        advisory = adviser.advise(between(0, 0.9, on_progress))
        proof = proof_of(corpus, config, between(0.9, 1, on_progress))
    for warning in warnings(advisory, config):
        warn(warning)
    chosen = _chosen(advisory, lever, config) if applies else None
    if chosen and _agrees(chosen, config, file, yes=yes, aside=as_json):
        apply_advice(advisory, chosen, config, file, home)
        click.echo(
            "Saved. Start Claude Code with `cgtui claude`; `cgtui advise` will say if it worked.", err=as_json
        )
    else:
        chosen = None
    commands = uncovered(advisory.commands, config, home)
    if as_json:
        print_json(advisory_json(advisory, config, proof, chosen) | {"filters": commands_json(commands)})
    elif advisory.advice and not applies:
        _print_advice(advisory, commands, proof, config, file)


def _chosen(advisory: "Advisory", name: str | None, config: "Config") -> "Advice | None":
    if not name or not advisory.advice:
        if not advisory.recommended:
            warn("no change would save enough to be worth it, so the config stays as it is")
        return advisory.recommended
    offered = {each.suggestion.name: each for each in advisory.advice}
    if name not in offered:
        raise UserError(unknown("change", name, offered))
    suggestion = offered[name].suggestion
    if suggestion.in_client:
        raise UserError(f"only you can make that change. {suggestion.in_client}")
    if suggestion.is_on(config):
        warn(f"`{name}` is on already")
        return None
    return offered[name]


def _agrees(advice: "Advice", config: "Config", file: Path, *, yes: bool, aside: bool) -> bool:
    """Show the change and ask. With `aside`, standard output is left to the JSON."""
    from difflib import unified_diff

    from cgtui.engine.config.edit import edited
    from cgtui.model.text import dollars, share
    from cgtui.report.advice import spread_of, trades_of

    suggestion, saving = advice.suggestion, advice.saving
    verb = f"{'lost' if saving.money < 0 else 'saved'} {dollars(abs(saving.money))}"
    click.secho(
        f"{suggestion.title} would have {verb}, or {share(abs(saving.share), 1)}.", bold=True, err=aside
    )
    for paragraph in filter(None, [spread_of(advice), *trades_of(suggestion)]):
        click.echo(_wrapped(paragraph) + "\n", err=aside)
    before, after = (text.splitlines() for text in edited(file, suggestion.changes(config)))
    click.secho(printable(str(file)), bold=True, err=aside)
    for line in list(unified_diff(before, after, lineterm=""))[3:]:
        colour = {"+": "green", "-": "red"}.get(line[0])
        click.secho("  …" if line[0] == "@" else printable(f"{line[0]} {line[1:]}"), fg=colour, err=aside)
    click.echo(err=aside)
    if not (yes or is_interactive()):
        raise UserError("nothing was saved, as there is no terminal to ask on; add --yes")
    return yes or click.confirm("Save it?", err=aside)


def _print_advice(
    advisory: "Advisory",
    commands: "list[RecurringCommand]",
    proof: "Proof | None",
    config: "Config",
    file: Path,
) -> None:
    from cgtui.report import advice as words
    from cgtui.report.filters import commands_table
    from cgtui.report.replay import curve_table
    from cgtui.report.table import print_tables

    click.secho(words.what_was_paid(advisory) + ".", bold=True)
    click.echo("".join(_wrapped(each) + "\n" for each in [words.baseline_of(advisory)] if each))
    print_tables([words.advice_table(advisory)])
    _print_changes(advisory, config, file)
    print_tables([curve_table(advisory.windows, advisory.sizes), words.tools_table(advisory.tools)])
    print_tables([commands_table(commands[:_COMMANDS_SHOWN], advisory.bill.recorded)])
    # These two come last, so that they stay on the screen.
    if proof:
        click.secho("Did it work?", bold=True)
        click.echo(_wrapped(" ".join(words.proof_lines(proof))) + "\n")
        print_tables(map(words.contrast_table, proof.contrasts))
    click.secho(_wrapped(words.next_step(advisory)), bold=True)


def _print_changes(advisory: "Advisory", config: "Config", file: Path) -> None:
    """Settings are never cut or wrapped, so that they can be pasted."""
    from cgtui.advice.trial import NOTICEABLE

    gaining = [each.suggestion for each in advisory.advice if each.saving.share >= NOTICEABLE]
    if gaining:
        click.echo(printable(f"The settings go in {file}\n"))
    for suggestion in gaining:
        command = f"  cgtui advise --apply --lever {suggestion.name}" * (not suggestion.in_client)
        click.echo(click.style(suggestion.title, bold=True) + click.style(command, dim=True))
        click.secho(indent(printable(suggestion.how(config)), "    "), fg="cyan")
        click.echo(_wrapped(suggestion.tradeoff) + "\n")


def _wrapped(paragraph: str) -> str:
    width = min(shutil.get_terminal_size((100, 0)).columns, 100)
    return fill(printable(paragraph), width, break_on_hyphens=False)
