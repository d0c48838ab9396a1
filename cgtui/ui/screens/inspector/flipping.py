"""Turning components on and off, and showing what difference that would have made."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from pathlib import Path

from textual import work
from textual.message import Message
from textual.worker import WorkerCancelled, get_current_worker

from cgtui.components.cachesplit import CacheSplit
from cgtui.components.extract_llm.component import ExtractLlm
from cgtui.components.registry import COMPONENTS
from cgtui.config.settings import Config
from cgtui.errors import UserError
from cgtui.proxy.status import Status
from cgtui.ui.actions import bindings
from cgtui.ui.screens.inspector.panes import Difference, Panes


class Flipping(Panes):
    BINDINGS = bindings("flipping")

    class Reconfigured(Message):
        """The config has changed, and with it what the components would have decided."""

    def adopt_status(self, status: Status) -> None:
        """The proxy's word on what is on outranks the file's, which it may have had to refuse."""
        assert self.live is not None
        self.live.status = status
        if status.config_file:
            self.shell.config_file = Path(status.config_file)
        self.config = self.saved_config().model_copy(update={"pipeline": status.enabled})
        self.draw_session()

    def action_settings(self) -> None:
        from cgtui.ui.screens.settings import SettingsScreen

        def returned(_: None) -> None:
            if not self.live and self.saved_config() != before:
                self.config = self.saved_config()
                self.post_message(self.Reconfigured())

        name, before = self.components.row.name, self.saved_config()
        component = name if self.components.has_focus and name in COMPONENTS else None
        self.app.push_screen(SettingsScreen(self.shell.config_file, component), returned)

    @work(group="flipping")
    async def action_flip(self) -> None:
        name = self.components.row.name
        if not self.components.has_focus or name not in COMPONENTS:
            self.set_focus(self.components)
            self.components.step(name not in COMPONENTS)
            return
        before, on = self.config, name not in self.config.enabled
        flip = f"{name} {'on' if on else 'off'}"
        if self.control:
            if on and name == ExtractLlm.name and not await self.asker.consent(self.app):
                return
            if not await self._steer(self.control.flip(name, on)):
                return
            self.notify(f"{_covers(before, name)} {self._saving(name)}", title=flip, timeout=8)
        else:
            self.config = before.with_flip(name, on)
            self.notify(
                "A what-if for this view alone: no traffic changes, and nothing is saved.", title=flip
            )
            self.post_message(self.Reconfigured())
        self._replay(before, name, flip)

    @work(group="flipping")
    async def action_save(self) -> None:
        assert self.live and self.control
        for name, on in self.live.status.unsaved.items():
            if not await self._steer(self.control.flip(name, on, save=True)):
                return
        self.notify(f"Saved in {self.live.status.config_file}.")

    @work(group="flipping")
    async def action_all_off(self) -> None:
        assert self.live and self.control
        off = not self.live.status.off
        if await self._steer(self.control.set_off(off)):
            changed = "nothing new is changed" if off else "the components that are on act again"
            self.notify(
                f"From the next request {changed}, in every session. Earlier forms still replay, "
                "so the cache holds. This is not saved.",
                title="Everything is off" if off else "On again",
            )

    async def _steer(self, request: Awaitable[Status]) -> bool:
        try:
            self.adopt_status(await request)
        except UserError as error:
            self.notify(str(error), title="Nothing changed", severity="error")
            return False
        return True

    def _saving(self, name: str) -> str:
        if self.live and name in self.live.status.unsaved:
            return f"It is not saved; {self.shell.key_for('flipping.save')} saves it."
        return "That is as the config file has it."

    @work(group="replaying", exclusive=True)
    async def _replay(self, before: Config, name: str, flip: str) -> None:
        from cgtui.replay.flip import flip_difference

        session = self.view.session
        asked = self.difference = Difference(flip) if session.turns else None
        self.draw_session()
        if asked:
            copy, worker = replace(session, turns=list(session.turns)), get_current_worker()

            def stop_if_unwanted(done: float) -> None:
                if worker.is_cancelled:
                    raise WorkerCancelled

            try:
                by_turn = await asyncio.to_thread(flip_difference, copy, before, name, stop_if_unwanted)
                answer = Difference(flip, by_turn)
            except UserError as error:
                answer = None
                self.notify(str(error), title="Cannot replay it", severity="warning")
            if self.difference is asked:
                self.difference = answer
                self.draw_session()


def _covers(config: Config, name: str) -> str:
    if name == CacheSplit.name:
        what = "conversations that start from now on"
    elif config.component(name).at_first_send:
        what = "new results in every session, from the next request"
    else:
        return "It covers sweeps in every session, from the next request."
    return f"It covers {what}. What was sent stays as it was, so the cache holds."
