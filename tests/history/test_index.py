import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from cgtui.history import index as module
from cgtui.history.corpus import Corpus
from cgtui.history.index import Index, stamp_of
from cgtui.history.reviews import map_traces, reviews
from cgtui.model.client import LaunchInfo
from cgtui.model.money.overrides import PriceOverride
from cgtui.model.money.prices import PriceBook
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSession, LaunchedSessions
from tests.history.recording import record, reduced_turn
from tests.history.scribe import chat, ids
from tests.history.test_load import forked
from tests.support import noisy_log

TICK = 0.03  # of the file system's clock


def put(home, value, name="a", version="1"):
    with Index(home) as index:
        index.put("lines", name, version, value)


def get(home, name="a", version="1"):
    with Index(home) as index:
        return index.get("lines", name, version)


@pytest.mark.parametrize("content", ["one\n", "one\ntw", "two\n", "on"])
@pytest.mark.parametrize("wait", [0, TICK])
def test_any_write_changes_a_stamp_even_if_the_time_is_set_back(tmp_path, content, wait):
    (file := tmp_path / "a.jsonl").write_text("one\n")
    time.sleep(wait)
    before, stamp = file.stat(), stamp_of([file])
    file.write_text(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(TICK)
    assert stamp != stamp_of([file]) == stamp_of([file])


def test_another_version_or_other_code_starts_afresh(home, monkeypatch):
    put(home, 1)
    assert (get(home), get(home, version="2")) == (1, None)
    monkeypatch.setattr(module, "_code", lambda: 7)
    assert get(home) is None


def test_no_damage_to_the_index_changes_a_value(home):
    put(home, "the value")
    file = home.data_dir / "index/index.db"
    sound = file.read_bytes()
    value = sound.index(b"the value")
    for at in [*range(0, 120, 5), *range(value - 40, value + 10, 2), *range(4096, len(sound), 4096)]:
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(sound[:at] + bytes([sound[at] ^ 2]) + sound[at + 1 :])
        assert get(home) in (None, "the value")
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(b"no database" * 99)
    put(home, 1)
    put(home, 2)
    assert get(home) == 2


def test_an_index_that_cannot_be_written_is_done_without(home):
    home.create()
    (home.data_dir / "index").write_text("in the way")
    put(home, 1)
    assert get(home) is None


def test_several_writers_lose_nothing(home):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: put(home, number, str(number)), range(20)))
    assert [get(home, str(number)) for number in range(20)] == list(range(20))


def test_a_fork_gets_its_copies_back_when_the_original_goes(home, tmp_path):
    forked(tmp_path)
    time.sleep(TICK)
    read = []

    def mapped():
        read.clear()
        corpus = Corpus.at(home, [tmp_path])
        values = list(corpus.map(lambda session: read.append(session.id) or ids(session), kind="ids"))
        assert values == list(corpus.map(ids))
        return read

    assert mapped() == ["z", "a", "b"]
    assert mapped() == []
    (tmp_path / "z.jsonl").unlink()
    assert mapped() == ["a"]


async def test_a_capture_is_read_again_when_it_grows(home):
    for turns in 1, 2:
        record(home, "s1", await reduced_turn("done", at=turns))
        assert list(Corpus.recorded(home).map(lambda session: len(session.turns), kind="turns")) == [turns]


async def test_what_was_worked_out_from_a_capture_goes_with_it(home):
    record(home, "s1", await reduced_turn("done", at=1))
    assert list(Corpus.recorded(home).map(lambda session: "the user's words", kind="words"))
    with closing(Captures(home)) as captures:
        captures.delete("s1")
    assert not Corpus.recorded(home)
    assert all(b"the user's words" not in file.read_bytes() for file in (home.data_dir / "index").iterdir())


def test_results_are_worked_out_again_once_cgtui_is_known_to_have_launched_the_session(home, tmp_path):
    def readings():
        corpus, read = Corpus.at(home, [tmp_path]), []
        list(corpus.map(read.append, kind="whole"))
        list(map_traces(corpus, PriceBook(), read.append, kind="traced"))
        return len(read)

    path = chat("s1", "m1").save(tmp_path / "s1.jsonl")
    time.sleep(TICK)
    assert (readings(), readings()) == (2, 0)
    with closing(LaunchedSessions(home)) as log:
        log.save(LaunchedSession("s1", str(path), LaunchInfo(direct=True)))
    assert (readings(), readings()) == (2, 0)


async def test_savings_follow_the_prices(home):
    def saved(**overrides):
        ((_, review),) = reviews(Corpus.recorded(home), PriceBook(overrides))
        return sum(net for _, net in review.net)

    record(home, "s1", turn := await reduced_turn(noisy_log(), at=1))
    dear = PriceOverride(input=500, output=500, cache_write_5m=500, cache_write_1h=500, cache_read=500)
    assert saved(**{turn.record.model: dear}) > saved() > 0
