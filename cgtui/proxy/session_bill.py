"""One session's running bill in a few words, for the status line, `/bill` and the end of a launch."""

from contextlib import suppress
from pathlib import Path

from cgtui.errors import UserError
from cgtui.history.follow import Follower
from cgtui.ledger.ledger import Ledger, Totals
from cgtui.ledger.next_turn import NextTurnCost, next_turn_cost
from cgtui.model.money.prices import PriceBook
from cgtui.model.text import counted, dollars, share
from cgtui.paths import Home, short_id


class SessionBill:
    """A ledger that keeps up with a session as it grows."""

    def __init__(self, home: Home, prices: PriceBook, session: str, transcript: str) -> None:
        self.outlook: NextTurnCost | None = None
        self._id, self._ledger = session, Ledger(prices)
        self._follower = Follower(home, session, transcript=Path(transcript))

    @property
    def spend(self) -> str:
        return _spend(self._ledger.totals)

    @property
    def saved(self) -> str:
        return _saved(self._ledger.totals)

    def catch_up(self) -> None:
        with suppress(UserError):  # nothing has been written yet
            if self._follower.refresh():
                self._ledger = self._follower.ledger(self._ledger.prices)
                self.outlook = next_turn_cost(self._follower.session, self._ledger.prices)

    def in_words(self) -> str:
        return bill_in_words(self._ledger.totals, self._id)

    def close(self) -> None:
        self._follower.close()


def bill_in_words(totals: Totals, session: str) -> str:
    """Spend, saving and misses in one line; empty if nothing was billed."""
    if not (spend := _spend(totals)):
        return ""
    facts = [f"{spend} for {counted(totals.labels.total(), 'turn')}", _saved(totals)]
    if misses := sum(count for label, count in totals.labels.items() if label.is_miss):
        cost = f" cost {dollars(extra)}" if (extra := totals.miss_cost.total()) else ""
        facts.append(counted(misses, "cache miss", "cache misses") + cost)
    return f"{', '.join(filter(None, facts))}. For more: cgtui open {short_id(session)}"


def _spend(totals: Totals) -> str:
    priced = f"{dollars(totals.spend)} API-equivalent" if totals.equivalent_spend else dollars(totals.spend)
    return " + ".join(filter(None, (priced if totals.spend else "", "unpriced" if totals.unpriced else "")))


def _saved(totals: Totals) -> str:
    about = "about " if totals.levers_net else ""  # a lever's credit is an estimate
    if (net := totals.total_net) < 0:
        return f"lost {about}{dollars(-net)}"
    return f"saved {about}{dollars(net)} ({share(totals.total_share, 1)})" if net else ""
