"""What only a whole reading of a session tells: its cache misses, its savings and what cgtui did.

Reviews are stored in the archive: add a field only at the end, with a default.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import TypeVar

from msgspec import Struct

from cgtui.history.catalog import Known
from cgtui.history.corpus import Corpus
from cgtui.history.files import FileFormat
from cgtui.history.spending import quarter_of
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.model.trace import Trace
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.usage import Usage
from cgtui.progress import OnProgress, between, no_progress
from cgtui.store.launched import LaunchedSessions

T = TypeVar("T")


class MissFacts(Struct, array_like=True):
    """One turn that wrote to the cache what it should have read from it."""

    at: float | None
    cause: str  # a `Cause`
    tokens: int
    model: str  # these three choose the rates
    usage: Usage
    ttl: Ttl | None

    def cost(self, prices: PriceBook) -> Money:
        """What it cost beyond a hit."""
        rates = prices.rates(self.model, self.at, self.usage)
        return self.tokens * (rates.write(self.ttl) - rates.cache_read) if rates else 0


class Review(Struct, array_like=True):
    """A session's misses and savings, as the inspector counts them."""

    misses: list[MissFacts] = []
    net: list[tuple[int | None, Money]] = []  # by quarter of an hour, at the prices of its last reading
    trace: Trace | None = None  # if cgtui took part in it; otherwise its facts give the trace


def reviews(
    corpus: Corpus, prices: PriceBook, on_progress: OnProgress = no_progress, workers: int | None = None
) -> Iterator[tuple[Known, Review]]:
    """Each session's review. One that was deleted before it was ever reviewed has none."""
    catalog = corpus.catalog
    found = corpus.pairs(partial(_review, prices), on_progress, workers, "review", repr(prices), 20_000_000)
    with catalog.opened():
        for known, review in found:
            if catalog.archived is not None:
                catalog.archive.keep_review(known.place.name, review)
            yield known, review
        for known in corpus.known():
            if not known.place.target and (kept := catalog.archive.read(known.place.name, "review", Review)):
                yield known, kept


def map_traces(
    corpus: Corpus,
    prices: PriceBook,
    function: Callable[[Trace], T],
    on_progress: OnProgress = no_progress,
    *,
    kind: str = "",
    depends_on: str = "",
) -> Iterator[T]:
    """Apply `function` to each session's trace, archived ones too. `kind` is as in `Corpus.map`.

    Only the sessions that cgtui took part in are read whole.
    """
    sessions, launches = corpus.known(between(0, 0.5, on_progress)), LaunchedSessions(corpus.home)
    catalog, version = corpus.catalog, f"{depends_on} {prices!r}"
    with closing(launches), catalog.opened():
        for done, known in enumerate(sessions, 1):
            launch = launches.find(known.place.id)
            its_version = f"{known.version} {version} {launch!r}"
            kept = catalog.index.get(kind, known.cached_as, its_version) if kind else None
            if kept is None and (trace := _trace(corpus, known, prices, launched=bool(launch))):
                kept = [function(trace)]
                if kind:
                    catalog.index.put(kind, known.cached_as, its_version, kept)
            on_progress(0.5 + done / len(sessions) / 2)
            yield from kept or ()


def _trace(corpus: Corpus, known: Known, prices: PriceBook, *, launched: bool) -> Trace | None:
    files = known.place.files
    if launched or known.place.capture or not files or files.format is not FileFormat.TRANSCRIPT:
        for _, review in reviews(corpus.only([known.place]), prices):
            if review.trace:
                return review.trace
    facts = corpus.catalog.facts(known)
    return facts.trace(known.inherited) if facts else None


def is_steered(known: Known, launches: LaunchedSessions) -> bool:
    """Whether cgtui recorded or launched the session, so that it can have saved something."""
    return bool(known.place.capture or launches.find(known.place.id))


def miss_causes(misses: Iterable[MissFacts], prices: PriceBook) -> list[tuple[str, int, Money]]:
    """Each cause with the number of its misses and their cost, the most expensive first."""
    counts, costs = Counter[str](), Counter[str]()
    for miss in misses:
        counts[miss.cause] += 1
        costs[miss.cause] += miss.cost(prices)
    return [(cause, counts[cause], cost) for cause, cost in costs.most_common()]


def _review(prices: PriceBook, session: Session) -> Review:
    from cgtui.ledger.ledger import Ledger
    from cgtui.ledger.misses import Diagnosis
    from cgtui.model.session.tracing import trace_of

    ledger, net, misses = Ledger(prices, session.turns), Counter[int | None](), []
    diagnosis = Diagnosis(session, ledger)
    for entry in ledger.entries:
        record = entry.turn.record
        net[quarter_of(record.started)] += entry.total_net
        if record.usage and (miss := diagnosis.miss(entry)):
            cause = miss.finding.cause.value
            misses.append(
                MissFacts(record.started, cause, miss.tokens, record.model, record.usage, entry.cache.ttl)
            )
    is_plain = session.source == "transcript" and not session.direct
    return Review(misses, [pair for pair in net.items() if pair[1]], None if is_plain else trace_of(session))
