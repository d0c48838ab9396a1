"""Says whether a piece of advice worked, from the sessions before and since."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from random import Random
from statistics import stdev
from typing import NamedTuple

import msgspec

from cgtui.advice.applying import AppliedChange
from cgtui.agents.claude.remarks import last_reply, remarks
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.runner import HELD_OUT
from cgtui.history.corpus import Corpus
from cgtui.history.reviews import is_steered
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money, usd
from cgtui.model.session.session import Session, Source
from cgtui.model.wire.threads import ThreadKind
from cgtui.progress import OnProgress, no_progress
from cgtui.store.launched import LaunchedSessions

LEAST_SESSIONS = 8  # in each group; with fewer, a resampled interval is much too narrow
_LEAST_EVENTS = 10  # in the two groups together, for the same reason
_MOST_SESSIONS = 200  # of each group, the latest
_RESAMPLES = 400


class SessionOutcome(msgspec.Struct):
    """What one session cost, and the signs of how its agent fared."""

    id: str
    started: float
    ended: float
    cost: Money = 0  # without side calls, which only a capture holds
    prompts: int = 0
    requests: int = 0
    reads: int = 0
    repeated_reads: int = 0  # of a file that the thread had read before
    interrupts: int = 0
    paid: Money = 0  # for everything
    credited: Money | None = None  # None if it did not run under cgtui
    levers_asked: bool = False
    held_out: bool = False


class Measure(NamedTuple):
    """A ratio of two sums over sessions."""

    name: str
    title: str
    parts: Callable[[SessionOutcome], tuple[float, int]]
    is_count: bool = True


MEASURES = (
    Measure("usd_per_prompt", "cost per prompt", lambda each: (usd(each.cost), each.prompts), is_count=False),
    Measure("requests_per_prompt", "requests per prompt", lambda each: (each.requests, each.prompts)),
    Measure("repeated_reads", "reads that are repeats", lambda each: (each.repeated_reads, each.reads)),
    Measure("interrupts", "prompts interrupted", lambda each: (each.interrupts, each.prompts)),
)


class MeasuredChange(NamedTuple):
    """One measure without the change and with it. A value is None where there was nothing to count."""

    measure: Measure
    without: float | None
    with_it: float | None
    interval: tuple[float, float] | None  # 95%, of the difference; None if there are too few to tell


class Contrast(NamedTuple):
    """The sessions that had the change, against those before it or a random control group."""

    is_random: bool
    sessions_without: int
    sessions_with: int
    changes: list[MeasuredChange]


class Proof(NamedTuple):
    """What has happened since the change."""

    applied: AppliedChange | None  # None if the user turned the levers on by hand
    since: float
    sessions: int  # that have begun since, held out or not
    under_cgtui: int  # of those, the ones that it acted on
    credited: Money  # on those
    credited_share: float  # of their bill without it
    contrasts: list[Contrast]


def proof_of(
    corpus: Corpus, config: Config, on_progress: OnProgress = no_progress, *, with_contrasts: bool = True
) -> Proof | None:
    """None until advice has been applied, or a lever that is on has met a session.

    Without contrasts, only the sessions that cgtui took part in are read.
    """
    prices, applied = config.price_book(), AppliedChange.load(corpus.home)
    if not applied and config.enabled == config.pipeline:
        return None
    corpus = corpus.with_levers()
    if not with_contrasts:
        with closing(LaunchedSessions(corpus.home)) as launches:
            corpus = corpus.only([each.place for each in corpus.known() if is_steered(each, launches)])
    outcomes = corpus.map(partial(outcome_of, prices), on_progress, kind="outcome", depends_on=repr(prices))
    return weigh(sorted((each for each in outcomes if each.requests), key=lambda each: each.started), applied)


def weigh(outcomes: Sequence[SessionOutcome], applied: AppliedChange | None) -> Proof | None:
    """`outcomes` are oldest first. A session that spans the change counts on neither side."""
    since = applied.at if applied else next((each.started for each in outcomes if each.levers_asked), None)
    if since is None:
        return None
    before = [each for each in outcomes if each.ended < since]
    after = [each for each in outcomes if each.started >= since]
    control = [each for each in after if each.held_out]
    treated = [each for each in after if each.credited is not None and not each.held_out]
    contrasts = [_contrast(before, treated, is_random=False)] if treated else []
    if control:
        drawn = [each for each in treated if each.started >= control[0].started]
        contrasts.insert(0, _contrast(control, drawn, is_random=True))
    saved = sum(each.credited or 0 for each in treated)
    without = saved + sum(each.paid for each in treated)
    return Proof(applied, since, len(after), len(treated), saved, saved / (without or 1), contrasts)


def outcome_of(prices: PriceBook, session: Session) -> SessionOutcome:
    ledger = Ledger(prices, session.turns)
    totals, times = ledger.totals, [turn.record.started or 0 for turn in session.turns] or [0]
    outcome = SessionOutcome(
        session.id,
        min(times),
        max(times),
        cost=totals.overall.llm,
        paid=totals.spend + totals.overall.llm,
        credited=totals.total_net if session.direct or session.source is Source.RECORDED else None,
        levers_asked=bool(totals.levers),
        held_out=any(HELD_OUT.name in each.gates for each in totals.levers.values()),
    )
    said, reads = set[tuple[str, str]](), dict[str, tuple[str, str]]()
    for entry in ledger.entries:
        turn, thread = entry.turn, entry.turn.record.thread
        outcome.cost += (entry.spend or 0) * (thread.kind is not ThreadKind.SIDE)
        if not (thread.kind.advances and turn.record.succeeded):
            continue
        outcome.requests += 1
        for block in last_reply(turn.request.history).message.blocks:
            if block.call and block.call.name == "Read":
                reads[block.call.id] = thread.id, block.call.subject
        if thread.kind is ThreadKind.MAIN:  # several blocks make one prompt, and a retry sends it again
            said |= {
                (kind, each.lineage) for kind, each in {each.kind: each for each in remarks(turn)}.items()
            }
    outcome.prompts = sum(kind == "typed" for kind, _ in said)
    outcome.interrupts = sum(kind == "interrupt" for kind, _ in said)
    outcome.reads, outcome.repeated_reads = len(reads), len(reads) - len(set(reads.values()))
    return outcome


def _contrast(without: list[SessionOutcome], with_it: list[SessionOutcome], *, is_random: bool) -> Contrast:
    groups = without[-_MOST_SESSIONS:], with_it[-_MOST_SESSIONS:]
    changes = [_change(measure, *([*map(measure.parts, group)] for group in groups)) for measure in MEASURES]
    return Contrast(is_random, len(groups[0]), len(groups[1]), changes)


def _change(measure: Measure, *groups: list[tuple[float, int]]) -> MeasuredChange:
    """Turns of one session are alike, so whole sessions are resampled."""
    groups = tuple([parts for parts in group if parts[1]] for group in groups)
    without, with_it = (_ratio(group) if group else None for group in groups)
    fewest, events = min(map(len, groups)), sum(part for group in groups for part, _ in group)
    if (
        without is None
        or with_it is None
        or fewest < LEAST_SESSIONS
        or (measure.is_count and events < _LEAST_EVENTS)
    ):
        return MeasuredChange(measure, without, with_it, None)
    random = Random(0)
    spread = stdev(
        [
            later - earlier
            for earlier, later in zip(*(_resampled(group, random) for group in groups), strict=True)
        ]
    )
    # About Student's t, widened since resampling a few sessions understates their variance.
    margin = spread * (1.96 + 3 / (fewest - 1)) * (fewest / (fewest - 1)) ** 0.5
    return MeasuredChange(measure, without, with_it, (with_it - without - margin, with_it - without + margin))


def _resampled(group: list[tuple[float, int]], random: Random) -> Iterator[float]:
    return (_ratio(random.choices(group, k=len(group))) for _ in range(_RESAMPLES))


def _ratio(group: list[tuple[float, int]]) -> float:
    part, whole = map(sum, zip(*group, strict=True))
    return float(part / whole)
