"""What is deleted is gone from every file of the data folder, also while the proxy has them open."""

import re
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
import zstandard
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.errors import UserError
from cgtui.model.session.session import Event
from cgtui.store.captures import Captures
from cgtui.store.recorder import Recorder
from tests.proxying import Agent, proxying, recorded
from tests.standin import standing_in
from tests.store.test_captures import DAY, record
from tests.support import exchange, noisy_log, prose, results_of, user


def found(home, word):
    """The files that hold the word, plain or in a compressed value, whether or not a row still has it."""
    files = {path: path.read_bytes() for path in home.data_dir.rglob("*") if path.is_file()}
    return {path.parent.name + "/" + path.name for path, data in files.items() if holds(data, word.encode())}


def holds(data, word):
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        with suppress(zstandard.ZstdError):
            if word in zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :]):
                return True
    return word in data


def delete(*arguments):
    result = CliRunner().invoke(main, ["delete", *arguments])
    assert result.exit_code == 0, result.output
    return result.output


def talking(proxy, session, prompt, *outputs):
    agent = Agent(proxy.url, session=session)
    agent.messages = [user(prompt)]
    for output in outputs:
        agent.send(*exchange(output)).raise_for_status()
    recorded(proxy, session)
    return agent


def test_deleting_leaves_only_what_a_resume_needs_and_purging_leaves_nothing(home):
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        agent = talking(proxy, "doomed", "private-prompt", noisy_log("private-output"), noisy_log("common"))
        other = talking(proxy, "other", "Go on.", noisy_log("common"))
        sent = results_of(provider.log[-1].raw)
        assert "store/captures.db-wal" in found(home, "private-prompt")

        assert "`cgtui delete doomed --purge` removes them too" in delete("doom")
        assert found(home, "private-prompt") == set()
        assert {name[:9] for name in found(home, "private-output")} == {"store/for", "originals"}

        assert "2 tool results" in delete("doom", "--purge")
        assert found(home, "private-output") == set()
        other.send()
        assert results_of(provider.log[-1].raw) == sent
        assert [path.read_text() for path in home.originals.iterdir()] == [noisy_log("common")]
        agent.send(*exchange("ok"))
        assert results_of(provider.log[-1].raw)[0] == noisy_log("private-output")


def test_what_a_recorded_fork_uses_stays_and_is_named_until_that_is_purged_too(home):
    sweeping = {"pipeline": ["extract", "mask"], "components": {"mask": {"keep_last": 1}}}
    sweeping["sweep"] = {"cold": True, "min_tokens": 100}
    with standing_in() as provider, proxying(home, provider.url, **sweeping) as proxy:
        parent = Agent(proxy.url, provider, "parent", model="claude-opus-5")
        parent.step(noisy_log("before-the-fork"))
        parent.step("ok")
        fork = parent.fork("fork")
        fork.step("ok")
        for number in range(3):
            parent.step(prose(number), "after-the-fork")
        provider.now += 7200
        parent.step("ok")
        assert recorded(proxy, "parent").turns[-1].record.decision.sweeps

        assert "Session fork holds 2 of its tool results too" in delete("parent", "--purge")
        assert found(home, "after-the-fork") | found(home, "is what step") == set()
        fork.step("ok")
        assert "full output in" in results_of(provider.log[-1].raw)[0]
        recorded(proxy, "fork")
        delete("fork", "--purge")
        assert found(home, "before-the-fork") == set()


def test_pruning_leaves_no_trace_and_a_reader_of_another_session_misses_nothing(home):
    recorder, reader = Recorder(home), Captures(home)
    recorder.mark(Event(at=0, kind="flip", text="long ago"))
    record(home, "old", turns=9, prompt="private-prompt")
    record(home, "new", turns=2, at=40 * DAY)
    recorder.mark(Event(at=40 * DAY, kind="flip", text="before"))
    session = reader.load("new")
    assert found(home, "private-prompt")
    recorder.prune(40 * DAY, days=30, max_bytes=1e9)
    assert found(home, "private-prompt") == set()
    record(home, "new", turns=1, at=40 * DAY)
    recorder.mark(Event(at=40 * DAY, kind="flip", text="after"))
    reader.refresh(session)
    assert (len(session.turns), [each.text for each in session.events]) == (3, ["before", "after"])


def test_a_reader_follows_a_session_that_is_recorded_afresh_after_its_store_was_deleted(home):
    record(home, "s", turns=2)
    reader = Captures(home)
    session = reader.load("s")
    shutil.rmtree(home.data_dir)
    record(home, "s", turns=3)
    reader.refresh(session)
    assert [turn.request.history.depth for turn in session.turns] == [3, 5, 3, 5, 7]


def test_a_reader_that_keeps_the_old_pages_alive_is_reported(home):
    record(home, "s")
    captures = Captures(home)
    with captures._database.reading() as db:
        db.execute("PRAGMA busy_timeout = 0")
    with closing(sqlite3.connect(home.data_dir / "store" / "captures.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM sessions").fetchall()
        with pytest.raises(UserError, match=r"may have left traces in .*: another program is reading it"):
            captures.delete("s")
