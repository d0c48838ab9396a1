"""The advice screen: what would cut this user's bill, with each lever's setting and trade-off."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from cgtui.advice.advice import Advice, Adviser, Advisory, corpus_for_advice
from cgtui.advice.applying import apply_advice
from cgtui.advice.filters import RecurringCommand, uncovered
from cgtui.advice.proof import Proof, proof_of
from cgtui.agents.claude.settings import UserSettings
from cgtui.history.plan import PlanRates, plan_rates
from cgtui.model.text import counted, dollars, lines, model_name, plain, share
from cgtui.progress import OnProgress, between
from cgtui.report.advice import (
    advice_table,
    answer,
    baseline_of,
    contrast_table,
    misses_of,
    proof_lines,
    spread_of,
    tools_table,
    trades_of,
    warnings,
    what_was_paid,
)
from cgtui.report.filters import commands_table
from cgtui.report.replay import curve_table
from cgtui.report.table import Row, Table, sections
from cgtui.ui.actions import bindings
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.page import Hints, errors_shown
from cgtui.ui.screens.repricing import RepricingScreen
from cgtui.ui.widgets.lines import LineList, StaticLines, TextView

_TITLE, _PROOF, _FILTERS = "Advice", "Did it work?", "Write your own filters"


class AdviceScreen(RepricingScreen):
    """The levers, ranked by what each would save on the user's history."""

    BINDINGS = bindings("advice")
    CSS = """
    AdviceScreen {
        #left, #evidence { width: 1fr; }
        #ranking { height: auto; }
        #headings, TextView { padding-left: 1; }
        #levers { height: 1; }
        #detail { height: 1fr; }
        &.-short #levers { max-height: 9; }
        &.-narrow #evidence { display: none; }
        &.-wide #left { min-width: 72; }
    }
    """

    def __init__(self, source: InspectorState | ConfigSource) -> None:
        super().__init__((source if isinstance(source, ConfigSource) else source.source).latest())
        self._state = source if isinstance(source, InspectorState) else None
        self._advisory: Advisory | None = None
        self._commands: list[RecurringCommand] = []  # that no filter covers
        self._proof: Proof | None = None
        self._plan: PlanRates = {}
        self._skipped: list[str] = []  # a warning for each file that could not be read
        self._headings, self._levers = StaticLines(id="headings"), LineList(id="levers")
        self._detail = TextView(id="detail", classes="pane")
        self._evidence = TextView(id="evidence", classes="pane")

    def compose_body(self) -> ComposeResult:
        ranking = Vertical(self._headings, self._levers, id="ranking", classes="pane")
        ranking.border_title, self._evidence.border_title = "What would cut the bill", "Evidence"
        self._levers.show(0, lambda index, width: Text(), empty="Reading your history…")
        yield Horizontal(Vertical(ranking, self._detail, id="left"), self._evidence)

    async def replay(self) -> None:
        if not (found := await self.with_progress(_TITLE, "replaying", self._recommend)):
            return
        adviser, advisory, self._proof = found
        self._draw(advisory)
        if self._skipped:
            self.notify(f"{counted(len(self._skipped), 'file')} could not be read.", severity="warning")
        # The other changes take longer, so they join the list afterwards.
        for add in (adviser.with_other_settings, adviser.with_text):
            advisory = await self.with_progress(_TITLE, "replaying", partial(add, advisory)) or advisory
            self._draw(advisory)

    def _recommend(self, on_progress: OnProgress) -> tuple[Adviser, Advisory, Proof | None]:
        skipped = list[str]()
        corpus = corpus_for_advice(self.shell.home, self.shell.opened, skipped.append)
        adviser = Adviser(corpus, self.config, self.as_model, own=UserSettings.read().setup)
        advisory = adviser.recommend(between(0, 0.9, on_progress))
        self._skipped, self._plan = skipped, plan_rates(self.shell.home, self.config.price_book())
        return adviser, advisory, proof_of(corpus, self.config, between(0.9, 1, on_progress))

    def _draw(self, advisory: Advisory) -> None:
        selected, self._advisory, bill = (
            self._advice if self._levers.cursor else None,
            advisory,
            advisory.bill,
        )
        basis = f"as {model_name(bill.model)}:" if bill.model else "baseline"
        repriced = f"{basis} {dollars(bill.baseline)}" if bill.model or baseline_of(advisory) else ""
        self.set_heading(what_was_paid(advisory) if bill.sessions else _TITLE, "", plain(repriced))
        table = advice_table(advisory)
        if self._proof:
            table.rows.insert(
                0, Row((plain(_PROOF, "heading"), *[Text()] * 2, _credit(self._proof), Text()), None)
            )
        self._commands = (
            uncovered(advisory.contents.commands, self.config, self.shell.home) if table.rows else []
        )
        if self._commands:
            most = sum(each.cost.most_saving for each in self._commands)
            table.add(
                _FILTERS, f"≤{dollars(most)}", share(most, advisory.bill.recorded), "enter lists them", ""
            )
        self._headings.show(lambda width: table.lines(width - 1)[: bool(table.rows)])
        self._levers.show(len(table.rows), lambda index, width: table.lines(width)[index + 1], empty="None.")
        if selected in advisory.advice:
            self._levers.place(advisory.advice.index(selected) + bool(self._proof))
        self._levers.styles.height = max(len(table.rows), 1)
        self._evidence.show(partial(sections, list(_evidence(advisory).values())))
        self._open()

    @property
    def _advice(self) -> Advice | None:
        """The advice under the cursor. The proof, if there is one, has the first row."""
        at = self._levers.cursor - bool(self._proof)
        return self._advisory.advice[at] if self._advisory and 0 <= at < len(self._advisory.advice) else None

    @property
    def _is_on_filters(self) -> bool:
        return bool(self._advisory and self._commands) and self._levers.cursor == self._levers.count - 1

    def leading_hints(self) -> Hints:
        return {"list.choose": "choose a command"} if self._is_on_filters else {}

    @on(LineList.Moved)
    def _open(self) -> None:
        other = _FILTERS if self._is_on_filters else _PROOF if self._proof else ""
        self._detail.border_title = self._advice.suggestion.title if self._advice else other
        self._detail.show(self._draw_detail)
        self.key_hints.redraw()

    @on(LineList.Chosen)
    def _choose(self) -> None:
        from cgtui.ui.screens.filters import CommandsScreen

        if self._advisory and self._is_on_filters:
            asker = (
                ProgramAsker.of(self._state) if self._state else ProgramAsker(self.shell.home, self.config)
            )
            self.app.push_screen(
                CommandsScreen(self._advisory.contents.commands, self._advisory.bill.recorded, asker)
            )
        else:
            self._detail.focus()

    def _draw_detail(self, width: int) -> Iterator[Text]:
        if self._advisory is None:
            return
        if advice := self._advice:
            suggestion = advice.suggestion
            spread = "" if advice == self._advisory.recommended else spread_of(advice)
            if advice == self._advisory.recommended:
                yield from (plain(f"Recommended. {answer(self._advisory, self._plan)[1]}", "good"), Text())
            yield from lines(suggestion.how(self.config), "accent")
            for paragraph in filter(None, [spread, *trades_of(advice)]):
                yield from (Text(), plain(paragraph))
            yield Text()
            if not self.has_class("-wide") and suggestion.settings:
                evidence = _evidence(self._advisory)
                yield from sections(
                    [evidence[key] for key, *_ in suggestion.settings if key in evidence], width
                )
            notes = misses_of(self._advisory), baseline_of(self._advisory), advice_table(self._advisory).note
            yield plain(" ".join(filter(None, notes)), "muted")
        elif self._is_on_filters:
            yield from commands_table(self._commands, self._advisory.bill.recorded).with_note(width)
        elif self._proof:
            yield from (plain(" ".join(proof_lines(self._proof))), Text())
            yield from sections(list(map(contrast_table, self._proof.contrasts)), width)
        yield from (plain(each, "warn") for each in [*warnings(self._advisory, self.config), *self._skipped])

    @work(group="saving")
    async def action_save(self) -> None:
        if not (self._advisory and (advice := self._advice)):
            return
        suggestion, file = advice.suggestion, self.shell.config.file
        if suggestion.in_client or advice.saves_now is not None:
            self.notify(suggestion.in_client or "It is on already.", title="Nothing to save")
            return
        question = f"{suggestion.how(self.config)}\n\n{suggestion.tradeoff}\n\nSave this in {file}?"
        if not await self.app.push_screen_wait(ConfirmDialog(suggestion.title, question)):
            return
        with errors_shown(self):
            apply_advice(self._advisory, advice, self.config, file, self.shell.home)
            self._saved()

    def _saved(self) -> None:
        self.notify("This screen will say if it worked. `cgtui advise --undo` takes it back.", title="Saved")
        # The other changes are now worth something else, so none may be saved on the old figures.
        self.config, self._advisory = self.shell.config.latest(), None
        self.start_over()


def _credit(proof: Proof) -> Text:
    if not proof.under_cgtui:
        return plain("no session yet", "muted")
    promised = f", predicted {share(proof.applied.predicted, 1)}" if proof.applied else ""
    return plain(f"saved {share(proof.credited_share, 1)}{promised}", "bad" if proof.credited < 0 else "")


def _evidence(advisory: Advisory) -> dict[str, Table]:
    """The tables of evidence, by the setting that each is for."""
    tables = {"remove_tools": tools_table(advisory.contents.tools)}
    return {"compaction_window": curve_table(advisory.windows)} | tables if advisory.windows else tables
