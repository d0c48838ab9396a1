"""The verdict above a session's turns. Each sentence leads to its evidence, and the change to its switch."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

from rich.text import Text
from textual import work
from textual.message import Message

from cgtui.errors import UserError
from cgtui.ledger.conversation import Conversation
from cgtui.model.text import plain, spread
from cgtui.progress import OnProgress
from cgtui.report.wrapping import flow
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background, until_cancelled
from cgtui.ui.model.state import InspectorState
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.page import shell_of
from cgtui.ui.widgets.lines import StaticLines, SteppedLines

if TYPE_CHECKING:
    from cgtui.advice.suggestions import Suggestion
    from cgtui.engine.config.settings import Config
    from cgtui.report.verdict import Sentence, Verdict

# The actions that lead straight to some evidence, where they are not named after it.
_WAYS = {"prompt": "costliest", "files": "context"}
_REST = 5  # times as long as the work took, so that a live session leaves the core mostly idle


class VerdictStrip(StaticLines, SteppedLines, can_focus=True):
    """The sentences of a verdict, which is worked out in the background and kept up to date."""

    BINDINGS = bindings("lines", "list")
    ALLOW_MAXIMIZE = False

    @dataclass
    class Chosen(Message):
        """The user asked for a sentence's evidence."""

        sentence: "Sentence"

    def __init__(self, state: InspectorState) -> None:
        super().__init__(id="verdict")
        self._state, self._stale = state, asyncio.Event()
        self._verdicts: dict[SessionView, Verdict] = {}
        self._chosen, self._is_brief = 0, False
        self._recommended: Suggestion | None = None
        self._advised_on: Config | None = None
        state.watch(self._stale.set, lambda: (state.view, len(state.view.entries), state.config.prices))
        state.watch(
            self.redraw,
            lambda: (state.view, bool(state.view.entries), state.config, state.shows_conversation),
        )

    @property
    def verdict(self) -> "Verdict | None":
        return self._verdicts.get(self._state.view)

    def on_mount(self) -> None:
        self._shell = shell_of(self)
        self.show(self._lines)
        self._keep_up()

    def shorten(self) -> None:
        """From now on, take only a line of a short screen, unless it has the focus."""
        if not self._is_brief:
            self._is_brief = True
            self.redraw()

    @work(group="verdict")
    async def _keep_up(self) -> None:
        while await self._stale.wait():
            self._stale.clear()
            await self.screen.wait_for_refresh()  # the session is drawn before its verdict is worked out
            if (view := self._state.view).entries:
                began = time.monotonic()
                await self._judge(view)
                if view is self._state.view:
                    await asyncio.sleep(_REST * (time.monotonic() - began))

    async def _judge(self, view: SessionView) -> None:
        session, entries = view.snapshot(), list(view.entries)
        spend, before = view.ledger.totals.spend, self._verdicts.get(view)

        def from_the_bill() -> "Verdict":
            from cgtui.report.verdict import Verdict

            return Verdict.of(Conversation(session, entries))

        def plan_rate() -> float:
            from cgtui.history.plan import plan_rates

            return plan_rates(self._shell.home, view.ledger.prices, session).get("5h", 0)

        verdict, totals = await in_background(from_the_bill), view.ledger.totals
        meanwhile = (
            replace(verdict.on_plan(totals, before.plan_rate), change=before.change) if before else None
        )
        self._verdicts[view] = meanwhile or verdict
        self.redraw()
        verdict = verdict.on_plan(totals, await in_background(plan_rate))
        try:
            verdict = await until_cancelled(
                verdict.with_change, session, spend, self._state.switchboard.saved_config
            )
        except UserError as error:
            verdict = verdict.without_change(f"Cannot replay it: {error}")
        self._verdicts[view] = verdict.offering(self._recommended)
        self.redraw()
        if (
            verdict.change
            and verdict.change.suggestion
            and self._advised_on != (config := self._state.switchboard.saved_config)
        ):
            with suppress(UserError):
                self._recommended, self._advised_on = (
                    await until_cancelled(self._recommendation, config),
                    config,
                )
            self._verdicts[view] = verdict.offering(self._recommended)
            self.redraw()

    def _recommendation(self, config: "Config", on_progress: OnProgress) -> "Suggestion | None":
        from cgtui.advice.advice import Adviser, corpus_for_advice
        from cgtui.agents.claude.settings import UserSettings

        corpus = corpus_for_advice(self._shell.home, self._shell.opened)
        best = Adviser(corpus, config, own=UserSettings.read().setup).recommend(on_progress).recommended
        return best and best.suggestion

    def _lines(self, width: int) -> Iterator[Text]:
        verdict, view = self.verdict, self._state.view
        if not view.entries:
            return
        if verdict is None:
            yield plain("Adding up…", "muted")
            return
        key = shell_of(self).key_for("inspector.verdict")
        facts = [self._drawn(sentence, at) for at, sentence in enumerate(verdict.sentences)]
        is_short = self.screen.has_class("-short") and (self._is_brief or self._state.live is not None)
        if is_short and not self.has_focus:
            yield spread(facts[0], Text.assemble((key, "heading"), (" more", "muted")), width)
            return
        if verdict.change is None and view.ledger.totals.spend:
            facts.insert(len(verdict.costs), plain("Working out what would have changed it…", "muted"))
        leading = len(facts) - len(verdict.costliest)
        for _, group in groupby(enumerate(facts), lambda pair: pair[0] < leading):
            yield from flow((fact for _, fact in group), width)

    def _drawn(self, sentence: "Sentence", index: int) -> Text:
        text = sentence.text.copy()
        key_for, offer = shell_of(self).key_for, sentence.suggestion
        if self.has_focus:
            text = Text.assemble(text, style="cursor" if index == self._chosen else "")
            text = Text.assemble(("▸" if index == self._chosen else " ", "heading"), text)
        else:
            ways = [_WAYS.get(sentence.evidence, sentence.evidence)]
            if sentence.evidence == "prompt" and not self._state.shows_conversation:
                ways.insert(0, "conversation")
            text.append(f" [{' '.join(key_for(f'inspector.{way}') for way in ways)}]", "accent")
        if offer and offer.is_on(self._state.switchboard.saved_config):
            text.append(" It is on now.", "muted")
        elif sentence.is_offered:
            keys = [
                key_for(f"inspector.{name}") for name in (["flip"] if self.has_focus else ["verdict", "flip"])
            ]
            text += Text.assemble((" Turn it on", "muted"), (f" [{' '.join(keys)}]", "accent"))
        return text

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.redraw()

    def step(self, rows: int) -> None:
        if self.verdict:
            self._chosen = max(min(self._chosen + rows, len(self.verdict.sentences) - 1), 0)
            self.redraw()

    def action_choose(self) -> None:
        if self.verdict:
            sentences = self.verdict.sentences
            self.post_message(self.Chosen(sentences[min(self._chosen, len(sentences) - 1)]))
