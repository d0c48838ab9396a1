"""Asking a model for a program from the inspector: a quote, consent the first time, then the call."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from textual.app import App

from cgtui.engine.components.extract_llm.prompt import ProgramTask
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.model.money.rates import Money
from cgtui.model.services import ModelCall
from cgtui.model.text import dollars, model_name
from cgtui.model.wire.jsontext import dumps, loads_as
from cgtui.paths import Home
from cgtui.programs.llm.services import ModelServices, ProgramReply, ProgramRequest
from cgtui.programs.sandbox.process import StarlarkSandbox
from cgtui.proxy.client import ControlClient
from cgtui.proxy.upstream import new_client, trust
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.dialogs import ConfirmDialog

_HOW_TO_GET_ONE = (
    "Export ANTHROPIC_API_KEY, or for a free local model set components.extract_llm.model to "
    "{source: openai, base_url: http://localhost:11434/v1, model: NAME}."
)


@dataclass(frozen=True)
class ProgramAsker:
    """Asks a model for a program. Its methods may open a dialog, so they are awaited in a worker."""

    home: Home
    config: Config
    control: ControlClient | None = None
    session: str = ""

    @classmethod
    def of(cls, state: InspectorState) -> "ProgramAsker":
        return cls(state.source.home, state.source.latest(), state.switchboard.control, state.view.session.id)

    async def consent(self, app: App[Any], quote: str = "") -> bool:
        """Whether cgtui may pay for model calls. A yes is remembered, so this asks only once."""
        given = self.home.data_dir / "paid-calls-allowed"
        if given.exists():
            return True
        settings = self.config.extract_llm
        terms = (
            f"cgtui will send tool results and part of the conversation to {settings.model.model}. "
            "Each call is charged, whether or not its program is accepted. "
            f"cgtui spends at most ${settings.llm_max_usd_per_day:g} a day (llm_max_usd_per_day), "
            "never uses a subscription login, and will not ask again."
        )
        if not await app.push_screen_wait(
            ConfirmDialog("Allow model calls?", f"{quote}\n\n{terms}".lstrip())
        ):
            return False
        with suppress(OSError):  # then it asks again next time
            self.home.create()
            given.touch()
        return True

    async def ask(
        self, app: App[Any], task: ProgramTask, model: str = "", token_worth: Money = 0
    ) -> ModelCall | None:
        """Make the call. It is None if the user declines, or if a notification says why there is none."""
        question = ProgramRequest(task, self.session, model, token_worth)
        try:
            answer = await self._put(question)
            if not answer.refusal:
                if not await self.consent(app, _quote(answer)):
                    return None
                app.notify(_quote(answer), title="Asking for a program")
                answer = await self._put(msgspec.structs.replace(question, paying=True))
        except UserError as error:
            app.notify(str(error), title="No answer", severity="error")
            return None
        if not answer.model:
            app.notify(f"{answer.refusal}.\n\n{_HOW_TO_GET_ONE}", title="No model to ask", timeout=15)
        elif answer.refusal:
            app.notify(answer.refusal, title="No call was made", severity="warning")
        return answer.call

    async def _put(self, question: ProgramRequest) -> ProgramReply:
        """Ask the proxy, which has the session's own key, or else use one from the environment."""
        if self.control is None:
            return await self._answer_here(question)
        theirs = loads_as(await self.control.ask(dumps(question)), ProgramReply)
        if theirs.model:
            return theirs
        ours = await self._answer_here(question)
        return ours if ours.model else theirs

    async def _answer_here(self, question: ProgramRequest) -> ProgramReply:
        upstream = os.environ.get("ANTHROPIC_BASE_URL") or self.config.upstream
        with StarlarkSandbox() as sandbox:
            async with new_client(trust()) as client:
                desk = ModelServices(self.home, client, sandbox)
                desk.remember(self.session, {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", "")}, upstream)
                return await desk.consider(self.config, question)


def _quote(answer: ProgramReply) -> str:
    price = f"about {dollars(answer.price)}" if answer.price else "nothing"
    prompt = f"{answer.prompt_tokens:,} prompt tokens"
    return f"This call costs {price}: {prompt} on {model_name(answer.model)} at {answer.host}."
