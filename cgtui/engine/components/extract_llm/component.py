"""The `extract_llm` component, which makes the calls that are worth their price and within its caps."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from pydantic import Field

from cgtui.engine.components.anchors import anchor_in
from cgtui.engine.components.contract import Candidate, Component, Declined, Offer, Verdict, floor
from cgtui.engine.components.extract_llm import gates
from cgtui.engine.components.extract_llm.acceptance import most_saving, proposal, select
from cgtui.engine.components.extract_llm.gates import (
    BEFORE_A_CALL,
    BELOW_TRIGGER,
    NO_MODEL,
    OF_A_PROGRAM,
    OF_A_REPLY,
    WARM_CACHE,
    WARM_SWEEP,
)
from cgtui.engine.components.extract_llm.prompt import REMOVAL, ProgramTask, ask, conversation, input_of
from cgtui.engine.components.extract_llm.settings import ColdCache, ModelSettings, Trigger
from cgtui.engine.components.gates import SKIP_FILE_READS
from cgtui.engine.components.signals import needed_whole
from cgtui.model.cache.models import traits_of
from cgtui.model.money.rates import DOLLAR, Money, Rates, usd
from cgtui.model.services import Aggressiveness, Model, ModelCall, Prompt, Sandbox, Services
from cgtui.model.wire.request import Request
from cgtui.model.wire.tokens import family_of, size_of
from cgtui.model.wire.usage import Usage

USUAL_REPLY_TOKENS = 400
# A conversation is expected to go on for as long as it has run, within these bounds.
_FEWEST_TURNS, _MOST_TURNS = 10, 50


def shared_tokens(prompt: Prompt, model: str) -> int:
    """The part of the prompt that every call of one turn has in common."""
    return (size_of(prompt.instructions) + size_of(prompt.context)).at(family_of(model))


def expected_usage(
    prompt: Prompt, model: str, *, warm: bool = False, reply: int = USUAL_REPLY_TOKENS
) -> Usage:
    """The usage that a call is likely to be billed. `warm` says that its shared part is cached already."""
    shared, task = shared_tokens(prompt, model), size_of(prompt.task).at(family_of(model))
    if not prompt.cache_context:
        return Usage(input=shared + task, output=reply)
    if warm:
        return Usage(input=task, cache_read=shared, output=reply)
    return Usage(input=task, cache_write_5m=shared, output=reply)


def worst_cost(prompt: Prompt, model: Model, reply_limit: int) -> Money:
    """The most that a call can cost. This much of the daily cap is reserved for it."""
    return model.price(expected_usage(prompt, model.name, reply=reply_limit))


class TokenValue(Struct, frozen=True):
    """The value of one token removed from a request, now and on the turns to come."""

    now: Money
    later: Money  # on each of the turns to come
    turns: int

    @classmethod
    def of(cls, request: Request, rates: Rates) -> "TokenValue":
        turns = min(max(request.history.depth // 2, _FEWEST_TURNS), _MOST_TURNS)
        return cls(rates.write(request.ttl), rates.cache_read if request.ttl else rates.input, turns)

    @property
    def token_worth(self) -> Money:
        return self.now + self.turns * self.later


class CallEstimate(Struct, frozen=True):
    """One call's expected price, and its expected saving."""

    model: str
    prompt_tokens: int
    cost: Money
    removed: int  # tokens, expected
    value: TokenValue | None  # None if the agent's model is unpriced
    sunk: Money = 0  # already spent on calls for the same result

    @property
    def token_worth(self) -> Money:
        return self.value.token_worth if self.value else 0

    @property
    def pays(self) -> bool:
        return not self.cost or self.removed * self.token_worth > self.cost + self.sunk

    def __str__(self) -> str:
        call = f"call ${usd(self.cost):.4f} ({self.prompt_tokens:,} prompt tokens on {self.model})"
        if self.sunk:
            call += f" + ${usd(self.sunk):.4f} already spent"
        if self.value is None:
            return f"{call}; the saving is unpriced"
        now, later = usd(self.value.now * 10**6), usd(self.value.later * 10**6)
        return (
            f"{call} {'<' if self.pays else '≥'} saving ${usd(self.removed * self.token_worth):.4f} "
            f"({self.removed:,} tokens × (${now:g} now + {self.value.turns} turns × ${later:g})/MTok)"
        )


