import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from cgtui.history import index as module
from cgtui.history.corpus import Corpus
from cgtui.history.index import Index
from cgtui.history.load import Mapped
from cgtui.store.captures import Captures
from tests.history.recording import record, reduced_turn
from tests.history.scribe import chat, ids
from tests.history.test_load import forked


@pytest.fixture(params=["just written", "old"])
def file(request, tmp_path, home, monkeypatch):
    """A file whose value is in the index."""
    if request.param == "old":
        monkeypatch.setattr(module, "CLOCK_TICK", -1)
    path = tmp_path / "a.jsonl"
    path.write_text("one\n")
    Index(home, "lines", int).entry([path]).keep(1)
    time.sleep(0.02)  # a tick of the file system's clock
    return path


def known(home, file, depends_on=""):
    entry = Index(home, "lines", int, depends_on).entry([file])
    return entry.value, entry.earlier


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("one\n", (1, None)),
        ("one\ntw", (None, 1)),
        ("two\n", (None, None)),
        ("two\nthree\n", (None, None)),
        ("on", (None, None)),
    ],
)
def test_a_file_that_grew_is_told_from_one_that_was_rewritten(home, file, content, expected):
    before = file.stat()
    file.write_text(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert known(home, file) == expected


def test_other_settings_or_other_code_start_afresh(home, file, monkeypatch):
    assert known(home, file) == (1, None)
    assert known(home, file, "other prices") == (None, None)
    monkeypatch.setattr(module, "_code", lambda: b"upgraded")
    assert known(home, file) == (None, None)


def test_no_damage_to_an_entry_changes_its_value(home, file):
    place = home.index_file(str(file), "lines")
    sound = place.read_bytes()
    for at in range(len(sound)):
        for damaged in sound[:at], sound[:at] + bytes([sound[at] ^ 2]) + sound[at + 1 :]:
            place.write_bytes(damaged)
            assert known(home, file) == (None, None)


def test_a_file_that_changed_while_it_was_read_is_not_kept(home, file):
    entry = Index(home, "words", int).entry([file])
    file.write_text("one\ntwo\n")
    entry.keep(2)
    assert not home.index_file(str(file), "words").exists()


def test_an_index_that_cannot_be_written_is_done_without(home, tmp_path):
    home.create()
    (home.data_dir / "index").write_text("in the way")
    file = chat("s", "m1").save(tmp_path / "s.jsonl")
    assert Index(home, "lines", int).entry([file]).keep(1) == 1
    assert known(home, file) == (None, None)


def test_a_reader_never_sees_half_of_what_another_writes(home, file):
    def write_and_read(_):
        Index(home, "lines", int).entry([file]).keep(1)
        return known(home, file)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, range(40))) == {(1, None)}


def test_old_entries_are_pruned(home, file):
    place = home.index_file(str(file), "lines")
    os.utime(place, (0, 0))
    module._prune_once.cache_clear()
    Index(home, "words", int).entry([file]).keep(1)
    assert not place.exists()


def test_a_fork_gets_its_copies_back_when_the_original_goes(home, tmp_path):
    forked(tmp_path)
    read = []

    def mapped():
        read.clear()
        index, corpus = Index(home, "ids", Mapped[list[str]]), Corpus.at(home, [tmp_path])
        values = list(corpus.map(lambda session: read.append(session.id) or ids(session), index=index))
        assert values == list(corpus.map(ids))
        return read

    assert mapped() == ["z", "a", "b"]
    assert mapped() == []
    (tmp_path / "z.jsonl").unlink()
    assert mapped() == ["a"]


async def test_a_capture_is_read_again_when_it_grows_and_forgotten_when_it_is_deleted(home):
    index = Index(home, "turns", Mapped[int])
    for turns in 1, 2:
        record(home, "s1", await reduced_turn("done", at=turns))
        assert list(Corpus.recorded(home).map(lambda session: len(session.turns), index=index)) == [turns]
    assert home.index_file("s1", "turns").exists()
    with closing(Captures(home)) as captures:
        captures.delete("s1")
    assert not list((home.data_dir / "index").iterdir())
