import sqlite3
from contextlib import closing

from cgtui.model.services import Completion, ModelCall, Prompt
from cgtui.store.charges import Charges, ChargeTotals

CALL = ModelCall("extract_llm", "key", "model", Prompt("", "", "half \ud83d"), Completion(), 5)


def age(home, table):
    with closing(sqlite3.connect(home.data_dir / "store/charges.db")) as db, db:
        db.execute(f"UPDATE {table} SET day = date(day, '-2 days')")


def test_a_call_in_flight_holds_its_share_of_the_cap(home):
    proxy, inspector = Charges(home, "a"), Charges(home, "a", by_hand=True)
    reservation = proxy.reserve(70, cap=100)
    assert inspector.reserve(70, cap=100) is None
    proxy.settle(reservation, 20)
    assert inspector.reserve(70, cap=100)
    assert proxy.totals() == ChargeTotals(today=90, calls=1)


def test_each_budget_has_its_own_cap(home):
    assert Charges(home, "a", budget="pings").reserve(100, cap=100)
    assert Charges(home, "a").totals() == ChargeTotals()


def test_a_new_day_has_a_new_cap(home):
    charges = Charges(home, "a")
    charges.reserve(100, cap=100)
    age(home, "charges")
    assert charges.totals() == ChargeTotals(today=0, calls=1)
    assert charges.reserve(100, cap=100)


def test_asked_calls_are_kept_until_they_are_old_or_forgotten(home):
    charges = Charges(home, "a")
    charges.keep(CALL, days=1)
    age(home, "asked")
    charges.keep(CALL, days=1)
    assert (charges.asked(), Charges(home, "b").asked()) == ([CALL], [])
    charges.forget()
    assert charges.asked() == []