class ExtractLlm(Component):
    """A cheap model writes a program that filters one large result. Its calls cost money."""

    name = "extract_llm"
    lossy = True
    gates = (*BEFORE_A_CALL, *OF_A_REPLY, *OF_A_PROGRAM)

    min_tokens: int = floor(1000)
    per_output: bool = True
    """Write programs for new results."""
    allow_on_caching_backend: bool = True
    """Write programs on turns with a warm cache too."""
    cold_cache: ColdCache = ColdCache.model_construct()
    """Attempt frozen results on a turn whose cache has expired."""
    fire_on: Literal["pressure", "size"] = "pressure"
    """`pressure` needs the trigger and an expected gain. `size` calls for any large result."""
    trigger: Trigger = Trigger.model_construct()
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
    model: ModelSettings = ModelSettings.model_construct()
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
            verdicts = iter(await CallScheduler(self, offer, model, sandbox).run(left))
            return [refusal or next(verdicts) for refusal in refusals]
        return [refusal or NO_MODEL(offer.services.no_model) for refusal in refusals]

    def _refusal(self, candidate: Candidate, offer: Offer) -> Declined | None:
        if offer.sweeping and not offer.cold:
            return WARM_SWEEP()
        spares = not offer.sweeping if self.skip_file_reads == "auto" else self.skip_file_reads
        if spares and (anchor := anchor_in(candidate.call, candidate.original)):
            return SKIP_FILE_READS(anchor)
        if kind := needed_whole(candidate.call, candidate.original):
            return gates.NEEDED_WHOLE(kind)
        if offer.request.ttl and not offer.cold and not self.allow_on_caching_backend:
            return WARM_CACHE()
        if self.fire_on == "pressure" and offer.request.tokens < self.trigger.min_request_tokens:
            return BELOW_TRIGGER(f"{offer.request.tokens:,} < {self.trigger.min_request_tokens:,} tokens")
        return None


class _AdmittedCall(Struct, frozen=True, eq=False):
    """A call that the gate and the caps have let through."""

    candidate: Candidate
    task: ProgramTask
    estimate: CallEstimate
    reserved: Money


