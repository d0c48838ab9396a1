"""Asking a model for a program from the inspector: a quote, consent the first time, then the call."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import httpx
import msgspec
from textual.app import App

from cgtui.components.extract_llm.prompt import Brief
from cgtui.components.services import ModelCall
from cgtui.config.settings import Config
from cgtui.errors import UserError
from cgtui.money.rates import Money
from cgtui.paths import Home
from cgtui.proxy.desk import Answer, Desk, Question, extract_llm_in
from cgtui.sandbox.process import StarlarkSandbox
from cgtui.ui.screens.dialogs import Confirm
from cgtui.ui.text import dollars, model_name
from cgtui.wire.jsontext import dumps, loads

_HOW_TO_GET_ONE = (
    "Export ANTHROPIC_API_KEY, or for a free local model set components.extract_llm.model to "
    "{source: openai, base_url: http://localhost:11434/v1, model: NAME}."
)


class Control(Protocol):
    async def ask(self, body: bytes, /) -> bytes: ...


@dataclass(frozen=True)
class Asker:
    """Its methods may open a dialog, so they are awaited in a worker."""

    home: Home
    config: Config
    control: Control | None = None
    session: str = ""

    async def consent(self, app: App[Any], quote: str = "") -> bool:
        """Whether cgtui may pay for model calls. A yes is remembered, so this asks only once."""
        given = self.home.data_dir / "paid-calls-allowed"
        if given.exists():
            return True
        settings = extract_llm_in(self.config)
        question = (
            f"cgtui will send tool results and part of the conversation to {settings.model.model}, "
            "and you pay for each call, whether or not its program is accepted. "
            f"It spends at most ${settings.llm_max_usd_per_day:g} a day (llm_max_usd_per_day), "
            f"and never uses a subscription login.\n\n{quote} You will not be asked again."
        )
        if not await app.push_screen_wait(Confirm("Allow model calls?", question.replace("\n ", "\n"))):
            return False
        with suppress(OSError):  # then it asks again next time
            self.home.create()
            given.touch()
        return True

    async def ask(
        self, app: App[Any], brief: Brief, model: str = "", token_worth: Money = 0
    ) -> ModelCall | None:
        """None if the user declines, or if there can be no call, which a notification explains."""
        question = Question(brief, self.session, model, token_worth)
        answer = await self._put(question)
        if not answer.refusal:
            price = f"about {dollars(answer.price)}" if answer.price else "nothing"
            quote = (
                f"This call costs {price}: {answer.prompt_tokens:,} prompt tokens "
                f"on {model_name(answer.model)} at {answer.host}."
            )
            if not await self.consent(app, quote):
                return None
            app.notify(quote, title="Asking for a program")
            answer = await self._put(msgspec.structs.replace(question, paying=True))
        if answer.refusal:
            advice = "" if answer.model else f"\n{_HOW_TO_GET_ONE}"
            title = "No call was made" if answer.model else "No model to ask"
            app.notify(answer.refusal + advice, title=title, severity="warning", timeout=20)
        return answer.call

    async def _put(self, question: Question) -> Answer:
        """The proxy has the session's own key. Without it, this process's environment may have one."""
        theirs = None
        if self.control:
            try:
                theirs = msgspec.convert(loads(await self.control.ask(dumps(question))), Answer)
            except (UserError, httpx.HTTPError) as error:
                return Answer("unknown", f"the proxy did not answer: {error}")
            if theirs.model:
                return theirs
        ours = await self._answer_here(question)
        return ours if ours.model else theirs or ours

    async def _answer_here(self, question: Question) -> Answer:
        upstream = os.environ.get("ANTHROPIC_BASE_URL") or self.config.upstream
        with StarlarkSandbox() as sandbox:
            async with httpx.AsyncClient() as client:
                desk = Desk(self.home, client, sandbox)
                desk.remember(self.session, {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", "")}, upstream)
                return await desk.consider(self.config, question)
