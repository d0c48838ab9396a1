"""What outlives a transcript, and what `cgtui delete` and `cgtui resume` do with it."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from cgtui.history import loading
from cgtui.history.follow import load
from cgtui.history.kept import discard_unpacked
from cgtui.history.locate import locate
from cgtui.model.session.record import Form, PluginResult, Trail
from cgtui.paths import claude_dir
from cgtui.store.forms import StoredMemory
from tests.cli.test_usage import rows
from tests.history.recording import record
from tests.history.scribe import START, ids
from tests.rollouts import Rollout
from tests.search.test_search import hits, resumed, run, saved, worked
from tests.store.test_deleting import found

PRIVATE = {"command": "zcommandz", "output": "zoutputz", "reply": "zreplyz"}


def private(session="s1", **options):
    scribe = worked(session, "Title words.", **PRIVATE, **options)
    scribe.user("zpromptz")
    scribe.reply(f"{session}-m3")
    return scribe


def traces(home):
    """The index stores a word as what it adds to the one before, so only their ends are looked for."""
    return {file for word in ("commandz", "outputz", "replyz", "promptz") for file in found(home, word)}


def keep_text(home, value):
    home.create()
    home.config_file.write_text(f"history: {{keep_text: {value}}}" if value else "")


def trimmed(home, session, original):
    memory = StoredMemory(home)
    memory.keep_original(original, f"whole {original}")
    form = Form(key=f"{session}-c:1", text=f"short {original}", original=original, session=session)
    trail = Trail(form=form, tool="Bash", subject="make", tokens=9, tokens_after=2)
    memory.keep_plugin_result(f"{session}-c", PluginResult(trail=trail))
    memory.close()


@pytest.fixture
def clients(tmp_path, monkeypatch):
    """Stand-ins on PATH that print where and how they were started."""
    for name in ("claude", "codex"):
        (program := tmp_path / name).write_text(f'#!/bin/sh\necho "{name} in $(pwd -P): $*"\n')
        program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    (folder := tmp_path / "my shop").mkdir()
    return folder.resolve()


def resume(*arguments):
    command = [sys.executable, "-m", "cgtui", "resume", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def test_deleting_every_transcript_changes_no_total_and_leaves_only_titles(home):
    saved(first := private())
    saved(resumed(first, "s2"))
    before = [rows("--by", key) for key in ("month", "session", "project")]
    assert hits("zoutputz") == ["s1 result"]
    assert traces(home)
    shutil.rmtree(claude_dir() / "projects")
    assert [rows("--by", key) for key in ("month", "session", "project")] == before
    assert traces(home) == set()
    assert (hits("zoutputz"), hits("title")) == ([], ["s2 prompt"])
    assert "has been deleted" in run("export", "s1", "-o", home.data_dir / "out.md").stderr
    assert "cannot be resumed" in run("resume", "s1").stderr


def test_a_kept_transcript_is_searched_opened_and_resumed(home, clients):
    keep_text(home, "true")
    path = saved(first := private(cwd=str(clients)))
    agent = worked("s1", output="a quince", isSidechain=True, agentId="a")
    subagent = agent.save(path.with_suffix("") / "subagents/agent-a.jsonl")
    saved(resumed(first, "s2"))
    rows()
    first.user("A late medlar.")
    saved(first)
    before = rows("--by", "session")
    shutil.rmtree(path.parent)
    assert [hits(word) for word in ("zoutputz", "quince", "medlar")] == [["s1 result"]] * 2 + [["s1 prompt"]]
    assert ids(load(home, locate("s2", home))) == ["s2-m1"]
    discard_unpacked()
    assert "--resume s1" in resume("s1", "--direct").stdout
    assert not list(home.data_dir.glob("kept/*/open-*"))
    assert (path.read_bytes(), subagent.read_bytes()) == (first.bytes(), agent.bytes())
    assert (rows("--by", "session"), hits("quince")) == (before, ["s1 result"])


def test_a_transcript_that_is_begun_again_loses_neither_figures_nor_text(home):
    keep_text(home, "true")
    path = saved(scribe := private())
    start = scribe.bytes()
    ((_, spent),) = rows("--by", "session")
    path.write_text('{"type": "custom-title", "customTitle": "Hello", "sessionId": "s1"}\n')
    assert rows("--by", "session") == [("s1", spent)]
    for number in range(2):
        scribe.at += 60
        scribe.user(f"Again {number}.")
        scribe.reply(f"again{number}")
        path.write_bytes(scribe.bytes().removeprefix(start))
        assert [key for key, _ in sorted(rows("--by", "prompt"))] == [
            f"s1#{n + 1}" for n in range(3 + number)
        ]
    path.unlink()
    assert locate("s1", home).read_bytes() == scribe.bytes()


def test_a_moved_transcript_has_one_copy_and_an_older_backup_lowers_nothing(home):
    keep_text(home, "true")
    path, before = saved(private()), rows()
    moved = path.parent.rename(path.parent.with_name("moved"))
    assert (rows(), len(list(home.data_dir.glob("kept/*")))) == (before, 1)
    backup = moved.rename(moved.with_name("backup")) / path.name
    backup.write_text("".join(backup.read_text().splitlines(keepends=True)[:2]))
    assert (rows(), len(list(home.data_dir.glob("kept/*")))) == (before, 2)


def test_a_resume_puts_back_saved_output_and_a_codex_forks_parent(home, clients):
    keep_text(home, "true")
    path = saved(private(cwd=str(clients)))
    (output := path.with_suffix("") / "tool-results/big.txt").parent.mkdir(parents=True)
    output.write_text("all of it")
    parent = Rollout(cwd=str(clients)).prompt("Port it.").answer("Ported.", 900)
    fork = parent.fork().prompt("Again.").answer("Done.", 900)
    rollouts = [parent.save(), fork.save()]
    rows()
    for file in path, output, *rollouts:
        file.unlink()
    resume("s1", "--direct"), resume(fork.id)
    assert (output.read_text(), [each.exists() for each in rollouts]) == ("all of it", [True, True])


def test_a_resumed_session_is_exported_at_its_own_price_and_is_named_when_its_parent_is_deleted(tmp_path):
    saved(first := private())
    saved(resumed(first, "s2"))
    run("export", "s2", "-o", tmp_path / "s2.cgtui")
    assert rows(tmp_path / "s2.cgtui", "--by", "session") == [("s2", dict(rows("--by", "session"))["s2"])]
    assert "copied into s2" in run("delete", "s1").stdout


def test_only_a_plain_false_deletes_the_last_copy(home):
    keep_text(home, "true")
    path = saved(private())
    rows()
    path.unlink()
    for value, warning in ("", "is not set"), ("[oops", "not valid YAML"):
        keep_text(home, value)
        assert warning in run("search", "zoutputz").stderr
        assert hits("zoutputz") == ["s1 result"]
    keep_text(home, "false")
    assert rows()
    assert traces(home) == set()


def test_delete_reaches_every_store(home, tmp_path):
    keep_text(home, "true")
    path = saved(scribe := private("doomed"))
    saved(worked("other", output="a quince"))
    record(home, "doomed", scribe.read(tmp_path).turns[-1])
    trimmed(home, "doomed", "zoutputz")
    run("report"), run("advise"), hits("zoutputz")
    path.unlink()
    assert run("delete", "doo").stdout == "Deleted doomed: 3 turns.\n"
    assert traces(home) | found(home, "Title words") | found(home, "doomed") == set()
    assert ([key for key, _ in rows("--by", "session")], hits("quince")) == (["other"], ["other result"])


def test_a_capture_that_outlives_its_transcript_is_read_once(home, tmp_path, monkeypatch):
    path = saved(scribe := private())
    record(home, "s1", scribe.read(tmp_path).turns[-1])
    before = rows()
    path.unlink()
    assert rows() == before
    monkeypatch.setattr(loading, "read_facts", None)
    assert rows() == before


def test_a_deleted_session_does_not_come_back_from_the_client_s_transcript(home):
    keep_text(home, "true")
    path = saved(private())
    hits("zoutputz")
    assert f"{path} stays" in run("delete", "s1").stdout
    assert (len(rows()), hits("zoutputz"), list(home.data_dir.glob("kept/*"))) == (1, [], [])
    path.unlink()
    assert (rows(), traces(home) | found(home, "Title words")) == ([], set())


def test_originals_go_once_nothing_that_can_be_resumed_needs_them(home):
    parent, fork = saved(first := worked("parent")), saved(resumed(first, "fork"))
    lone, _ = saved(worked("lone")), saved(worked("alive"))
    for session, original in (
        ("parent", "forked"),
        ("lone", "lonely"),
        ("alive", "needed"),
        ("sdk", "unknown"),
    ):
        trimmed(home, session, original)

    def left():
        rows()
        names = ("forked", "lonely", "needed", "unknown")
        return [name for name in names if found(home, f"whole {name}") | found(home, f"short {name}")]

    assert len(left()) == 4
    away = (claude_dir() / "projects").rename(claude_dir() / "unmounted")
    assert len(left()) == 4
    away.rename(claude_dir() / "projects")
    parent.unlink(), lone.unlink()
    assert left() == ["forked", "needed", "unknown"]
    fork.unlink()
    assert left() == ["needed", "unknown"]


def test_resume_says_the_cost_and_starts_each_agent_in_its_folder(clients):
    saved(worked("abc-1", cwd=str(clients)))
    done = resume("ab", "--direct", "--fork", "--model", "opus")
    assert done.stdout.startswith(f"claude in {clients}: ")
    assert done.stdout.endswith("--resume abc-1 --fork-session --model opus\n")
    assert "is cold, so the first turn sends 1.0k tokens again, for about $0.005" in done.stderr
    Rollout(cwd=str(clients)).prompt("Port it.").answer("Ported.", 900).save()
    (id,) = hits("port", "it", fields="session")
    assert resume(id[:9], "-m", "x").stdout == f"codex in {clients}: resume {id} -m x\n"


def test_a_store_that_cannot_be_read_is_named_when_an_id_is_not_found(home, tmp_path):
    record(home, "s1", private().read(tmp_path).turns[-1])
    with closing(sqlite3.connect(home.captures_file)) as db:
        db.execute("PRAGMA user_version = 99")
    for command in ("export", "s1", "-o", tmp_path / "out.md"), ("resume", "s1"):
        assert "store format 99" in run(*command).stderr


def test_resume_names_what_is_in_its_way(clients):
    saved(worked("abc-1", cwd="/no/such/folder"))
    saved(worked("abc-2", cwd=str(clients), at=max(START, time.time() - 60)))
    (claude_dir() / "sessions").mkdir()
    (claude_dir() / "sessions/1.json").write_text(json.dumps({"pid": os.getpid(), "sessionId": "abc-2"}))
    for start, cause in {
        "abc": "could be any of abc-1, abc-2",
        "abc-1": "/no/such/folder, does not exist",
        "abc-2": "already running",
        "x": "no session has the id",
    }.items():
        done = run("resume", start)
        assert (done.exit_code, cause in done.stderr) == (2, True)
