"""The component: its settings, and the gates that need no arithmetic."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from cgtui.components.anchors import anchor_in
from cgtui.components.contract import Candidate, Component, Declined, Offer, Verdict, floor
from cgtui.components.extract_llm.gates import (
    BEFORE_A_CALL,
    BELOW_TRIGGER,
    NO_MODEL,
    OF_A_PROGRAM,
    OF_A_REPLY,
    WARM_CACHE,
    WARM_SWEEP,
)
from cgtui.components.extract_llm.round import Round
from cgtui.components.extract_llm.settings import ColdCache, ModelSettings, Trigger
from cgtui.components.gates import SKIP_FILE_READS
from cgtui.components.services import Aggressiveness, Services
from cgtui.money.rates import DOLLAR, Money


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
