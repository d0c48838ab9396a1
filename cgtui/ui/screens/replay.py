"""The what-if screen: one session, billed again under each preset and each compaction window."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from cgtui.advice.comparison import Comparison
from cgtui.advice.own_window import own_window
from cgtui.advice.profile import window_arms
from cgtui.advice.what_if import Baseline, what_if, with_floors_lifted
from cgtui.agents.registry import AGENTS
from cgtui.engine.config.load import load_preset
from cgtui.engine.config.presets import USUAL_ARMS
from cgtui.model.text import plain
from cgtui.progress import OnProgress
from cgtui.report.replay import arms_table, caveats, curve_table, scope_of
from cgtui.report.table import Table
from cgtui.ui.actions import bindings
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.repricing import RepricingScreen
from cgtui.ui.widgets.lines import TextView

_TITLE = "What if"


class ReplayScreen(RepricingScreen):
    """What other settings would have cost on one session."""

    BINDINGS = bindings("replay")
    CSS = """
    ReplayScreen {
        TextView { padding-left: 1; height: 1fr; }
        #arms { height: 2fr; }
        &.-wide Container { layout: horizontal; }
        &.-wide TextView { width: 1fr; }
        &.-wide #arms { height: 1fr; min-width: 76; }
    }
    """

    def __init__(self, state: InspectorState) -> None:
        super().__init__(state.config)
        self._session, self._lift_floors = state.view.snapshot(), False
        self._arms, self._curve = TextView(id="arms", classes="pane"), TextView(id="curve", classes="pane")

    def compose_body(self) -> ComposeResult:
        self._arms.border_title, self._curve.border_title = "Settings", "Compaction window"
        yield Container(self._arms, self._curve)

    def action_floors(self) -> None:
        self._lift_floors = not self._lift_floors
        self.start_over()

    async def replay(self) -> None:
        if (comparison := await self.with_progress(_TITLE, "replaying", self._compare_presets)) is None:
            return
        self.set_heading(_TITLE, scope_of(comparison))
        self._arms.show(partial(_draw_arms, comparison))
        if comparison.baseline:
            self._curve.show((await asyncio.to_thread(self._curve_table)).with_note)

    def _compare_presets(self, on_progress: OnProgress) -> Comparison:
        arms = {name: load_preset(name) for name in USUAL_ARMS} | {"yours": self.config}
        arms = with_floors_lifted(arms) if self._lift_floors else arms
        baseline = Baseline(load_preset("off"), self.config.price_book(), model=self.as_model)
        return what_if(self._session, baseline, arms, on_progress, with_text=True)

    def _curve_table(self) -> Table:
        config = self.config.in_sync_mode()
        if not (agent := AGENTS[self._session.agent]).has_levers:
            window = own_window(self._session, agent, config.price_book())
            table = curve_table(window.bill)
            setting = " ".join(window.suggestion.in_client.split()) if window.saving.money > 0 else ""
            return replace(table, note=f"{table.note} {setting}".strip())
        return curve_table(
            what_if(self._session, Baseline.of(config, model=self.as_model), window_arms(config))
        )


def _draw_arms(comparison: Comparison, width: int) -> Iterator[Text]:
    yield from (plain(caveat, "warn") for caveat in caveats(comparison))
    if comparison.baseline:
        yield from arms_table(comparison, most_sessions=1).with_note(width)
    else:
        yield plain("This session has no priced request to replay.", "muted")
