"""Opening a store that others are opening too, or that has gone."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from cgtui.errors import UserError
from cgtui.model.session.record import Form
from cgtui.paths import Home
from cgtui.store.database import Database
from cgtui.store.forms import StoredMemory


def test_several_may_open_a_new_store_at_once(tmp_path):
    together = threading.Barrier(3, timeout=30)

    def open_each(_):
        for number in range(25):
            together.wait()
            # With no patience at all, so that every collision would show.
            memory = StoredMemory(Home.at(tmp_path / str(number)), patience=0)
            with closing(memory.database):
                try:
                    with memory.database.reading():
                        together.wait()
                except BaseException:
                    together.abort()
                    raise

    with ThreadPoolExecutor(3) as openers:
        assert len(list(openers.map(open_each, range(3)))) == 3


def test_a_store_whose_file_was_deleted_goes_on_in_a_new_one(home):
    memory = StoredMemory(home)
    memory.claim([Form(key="lost")])
    before = memory.generation()
    memory.database.path.unlink()
    memory.claim([Form(key="kept")])
    assert memory.generation() != before
    assert list(StoredMemory(home).forms(["lost", "kept"])) == ["kept"]


def test_threads_that_find_the_file_locked_share_one_wait(home):
    database = Database(home, "any.db", ["CREATE TABLE t (x)"], patience=0.3)
    all_ready = threading.Barrier(12)
    database.check()

    def waited_itself(_):
        all_ready.wait()
        with pytest.raises(UserError, match="locked") as refusal, database.writing():
            pass
        return hasattr(refusal.value.__context__, "sqlite_errorcode")

    with closing(sqlite3.connect(database.path)) as other, ThreadPoolExecutor(12) as pool:
        other.execute("BEGIN IMMEDIATE")
        assert 1 <= sum(pool.map(waited_itself, range(12))) <= 6
    database.check()