class CallScheduler:
    """The calls of one request: it admits them under the caps, then makes them."""

    def __init__(self, settings: ExtractLlm, offer: Offer, model: Model, sandbox: Sandbox) -> None:
        self._settings, self._offer, self._model, self._sandbox = settings, offer, model, sandbox
        self._value = TokenValue.of(offer.request, offer.rates) if offer.rates else None
        self._earlier = tuple(offer.calls)
        self._admitted: list[_AdmittedCall] = []
        self._answered = False  # some call has reached the model, and so has written the cache

    async def run(self, candidates: list[Candidate]) -> list[Verdict]:
        admissions = self._admit_all(candidates)
        waiting, verdicts = list(self._admitted), {}
        while waiting and waiting[0].task.cache_context and not self._answered:
            admitted = waiting.pop(0)
            verdicts[admitted] = await self._repair_and_run(admitted)
        import asyncio  # every command reads this class's settings, and few need an event loop

        verdicts.update(zip(waiting, await asyncio.gather(*map(self._repair_and_run, waiting)), strict=True))
        return [entry if isinstance(entry, Declined) else verdicts[entry] for entry in admissions]

    def _admit_all(self, candidates: list[Candidate]) -> list[_AdmittedCall | Declined]:
        request = self._offer.request
        context = conversation(request, self._settings.messages_shown)
        tasks = [
            ProgramTask(
                program_input=input_of(candidate, request),
                context=context,
                instructions=self._offer.services.instructions,
                aggressiveness=self._settings.aggressiveness,
                candidate=candidate.result.key,
            )
            for candidate in candidates
        ]
        largest_first = sorted(range(len(candidates)), key=lambda at: -candidates[at].tokens)

        def admit(cached: bool) -> list[_AdmittedCall | Declined]:
            self._admitted = []
            entries = {
                at: self._admit(candidates[at], replace(tasks[at], cache_context=cached))
                for at in largest_first
            }
            return [entries[at] for at in range(len(candidates))]

        # A cache write costs more than plain input, so it needs a second call to read it.
        name = self._model.name
        if shared_tokens(tasks[0].prompt(), name) >= traits_of(name).min_prefix_tokens:
            admissions = admit(cached=True)
            if len(self._admitted) > 1:
                return admissions
        return admit(cached=False)

    def _admit(self, candidate: Candidate, task: ProgramTask, sunk: Money = 0) -> _AdmittedCall | Declined:
        if not (most := most_saving(task.program_input)):
            return gates.NOTHING_TO_DROP()
        prompt = task.prompt()
        usage = expected_usage(prompt, self._model.name, warm=bool(self._admitted))
        removed = min(round(candidate.tokens * REMOVAL[task.aggressiveness].share), most)
        estimate = CallEstimate(
            self._model.name, usage.prompt, self._model.price(usage), removed, self._value, sunk
        )
        if self._settings.fire_on == "pressure" and not estimate.pays:
            return gates.UNECONOMIC(str(estimate))
        worst = worst_cost(prompt, self._model, self._settings.model.max_reply_tokens)
        admitted = _AdmittedCall(candidate, task, estimate, worst)
        if capped := self._cap(admitted.reserved):
            return capped
        self._admitted.append(admitted)
        return admitted

    def _cap(self, reserved: Money) -> Declined | None:
        settings, services = self._settings, self._offer.services
        calls = len(self._earlier) + len(self._admitted)
        if calls >= settings.llm_max_per_request:
            return gates.REQUEST_CAP(f"{calls} of {settings.llm_max_per_request} calls")
        if (calls := calls + services.calls_in_session) >= settings.llm_max_per_session:
            return gates.SESSION_CAP(f"{calls} of {settings.llm_max_per_session} calls")
        spent = services.spent_today + sum(call.cost for call in self._earlier)
        spent += sum(admitted.reserved for admitted in self._admitted)
        if reserved and spent + reserved > settings.daily_cap:
            cap = settings.llm_max_usd_per_day
            return gates.DAILY_CAP(f"${usd(spent):.4f} + up to ${usd(reserved):.4f} > ${cap:g}")
        return None

    async def _repair_and_run(self, admitted: _AdmittedCall) -> Verdict:
        if self._offer.services.out_of_time():
            return gates.DEADLINE(f"{self._settings.deadline_seconds:g} s")
        call = await self._call(admitted)
        if call.run and call.run.fault and not self._offer.services.out_of_time():
            again = replace(admitted.task, rejected=(call.program, call.detail))
            retry = self._admit(admitted.candidate, again, sunk=call.cost)
            if isinstance(retry, Declined):
                return gates.BY_NAME[call.reason](f"{call.detail}; no retry: {retry.gate.name}")
            call = await self._call(retry)
        arithmetic = f"{'against advice: ' if call.against_advice else ''}{call.advice}"
        if call.reason:
            return gates.BY_NAME[call.reason](f"{call.detail}; {arithmetic}")
        assert call.run is not None
        note = f"{call.run.summary or 'a program filtered it'}; {arithmetic}"
        selection = select(call.program_input.text, call.run.output, call.program_input.identifiers)
        return proposal(admitted.candidate, selection, note)

    async def _call(self, admitted: _AdmittedCall) -> ModelCall:
        estimate = admitted.estimate
        call = await ask(admitted.task, self._model, self._sandbox)
        call = replace(
            call, advice=str(estimate), against_advice=not estimate.pays, token_worth=estimate.token_worth
        )
        self._offer.calls.append(call)
        self._answered |= not call.completion.failure
        return call
