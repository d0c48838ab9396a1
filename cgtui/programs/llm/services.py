"""Builds each request's `Services`, and answers the inspector when it asks for a program."""

import asyncio
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import httpx
import msgspec
from cachetools import FIFOCache

from cgtui.engine.components.extract_llm.acceptance import most_saving
from cgtui.engine.components.extract_llm.component import expected_usage
from cgtui.engine.components.extract_llm.gates import NOTHING_TO_DROP
from cgtui.engine.components.extract_llm.prompt import ProgramTask, ask
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.model.money.rates import Money, usd
from cgtui.model.services import Fault, ModelCall, Run, Sandbox, Services
from cgtui.model.wire.credentials import Credential
from cgtui.model.wire.jsontext import dumps, loads_as
from cgtui.paths import Home
from cgtui.programs.llm.client import Deadline, HttpModel
from cgtui.programs.llm.endpoints import IncomingKey, endpoint_for
from cgtui.store.charges import Charges
from cgtui.store.filters import FilterLibrary

ASK_TIMEOUT = 240  # seconds, for a call that keeps no agent waiting
_SESSIONS_HELD = 64


class ProgramRequest(msgspec.Struct, frozen=True):
    """The inspector's request for a program, or for its price."""

    task: ProgramTask
    session: str = ""
    model: str = ""  # in place of the configured one, at the same endpoint
    token_worth: Money = 0  # recorded with the call
    paying: bool = False  # if not, it is only quoted


class ProgramReply(msgspec.Struct, frozen=True):
    """The answer to a `ProgramRequest`: a price, a call or a refusal."""

    model: str = ""  # empty if there is none
    refusal: str = ""
    host: str = ""
    prompt_tokens: int = 0
    price: Money = 0  # expected
    call: ModelCall | None = None


@dataclass(frozen=True, slots=True)
class _DeadlineSandbox:
    """A sandbox whose runs are abandoned at the request's deadline."""

    sandbox: Sandbox
    deadline: Deadline

    async def run(self, program: str, text: str) -> Run:
        try:
            async with asyncio.timeout(self.deadline.left()):
                return await self.sandbox.run(program, text)
        except TimeoutError:
            return Run(fault=Fault.BUDGET, message=f"the request's {self.deadline.seconds:g} s ran out")


class ModelServices:
    """Provides each request's model and sandbox. API keys that it has seen are held in memory only."""

    def __init__(self, home: Home, client: httpx.AsyncClient, sandbox: Sandbox) -> None:
        self._home, self._client, self._sandbox = home, client, sandbox
        self._library = FilterLibrary(home)
        self._keys = FIFOCache[str, IncomingKey](_SESSIONS_HELD)  # by session
        self._keys_lock = threading.Lock()  # requests are planned in several threads
        self._latest_key: IncomingKey | None = None

    def remember(self, session: str, headers: Mapping[str, str], upstream: str) -> None:
        with self._keys_lock:
            self._keys[session] = self._latest_key = IncomingKey(upstream, Credential.of(headers))

    def services(
        self, config: Config, session: str = "", headers: Mapping[str, str] | None = None, upstream: str = ""
    ) -> Services:
        """The services for one request. Given only `config`, they serve to check a component's set-up."""
        if headers:
            self.remember(session, headers, upstream)
        settings = config.extract_llm
        deadline = Deadline(settings.deadline_seconds)
        free = Services(
            sandbox=_DeadlineSandbox(self._sandbox, deadline),
            out_of_time=deadline.passed,
            filters=self._library.filters(),
        )
        if config.mode == "observe":
            return replace(free, no_model="observe mode makes no paid call: set mode to sync")
        if settings.name not in config.pipeline and session:
            return free
        try:
            charges = Charges(self._home, session)
            incoming = self._key_of(session) if session else self._latest_key
            model, totals = self._model(config, incoming, deadline, charges), charges.totals()
            return replace(
                free,
                model=model,
                calls_in_session=totals.calls,
                spent_today=totals.today,
                instructions=self._library.instructions(),
            )
        except UserError as error:
            return replace(free, no_model=str(error))

    async def answer(self, config: Config, body: bytes) -> bytes:
        """Handle the `ask` route. Raises `ValueError` if `body` is not a `ProgramRequest`."""
        return dumps(await self.consider(config, loads_as(body, ProgramRequest)))

    async def consider(self, config: Config, question: ProgramRequest) -> ProgramReply:
        charges = Charges(self._home, question.session, by_hand=True)
        # A session that never passed through the proxy uses the latest key.
        incoming = self._key_of(question.session) or self._latest_key
        try:
            model = self._model(config, incoming, Deadline(ASK_TIMEOUT), charges, question.model)
            instructions = question.task.instructions or self._library.instructions()
            spent = charges.totals().today
        except UserError as error:
            return ProgramReply(refusal=str(error))
        if not most_saving(question.task.program_input):
            return ProgramReply(model.name, NOTHING_TO_DROP.meaning)
        task = msgspec.structs.replace(question.task, instructions=instructions)
        worst, cap = model.worst_cost(task.prompt()), config.extract_llm.daily_cap
        if worst and spent + worst > cap:
            figures = f"${usd(spent):.4f} spent today + up to ${usd(worst):.4f} > ${usd(cap):g}"
            return ProgramReply(model.name, f"{figures}: raise llm_max_usd_per_day")
        usage = expected_usage(task.prompt(), model.name)
        call = None
        if question.paying:
            call = await ask(task, model, self._sandbox)
            call = msgspec.structs.replace(call, token_worth=question.token_worth)
            with suppress(UserError):  # it is charged already, and the user must still see it
                charges.keep(call, config.retention.days)
        return ProgramReply(model.name, "", model.host, usage.prompt, model.price(usage), call)

    def _key_of(self, session: str) -> IncomingKey | None:
        with self._keys_lock:
            return self._keys.get(session)

    def _model(
        self,
        config: Config,
        incoming: IncomingKey | None,
        deadline: Deadline,
        charges: Charges,
        name: str = "",
    ) -> HttpModel:
        settings = config.extract_llm
        wanted = settings.model
        if name and name != wanted.model:  # the configured prices are for another model
            wanted = wanted.model_copy(update={"model": name, "prices": None})
        endpoint = endpoint_for(wanted, incoming, config.price_book())
        return HttpModel(endpoint, self._client, deadline, charges, settings.daily_cap)
