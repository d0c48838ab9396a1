"""The component: its settings, and the gates that need no arithmetic."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace
from pydantic import Field

from cgtui.cache.models import traits_of
from cgtui.components.anchors import anchor_in
from cgtui.components.contract import Candidate, Component, Declined, Offer, Verdict, floor
from cgtui.components.extract_llm import gates
from cgtui.components.extract_llm.acceptance import proposal
from cgtui.components.extract_llm.attempt import ask
from cgtui.components.extract_llm.economics import Outlook, Wager, expected_usage, shared_tokens, worst_cost
from cgtui.components.extract_llm.gates import (
    BEFORE_A_CALL,
    BELOW_TRIGGER,
    NO_MODEL,
    OF_A_PROGRAM,
    OF_A_REPLY,
    WARM_CACHE,
    WARM_SWEEP,
)
from cgtui.components.extract_llm.prompt import REMOVAL, Brief
from cgtui.components.extract_llm.settings import ColdCache, ModelSettings, Trigger
from cgtui.components.extract_llm.specimen import conversation, specimen_of
from cgtui.components.gates import SKIP_FILE_READS
from cgtui.components.services import Aggressiveness, Model, ModelCall, Sandbox, Services
from cgtui.money.rates import DOLLAR, Money, usd


class ExtractLlm(Component):
    """A cheap model writes a program that filters one large result. Its calls cost money."""

    name = "extract_llm"
    lossy = True
    gates = (*BEFORE_A_CALL, *OF_A_REPLY, *OF_A_PROGRAM)

    min_tokens: int = floor(1000)
    per_output: bool = True
    """Attempt new results."""
    allow_on_caching_backend: bool = True
    """Attempt them on warm cached turns too."""
    cold_cache: ColdCache = ColdCache()
    """Attempt frozen results on a turn whose cache has expired."""
    fire_on: Literal["pressure", "size"] = "pressure"
    """`pressure`: the trigger and the economic gate bind. `size`: the result's size alone decides."""
    trigger: Trigger = Trigger()
    """How large the whole request must be."""
    skip_file_reads: bool | Literal["auto"] = "auto"
    """Leave file contents and diffs alone. `auto` does so at first send, but not in a sweep."""
    strategy: Literal["code"] = "code"
    """The model writes a program; it never rewrites the result itself."""
    aggressiveness: Aggressiveness = "medium"
    """How much the prompt asks to remove: about 30%, 50% or 70%."""
    context: Literal["recent", "full"] = "recent"
    """How much of the conversation the model sees."""
    context_messages: int = Field(default=7, ge=0)
    """How many messages are `recent`."""
    model: ModelSettings = ModelSettings()
    """Which model is called, and where."""
    llm_max_per_request: int = Field(default=4, ge=0)
    """The most calls for one request, retries included."""
    llm_max_per_session: int = Field(default=20, ge=0)
    """The most calls in one session."""
    llm_max_usd_per_day: float = Field(default=1, ge=0, le=1e6)
    """The most dollars in a day, over all sessions and the inspector."""
    deadline_seconds: float = Field(default=20, gt=0, le=240)
    """How long one request may wait for all of its calls."""

    @property
    def at_first_send(self) -> bool:
        return self.per_output

    @property
    def in_sweeps(self) -> bool:
        return self.cold_cache.enabled

    @property
    def daily_cap(self) -> Money:
        return round(self.llm_max_usd_per_day * DOLLAR)

    @property
    def messages_shown(self) -> int | None:
        return self.context_messages if self.context == "recent" else None

    def floor_tokens(self, offer: Offer) -> int:
        return self.cold_cache.min_tokens if offer.sweeping else self.min_tokens

    def obstacle(self, services: Services) -> str:
        if not (self.per_output or self.cold_cache.enabled):
            return "nothing to attempt: turn on per_output or cold_cache"
        if services.model is None:
            return services.no_model
        if services.spent_today and services.spent_today >= self.daily_cap:
            return f"today's ${self.llm_max_usd_per_day:g} is spent: raise llm_max_usd_per_day"
        return ""

    async def judge_all(self, candidates: Sequence[Candidate], offer: Offer) -> Sequence[Verdict]:
        refusals = [self._refusal(candidate, offer) for candidate in candidates]
        left = [candidate for candidate, refusal in zip(candidates, refusals, strict=True) if not refusal]
        model, sandbox = offer.services.model, offer.services.sandbox
        if left and model and sandbox:
            verdicts = iter(await Round(self, offer, model, sandbox).play(left))
            return [refusal or next(verdicts) for refusal in refusals]
        return [refusal or NO_MODEL(offer.services.no_model) for refusal in refusals]

    def _refusal(self, candidate: Candidate, offer: Offer) -> Declined | None:
        if offer.sweeping and not offer.cold:
            return WARM_SWEEP()
        spares = not offer.sweeping if self.skip_file_reads == "auto" else self.skip_file_reads
        if spares and (anchor := anchor_in(candidate.call, candidate.original)):
            return SKIP_FILE_READS(anchor)
        if offer.request.ttl and not offer.cold and not self.allow_on_caching_backend:
            return WARM_CACHE()
        if self.fire_on == "pressure" and offer.request.tokens < self.trigger.min_request_tokens:
            return BELOW_TRIGGER(f"{offer.request.tokens:,} < {self.trigger.min_request_tokens:,} tokens")
        return None


