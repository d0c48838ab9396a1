"""What an earlier cgtui stored still opens. Each `format_N` folder is kept as that release wrote it."""

import shutil
from pathlib import Path

import pytest

from cgtui.engine.engine import Engine
from cgtui.errors import UserError
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.splice import splice
from cgtui.store import forms, schema
from cgtui.store.captures import Captures
from cgtui.store.charges import Charges
from cgtui.store.database import Database

FORMATS = sorted(Path(__file__).parent.glob("format_*"))
STEPS = (
    "CREATE TABLE t (a); INSERT INTO t VALUES (1)",
    "ALTER TABLE t ADD b DEFAULT 2",
    "UPDATE t SET a = b + 1",
)


def test_the_current_format_has_a_fixture():
    assert len(FORMATS) == max(len(forms.MIGRATIONS), len(schema.MIGRATIONS))


@pytest.mark.parametrize("kept", FORMATS, ids=lambda path: path.name)
def test_a_kept_store_opens_whole_and_replays_the_bytes_that_it_sent(home, kept):
    shutil.copytree(kept / "store", home.data_dir / "store")
    body = RequestReader().read((kept / "request.json").read_bytes())
    edits = Engine(forms.StoredMemory(home)).replay_only(body.request)
    assert splice(body, edits) == (kept / "forwarded.json").read_bytes() != body.raw

    session = Captures(home).load("kept")
    assert [entry.label for entry in Ledger(PriceBook(), session.turns).entries] == [
        *("cold_start", "hit", "hit", "ttl_expiry", "hit")
    ]
    assert session.turns[-1].request.history.id == body.request.history.id
    assert (session.turns[-1].record.decision.dropped_thinking, len(session.events)) == (3, 1)
    assert Charges(home, "kept").totals().calls == 1


def rows(home, steps):
    with Database(home, "t.db", steps, patience=1).reading() as db:
        return db.execute("SELECT * FROM t").fetchall()


def test_migrations_run_stepwise_from_wherever_the_file_is(home):
    assert rows(home, STEPS[:1]) == [(1,)]
    assert rows(home, STEPS) == [(3, 2)]


def test_a_migration_that_fails_changes_nothing(home):
    rows(home, STEPS[:1])
    with pytest.raises(UserError, match="no such table"):
        rows(home, (*STEPS, "DROP TABLE missing"))
    assert rows(home, STEPS[:1]) == [(1,)]


def test_a_newer_format_is_refused(home):
    rows(home, STEPS)
    with pytest.raises(UserError, match="store format 3, and this cgtui reads 2; upgrade cgtui"):
        rows(home, STEPS[:2])
