"""One launched session's bill in a few words, from its capture or, for a direct launch, its transcript."""

from pathlib import Path

from cgtui.cli.client.status_line import LaunchFigures
from cgtui.engine.config.settings import Config
from cgtui.history.direct import with_levers
from cgtui.history.load import SessionReader
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.next_turn import next_turn_cost
from cgtui.model.session.session import Session
from cgtui.model.text import counted, dollars, share
from cgtui.paths import Home
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSessions


class SessionBill:
    """A ledger that is kept up with a session as it grows."""

    def __init__(self, home: Home, config: Config, session: str, *, direct: bool) -> None:
        self.figures = LaunchFigures()
        self._id, self._direct, self._launches = session, direct, LaunchedSessions(home)
        self._ledger, self._captures = Ledger(config.price_book()), Captures(home)
        self._capture: Session | None = None
        self._reader: SessionReader | None = None
        self._read = (0, 0)  # the transcript's turns and events, when it was last priced

    def catch_up(self) -> None:
        """Raises `UserError` if the session cannot be read."""
        if session := self._from_transcript() if self._direct else self._from_capture():
            outlook = next_turn_cost(session, self._ledger.prices)
            self.figures = LaunchFigures(
                self._spend,
                self._saved,
                expires_at=(outlook and outlook.expires_at) or 0,
                cold_turn=dollars(outlook.cold_turn) if outlook else "",
            )

    def in_words(self) -> str:
        totals = self._ledger.totals
        if not self._spend:
            return ""
        facts = [f"{self._spend} for {counted(totals.labels.total(), 'turn')}", self._saved]
        if misses := sum(count for label, count in totals.labels.items() if label.is_miss):
            cost = f" cost {dollars(extra)}" if (extra := totals.miss_cost.total()) else ""
            facts.append(counted(misses, "cache miss", "cache misses") + cost)
        return f"{', '.join(filter(None, facts))}. For more: cgtui open {self._id[:8]}"

    def close(self) -> None:
        self._captures.close()

    @property
    def _spend(self) -> str:
        totals = self._ledger.totals
        priced = dollars(totals.spend) + " API-equivalent" * bool(totals.equivalent_spend)
        return " + ".join([priced] * bool(totals.spend) + ["unpriced"] * bool(totals.unpriced))

    @property
    def _saved(self) -> str:
        totals = self._ledger.totals
        about = "about " * bool(totals.levers_net)  # by the shadow bill
        if (net := totals.total_net) < 0:
            return f"lost {about}{dollars(-net)}"
        return f"saved {about}{dollars(net)} ({share(totals.total_share, 1)})" if net else ""

    def _from_capture(self) -> Session | None:
        """The session, if it has grown."""
        session = self._capture = self._capture or self._captures.load(self._id)
        self._captures.refresh(session)
        new = session.turns[len(self._ledger.entries) :]
        for turn in new:
            self._ledger.add(turn)
        return session if new else None

    def _from_transcript(self) -> Session | None:
        """The same. A transcript's earlier turns can change, so it is priced from the start."""
        if (launched := self._launches.find(self._id)) is None:
            return None
        reader = self._reader = self._reader or SessionReader(Path(launched.transcript))
        kept, session = reader.refresh(), reader.session
        if (kept, len(session.events)) == self._read and kept == len(session.turns):
            return None
        self._read, prices = (len(session.turns), len(session.events)), self._ledger.prices
        session = with_levers(session, self._launches)
        self._ledger = Ledger(prices, session.turns)
        return session