@dataclass(frozen=True, slots=True, eq=False)
class _Ticket:
    """A call that the gate and the caps have let through."""

    candidate: Candidate
    brief: Brief
    wager: Wager
    reserved: Money


class Round:
    def __init__(self, settings: ExtractLlm, offer: Offer, model: Model, sandbox: Sandbox) -> None:
        self._settings, self._offer, self._model, self._sandbox = settings, offer, model, sandbox
        self._outlook = Outlook.of(offer.request, offer.rates) if offer.rates else None
        self._earlier = tuple(offer.calls)
        self._tickets: list[_Ticket] = []
        self._answered = False  # some call has reached the model, and so has written the cache

    async def play(self, candidates: list[Candidate]) -> list[Verdict]:
        admissions = self._admit_all(candidates)
        waiting, verdicts = list(self._tickets), {}
        while waiting and waiting[0].brief.cache_context and not self._answered:
            ticket = waiting.pop(0)
            verdicts[ticket] = await self._settle(ticket)
        verdicts.update(zip(waiting, await asyncio.gather(*map(self._settle, waiting)), strict=True))
        return [entry if isinstance(entry, Declined) else verdicts[entry] for entry in admissions]

    def _admit_all(self, candidates: list[Candidate]) -> list[_Ticket | Declined]:
        request = self._offer.request
        context = conversation(request, self._settings.messages_shown)
        briefs = [
            Brief(
                specimen=specimen_of(candidate, request),
                context=context,
                instructions=self._offer.services.instructions,
                aggressiveness=self._settings.aggressiveness,
                candidate=candidate.result.key,
            )
            for candidate in candidates
        ]
        largest_first = sorted(range(len(candidates)), key=lambda at: -candidates[at].tokens)

        def admit(cached: bool) -> list[_Ticket | Declined]:
            self._tickets = []
            entries = {
                at: self._admit(candidates[at], replace(briefs[at], cache_context=cached))
                for at in largest_first
            }
            return [entries[at] for at in range(len(candidates))]

        # A cache write costs more than plain input, so it needs a second call to read it.
        name = self._model.name
        if shared_tokens(briefs[0].prompt(), name) >= traits_of(name).min_prefix_tokens:
            admissions = admit(cached=True)
            if len(self._tickets) > 1:
                return admissions
        return admit(cached=False)

    def _admit(self, candidate: Candidate, brief: Brief, sunk: Money = 0) -> _Ticket | Declined:
        prompt = brief.prompt()
        usage = expected_usage(prompt, self._model.name, warm=bool(self._tickets))
        removed = round(candidate.tokens * REMOVAL[brief.aggressiveness].share)
        wager = Wager(self._model.name, usage.prompt, self._model.price(usage), removed, self._outlook, sunk)
        if self._settings.fire_on == "pressure" and not wager.pays:
            return gates.UNECONOMIC(str(wager))
        ticket = _Ticket(candidate, brief, wager, worst_cost(prompt, self._model))
        if capped := self._cap(ticket.reserved):
            return capped
        self._tickets.append(ticket)
        return ticket

    def _cap(self, reserved: Money) -> Declined | None:
        settings, services = self._settings, self._offer.services
        calls = len(self._earlier) + len(self._tickets)
        if calls >= settings.llm_max_per_request:
            return gates.REQUEST_CAP(f"{calls} of {settings.llm_max_per_request} calls")
        if (calls := calls + services.calls_in_session) >= settings.llm_max_per_session:
            return gates.SESSION_CAP(f"{calls} of {settings.llm_max_per_session} calls")
        spent = services.spent_today + sum(call.cost for call in self._earlier)
        spent += sum(ticket.reserved for ticket in self._tickets)
        if reserved and spent + reserved > settings.daily_cap:
            cap = settings.llm_max_usd_per_day
            return gates.DAILY_CAP(f"${usd(spent):.4f} + up to ${usd(reserved):.4f} > ${cap:g}")
        return None

    async def _settle(self, ticket: _Ticket) -> Verdict:
        if self._offer.services.out_of_time():
            return gates.DEADLINE(f"{self._settings.deadline_seconds:g} s")
        call = await self._call(ticket)
        if call.run and call.run.fault and not self._offer.services.out_of_time():
            mending = replace(ticket.brief, rejected=(call.program, call.detail))
            retry = self._admit(ticket.candidate, mending, sunk=call.cost)
            if isinstance(retry, Declined):
                return gates.BY_NAME[call.reason](f"{call.detail}; no retry: {retry.gate.name}")
            call = await self._call(retry)
        arithmetic = f"{'against advice: ' if call.against_advice else ''}{call.advice}"
        if call.reason:
            return gates.BY_NAME[call.reason](f"{call.detail}; {arithmetic}")
        assert call.run is not None
        note = f"{call.run.summary or 'a program filtered it'}; {arithmetic}"
        return proposal(ticket.candidate, call.specimen, call.run, note)

    async def _call(self, ticket: _Ticket) -> ModelCall:
        wager = ticket.wager
        call = await ask(ticket.brief, self._model, self._sandbox)
        call = replace(call, advice=str(wager), against_advice=not wager.pays, token_worth=wager.token_worth)
        self._offer.calls.append(call)
        self._answered |= not call.completion.failure
        return call
