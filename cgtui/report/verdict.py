"""A session's verdict: a few plain sentences on where the money went, and what would have changed it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from rich.text import Text

from cgtui.advice.suggestions import Suggestion
from cgtui.engine.config.settings import Config
from cgtui.ledger.anatomy import dissect
from cgtui.ledger.conversation import Conversation
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Totals
from cgtui.ledger.sources import ContextSources, sources_of
from cgtui.model.money.rates import DOLLAR, Money
from cgtui.model.session.session import Session
from cgtui.model.text import counted, dollars, one_line, plain, tokens
from cgtui.progress import OnProgress, no_progress
from cgtui.report.context import short_path
from cgtui.report.status import in_limits

_WORTH_SAYING = 0.02  # of the bill
_LONGEST_QUOTE = 30  # cells, so that a sentence fits 80 columns


class Evidence(StrEnum):
    """Where a sentence can be checked. The first four are screens of the app."""

    GROWTH = "context"
    MISSES = "cache"
    BILL = "bill"
    REPLAY = "replay"
    PROMPT = "prompt"
    FILES = "files"


class Sentence(NamedTuple):
    """One claim of a verdict."""

    text: Text
    evidence: Evidence
    position: int = 0  # of the turn that it is about, for a prompt
    suggestion: Suggestion | None = None  # the change that it is about
    is_offered: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    """Where the money went, the best change, and the most expensive prompt and file."""

    costs: tuple[Sentence, ...] = ()
    change: Sentence | None = None  # it takes a simulation, so it can come later
    costliest: tuple[Sentence, ...] = ()
    plan_rate: float = 0  # the points that a dollar takes of a plan's five hours

    @property
    def sentences(self) -> list[Sentence]:
        return [*self.costs, *filter(None, [self.change]), *self.costliest]

    @classmethod
    def of(cls, conversation: Conversation, sources: ContextSources | None = None) -> "Verdict":
        """The verdict as far as the bill gives it."""
        totals = Totals()
        for entry in conversation.entries:
            totals.add(entry)
        if not totals.spend:
            why = "The model is unpriced; add it under `prices` in the config."
            return cls((Sentence(plain(why if totals.unpriced else "Nothing was billed."), Evidence.BILL),))
        sources = sources or sources_of(dissect(conversation.entries), conversation.session.project)
        return cls(tuple(_costs(totals, conversation)), None, tuple(_costliest(conversation, sources)))

    def on_plan(self, totals: Totals, rate: float) -> "Verdict":
        """The verdict in the unit of a plan too, if its rate is known."""
        if not (rate and totals.spend):
            return self
        text = Text.assemble("On your plan that is about ", (in_limits(totals.spend, rate), "bold"))
        missed = totals.miss_cost.total()
        if missed >= _WORTH_SAYING * totals.spend:
            text.append(f"; its misses, {in_limits(missed, rate).replace('a five-hour limit', 'one')}")
        return replace(self, costs=(*self.costs, Sentence(text + ".", Evidence.BILL)), plan_rate=rate)

    def with_change(
        self, session: Session, spend: Money, config: Config, on_progress: OnProgress = no_progress
    ) -> "Verdict":
        """The verdict with the lever that would have saved most on the session."""
        from cgtui.advice.one_session import lever_savings

        if not spend:
            return self
        best = next(iter(lever_savings(session, config, on_progress)), None)
        if best is None or best.saved < max(_WORTH_SAYING * spend, DOLLAR // 100):
            acted = any(each.effect for turn in session.turns for each in turn.record.decision.levers)
            return self.without_change(f"No {'other ' if acted else ''}lever would have saved much here.")
        about = plain(f"“{best.suggestion.title}” would have saved about ")
        on_plan = f", or {in_limits(best.saved, self.plan_rate)}" if self.plan_rate else ""
        text = Text.assemble(about, (_about(best.saved), "good"), f"{on_plan}.")
        return replace(self, change=Sentence(text, Evidence.REPLAY, suggestion=best.suggestion))

    def offering(self, recommended: Suggestion | None) -> "Verdict":
        """The verdict with an offer to turn its lever on, if advice on the whole history recommends that."""
        parts = (recommended.parts or [recommended]) if recommended else []
        if (
            self.change
            and self.change.suggestion
            and any(self.change.suggestion.name == each.name for each in parts)
        ):
            return replace(self, change=self.change._replace(is_offered=True))
        return self

    def without_change(self, why: str) -> "Verdict":
        return replace(self, change=Sentence(plain(why), Evidence.REPLAY))


def _about(amount: Money) -> str:
    return f"${amount / DOLLAR:,.0f}" if amount >= 10 * DOLLAR else dollars(amount)


def _costs(totals: Totals, conversation: Conversation) -> Iterator[Sentence]:
    """The two largest parts of the bill. Misses can be avoided, so they are one of them if they matter."""
    bill, missed = totals.bill, totals.miss_cost.total()
    written = bill["cache_write_5m"] + bill["cache_write_1h"] - missed
    largest = tokens(conversation.largest_context)
    parts = [
        (bill["cache_read"], f"Re-reading a context that grew to {largest}", Evidence.GROWTH),
        (missed, _misses(totals), Evidence.MISSES),
        (bill["output"], f"The model's {tokens(totals.usage['output'])} tokens of replies", Evidence.BILL),
        (written, "Writing new context to the cache", Evidence.BILL),
        (bill["input"], "Sending context that was not cached", Evidence.BILL),
        (bill["web_search"], "Searching the web", Evidence.BILL),
    ]
    first, *rest = sorted(parts, key=lambda part: -part[0])
    worth_saying = [part for part in rest if part[0] >= _WORTH_SAYING * totals.spend]
    second = sorted(worth_saying, key=lambda part: part[2] is not Evidence.MISSES)[:1]
    for cost, what, evidence in (first, *second):
        whole = f" of the {_about(totals.spend)}" if what == first[1] else ""
        yield Sentence(Text.assemble(f"{what} cost ", (_about(cost), "bold"), f"{whole}."), evidence)


def _misses(totals: Totals) -> str:
    pauses, changes = totals.labels[CacheLabel.TTL_EXPIRY], totals.labels[CacheLabel.PREFIX_CHANGE]
    if not changes:
        return f"{counted(pauses, 'pause')} let the cache expire, which"
    misses = counted(pauses + changes, "cache miss", "cache misses")
    return f"{misses}, {pauses} after a pause," if pauses else misses


def _costliest(conversation: Conversation, sources: ContextSources) -> Iterator[Sentence]:
    if len(conversation.prompts) > 1:
        prompt = conversation.costliest[0]
        quote = one_line(prompt.title)
        quote.truncate(_LONGEST_QUOTE, overflow="ellipsis")
        label = plain(f"Most expensive of {len(conversation.prompts):,} prompts: ", "muted")
        text = Text.assemble(label, "“", quote, "” ", (dollars(prompt.spend), "bold"))
        yield Sentence(text, Evidence.PROMPT, prompt.opening)
    if sources.files and (file := sources.files[0]).cost:
        uses = (
            counted(len(each), name) for each, name in ((file.reads, "read"), (file.edits, "edit")) if each
        )
        name = one_line(short_path(file.name, _LONGEST_QUOTE))
        text = Text.assemble(("Most expensive file: ", "muted"), name, " ", (dollars(file.cost), "bold"))
        yield Sentence(text + plain("".join(f", {use}" for use in uses), "muted"), Evidence.FILES)
