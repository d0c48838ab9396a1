"""Opening a store that others are opening too, or that has gone."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from cgtui.paths import Home
from cgtui.session.record import Form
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
