"""The archive loses nothing to a crash, a full disk, two writers or damage."""

import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from cgtui.agents.agent import Header
from cgtui.history.archive import MIGRATIONS, Archive, Entry
from cgtui.paths import claude_dir
from tests.cli.test_usage import run
from tests.history.scribe import chat
from tests.search.test_search import saved

USAGE = [sys.executable, "-m", "cgtui", "usage", "--json"]
# Is killed inside the transaction that follows its first batch.
CRASHING = """
import os, signal
from cgtui.history import archive
from cgtui.cli import main
def write(self, statement, rows, calls=[]):
    with self._database.writing() as db:
        db.executemany(statement, rows)
        if calls: os.kill(os.getpid(), signal.SIGKILL)
    calls.append(1)
archive._BATCH, archive.Archive._write = 5, write
main(["usage"])
"""


def add_sessions(numbers):
    for number in numbers:
        saved(chat(f"s{number}", *(f"m{number}-{turn}" for turn in range(10))))


def requests():
    return json.loads(run("--json").stdout)["requests"]


def expire_all():
    shutil.rmtree(claude_dir() / "projects/shop")


@pytest.fixture
def archive_file(home):
    """An archive of 30 sessions of ten requests, whose transcripts are gone."""
    add_sessions(range(30))
    requests()
    expire_all()
    return home.data_dir / "store/archive.db"


def test_a_crash_while_writing_loses_nothing(archive_file):
    add_sessions(range(30, 50))
    assert subprocess.run([sys.executable, "-c", CRASHING], check=False).returncode == -signal.SIGKILL
    assert requests() == 500
    expire_all()
    assert requests() == 500


@pytest.mark.parametrize("room", [0, 40_000])
def test_on_a_full_disk_the_total_is_right_and_the_next_run_catches_up(archive_file, room):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    add_sessions(range(30, 130))
    done = subprocess.run(USAGE, capture_output=True, text=True, check=True, preexec_fn=fill_disk)
    assert (json.loads(done.stdout)["requests"], "archive cannot be used" in done.stderr) == (1300, True)
    requests()
    expire_all()
    assert requests() == 1300


def test_several_writers_agree():
    add_sessions(range(120))
    for process in [subprocess.Popen(USAGE, stdout=subprocess.PIPE) for _ in range(3)]:
        assert json.loads(process.communicate()[0])["requests"] == 1200
    expire_all()
    assert requests() == 1200


def test_a_slow_writer_does_not_put_back_older_facts(home):
    entry = Entry(Header("s"), "claude", "", "", [])
    with Archive(home, print) as slow:
        slow.keep("s", entry, "older")
        with Archive(home, print) as quick:
            quick.keep("s", entry, "newer")
    with Archive(home, print) as archive:
        assert archive.read("s", "facts", str) == "newer"


def test_a_damaged_archive_is_set_aside_and_named_and_what_is_sound_is_carried_over(archive_file):
    sound, totals = archive_file.read_bytes(), []
    for at in range(0, len(sound), 2048):
        damaged = sound[:at] + b"\xee" * 300 + sound[at + 300 :]
        shutil.rmtree(archive_file.parents[1])
        archive_file.parent.mkdir(parents=True)
        archive_file.write_bytes(damaged)
        done = run("--json")
        totals.append(json.loads(done.stdout)["requests"])
        if totals[-1] < 300:
            (aside,) = archive_file.parent.glob("archive-damaged-*.db")
            assert (aside.read_bytes(), str(aside) in done.stderr) == (damaged, True)
    assert any(0 < total < 300 for total in totals)


def test_a_deletion_outlasts_damage_to_the_archive(home, archive_file):
    with Archive(home, print) as archive:
        archive.note_deleted("s1")
    with closing(sqlite3.connect(archive_file)) as db, db:
        db.execute("UPDATE sessions SET about = x'00' WHERE rowid = 5")
    assert requests() == 280  # less the damaged session, and the deleted one


def test_an_older_format_is_migrated_and_a_newer_one_is_left_alone(archive_file):
    with closing(sqlite3.connect(archive_file)) as db:
        rows = db.execute("SELECT name, about, facts, review FROM sessions").fetchall()
    archive_file.unlink()
    with closing(sqlite3.connect(archive_file)) as db, db:
        db.executescript(f"{MIGRATIONS[0]}; PRAGMA user_version = 1")
        db.executemany("INSERT INTO sessions VALUES (?, ?, ?, ?)", rows)
    assert requests() == 300
    with closing(sqlite3.connect(archive_file)) as db:
        db.execute("PRAGMA user_version = 99")
    newer = archive_file.read_bytes()
    add_sessions([30])
    assert "upgrade cgtui" in run().stderr
    assert archive_file.read_bytes() == newer
