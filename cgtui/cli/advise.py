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
    from cgtui.advice.proof import Proof
    from cgtui.engine.config.settings import Config
    from cgtui.paths import Home

_COMMANDS_SHOWN = 8
_QUICK_BYTES = 8_000_000  # JSON has the changes that need text without --all only for so small a history


@click.command()
@session_paths
@click.option("--as-model", metavar="MODEL", help="Price the whole history for this model.")
@client_option
@config_option
@click.option("--all", "everything", is_flag=True, help="Also list every other change, with the evidence.")
@click.option("--apply", "applies", is_flag=True, help="Show the recommended change, ask, and save it.")
@click.option("--lever", metavar="NAME", help="With --apply, this change in place of the recommended one.")
@click.option("--yes", "-y", is_flag=True, help="With --apply, save without asking.")
@click.option("--undo", is_flag=True, help="Take the last applied change out of the config.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    paths: tuple[Path, ...],
    as_model: str | None,
    as_client: str | None,
    config_file: Path | None,
    everything: bool,
    applies: bool,
    lever: str | None,
    yes: bool,
    undo: bool,
    as_json: bool,
) -> None:
    """Say what would cut your bill.

    A PATH is a transcript, a capture, an export, or a folder of them. With none, reads your agents'
    history and what cgtui recorded. It needs no proxy, and changes nothing without --apply. Afterwards it
    also says whether the change worked.
    """
    from cgtui.advice.advice import Adviser
    from cgtui.advice.applying import apply_advice
    from cgtui.advice.proof import proof_of
    from cgtui.agents.claude.settings import UserSettings
    from cgtui.engine.config.load import load_config
    from cgtui.history.corpus import Corpus
    from cgtui.history.plan import plan_rates
    from cgtui.paths import Home
    from cgtui.progress import between
    from cgtui.report.advice import warnings

    if applies and undo:
        raise UserError("--apply and --undo exclude each other")
    if (lever and not applies) or (yes and not (applies or undo)):
        raise UserError("--lever and --yes go with --apply")
    home = Home.locate()
    if undo:
        _undo(home, as_json)
        return
    config, file = load_config(config_file), config_file or home.config_file
    corpus = Corpus.at(home, paths, warn) if paths else Corpus.everything(home, warn)
    adviser = Adviser(corpus, config, as_model, as_client, UserSettings.read().setup)
    with progress("Replaying") as on_progress:
        advisory = adviser.recommend(between(0, 0.8, on_progress))
        proof = proof_of(corpus, config, between(0.8, 1, on_progress), with_contrasts=everything or as_json)
    plan = {} if paths or as_json or as_client else plan_rates(home, config.price_book())
    if everything or as_json or _lacks(advisory, lever):
        with progress("Pricing other settings") as on_progress:
            advisory = adviser.with_other_settings(advisory, on_progress)
    if (
        everything
        or (as_json and sum(each.size for each in corpus.sessions) <= _QUICK_BYTES)
        or _lacks(advisory, lever)
    ):
        with progress("Reading the text") as on_progress:
            advisory = adviser.with_text(advisory, on_progress)
    for warning in warnings(advisory, config):
        warn(warning)
    chosen = _chosen(advisory, lever, config) if applies else None
    if chosen and _agrees(chosen, config, file, yes=yes, aside=as_json):
        apply_advice(advisory, chosen, config, file, home)
        click.echo(
            "Saved. `cgtui advise` will say if it worked, and `cgtui advise --undo` takes it back.",
            err=as_json,
        )
    else:
        chosen = None
    if as_json:
        _print_json(advisory, config, home, proof, chosen)
    elif advisory.advice and not applies:
        if everything:
            _print_evidence(advisory, proof, config, file, home)
        _print_answer(advisory, plan, proof, everything)


def _undo(home: "Home", as_json: bool) -> None:
    from cgtui.advice.applying import undo_advice

    applied, kept = undo_advice(home)
    for location in kept:
        warn(f"`{'.'.join(location)}` has been changed since, so it stays as it is")
    click.echo(printable(f"Took “{applied.title}” out of {applied.file}."), err=as_json)
    if as_json:
        print_json({"undone": applied.title})


def _lacks(advisory: "Advisory", name: str | None) -> bool:
    return bool(name) and all(each.suggestion.name != name for each in advisory.advice)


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
    for paragraph in filter(None, [spread_of(advice), *trades_of(advice)]):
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


def _print_json(
    advisory: "Advisory", config: "Config", home: "Home", proof: "Proof | None", applied: "Advice | None"
) -> None:
    from cgtui.advice.filters import uncovered
    from cgtui.report.filters import commands_json
    from cgtui.report.replay_json import advisory_json

    filters = commands_json(uncovered(advisory.contents.commands, config, home))
    print_json(advisory_json(advisory, config, proof, applied) | {"filters": filters})


def _print_answer(
    advisory: "Advisory", plan: dict[str, float], proof: "Proof | None", everything: bool
) -> None:
    """It fits one screen, and comes last so that it stays there."""
    from cgtui.report import advice as words

    headline, saves = words.answer(advisory, plan)
    click.secho(_wrapped(headline), bold=True)
    paragraphs = [saves]
    if best := advisory.recommended:
        paragraphs.append("What it trades: " + " ".join(words.trades_of(best)))
    paragraphs += [
        f"{words.what_was_paid(advisory)}. {words.baseline_of(advisory)}".strip(),
        words.misses_of(advisory),
        " ".join(words.proof_lines(proof)) if proof else "",
    ]
    for paragraph in filter(None, paragraphs):
        click.echo(_wrapped(paragraph) + "\n")
    for paragraph, setting in words.other_agents(advisory):
        click.echo(_wrapped(paragraph) + "\n")
        if setting:
            click.secho(indent(setting, "    ") + "\n", fg="cyan")
    steps = ["`cgtui advise --apply` turns it on."] if best else []
    steps += [] if everything else ["`cgtui advise --all` lists every change."]
    if steps:
        click.secho(_wrapped(" ".join(steps)), bold=True)


def _print_evidence(
    advisory: "Advisory", proof: "Proof | None", config: "Config", file: Path, home: "Home"
) -> None:
    from cgtui.advice.filters import uncovered
    from cgtui.report import advice as words
    from cgtui.report.filters import commands_table
    from cgtui.report.replay import curve_table
    from cgtui.report.table import print_tables

    print_tables([words.advice_table(advisory)])
    _print_changes(advisory, config, file)
    commands = uncovered(advisory.contents.commands, config, home)[:_COMMANDS_SHOWN]
    print_tables([curve_table(advisory.windows)] if advisory.windows else [])
    print_tables(
        [words.tools_table(advisory.contents.tools), commands_table(commands, advisory.bill.recorded)]
    )
    print_tables(map(words.contrast_table, proof.contrasts if proof else ()))


def _print_changes(advisory: "Advisory", config: "Config", file: Path) -> None:
    """Settings are never cut or wrapped, so that they can be pasted."""
    from cgtui.advice.comparison import NOTICEABLE

    gaining = [each.suggestion for each in advisory.advice if each.saving.share >= NOTICEABLE]
    if any(not each.in_client for each in gaining):
        click.echo(printable(f"The settings go in {file}\n"))
    for suggestion in gaining:
        command = f"  cgtui advise --apply --lever {suggestion.name}" if not suggestion.in_client else ""
        click.echo(click.style(suggestion.title, bold=True) + click.style(command, dim=True))
        click.secho(indent(printable(suggestion.how(config)), "    "), fg="cyan")
        click.echo(_wrapped(suggestion.tradeoff) + "\n")


def _wrapped(paragraph: str) -> str:
    width = min(shutil.get_terminal_size((100, 0)).columns, 100)
    return fill(printable(paragraph), width, break_on_hyphens=False)
