import json

import pytest

from benchmarks.inputs import read_sessions
from cgtui.errors import UserError
from cgtui.history.corpus import Corpus
from cgtui.history.reader import SessionReader, read_session
from cgtui.paths import Home
from tests.history.scribe import START, USAGE, chat, ids
from tests.support import assistant, body, user


def find_sessions(paths, warn=None):
    return [place.files for place in Corpus.at(Home.locate(), paths, warn).sessions]


def forked(folder):
    """Three sessions, of which `a` is a fork of `z`, and holds a copy of its rows."""
    original = chat("z", "m1", "m2")
    original.row("system", subtype="compact_boundary", parentUuid=None)
    original.reply("m3")
    original.save(folder / "z.jsonl")
    fork = chat("a", "m4", at=original.at)
    fork.rows[:0] = original.rows[2:]
    fork.save(folder / "a.jsonl")
    chat("b", "m5", at=START + 99).save(folder / "deeper/b.jsonl")


def test_a_copied_reply_counts_once_in_the_session_that_it_came_from(tmp_path):
    forked(tmp_path)
    sessions = list(read_sessions([tmp_path, tmp_path / "a.jsonl"]))
    assert [(session.id, ids(session), [each.kind for each in session.events]) for session in sessions] == [
        ("z", ["m1", "m2", "m3"], ["compaction"]),
        ("a", ["m4"], ["resume"]),
        ("b", ["m5"], []),
    ]


def test_workers_leave_out_copies_too(tmp_path, home):
    forked(tmp_path)
    corpus = Corpus.at(home, [tmp_path])
    assert list(corpus.map(ids, workers=2)) == [["m1", "m2", "m3"], ["m4"], ["m5"]]


def test_subagent_files_belong_to_their_session_or_else_stand_alone(tmp_path):
    main = chat("s1", "m1").save(tmp_path / "s1.jsonl")
    own = chat("s1", "a1", isSidechain=True, agentId="a").save(tmp_path / "s1/subagents/agent-a.jsonl")
    orphan = chat("gone", "b1", at=START + 9, isSidechain=True, agentId="b").save(tmp_path / "agent-b.jsonl")
    found = find_sessions([tmp_path])
    assert [files.members for files in found] == [[main, own], [orphan]]
    assert found[0].size == main.stat().st_size + own.stat().st_size


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2\n", b'{"level": "info"}\n', b'{"type": "user"}', b"\x89PNG"]
)
def test_a_file_of_another_kind_is_told_what_was_expected(tmp_path, content):
    (tmp_path / "x.jsonl").write_bytes(content)
    with pytest.raises(UserError, match=r"x\.jsonl .*expected a Claude Code or Codex transcript"):
        SessionReader(tmp_path / "x.jsonl")
    with pytest.raises(UserError, match="holds no session"):
        find_sessions([tmp_path])


def test_a_stray_file_in_a_folder_is_only_a_warning(tmp_path):
    chat("s1", "m1").save(tmp_path / "s1.jsonl")
    (tmp_path / "log.jsonl").write_text('{"level": "info"}')
    (tmp_path / "README.md").write_text("Notes")
    warnings = []
    assert len(find_sessions([tmp_path], warnings.append)) == 1
    assert ["log.jsonl" in warning for warning in warnings] == [True]


def test_following_finds_new_subagents_and_starts_over_if_the_file_shrinks(tmp_path):
    reader = SessionReader(chat("s1", "m1", "m2").save(tmp_path / "s1.jsonl"))
    reader.refresh()
    agent = chat("s1", "a1", isSidechain=True, agentId="a").save(tmp_path / "s1/subagents/agent-a.jsonl")
    assert (reader.refresh(), ids(reader.session)) == (2, ["m1", "m2", "a1"])
    agent.unlink()
    chat("s1", "m9").save(tmp_path / "s1.jsonl")
    assert (reader.refresh(), ids(reader.session)) == (0, ["m9"])


def test_wire_captures_share_their_history_and_need_no_clock(tmp_path):
    first, second = [user("hi")], [user("hi"), assistant("hello"), user("more")]
    lines = [
        {"ts": None, "request": body(first, ttl=None), "usage": USAGE},
        {"ts": START, "request": {"model": "claude-opus-5-6"}, "usage": USAGE},
        {"ts": START, "request": body(first), "usage": {"input_tokens": "3"}},
        {"ts": START * 1000 + 500, "request": body(second, ttl=None), "usage": None},
    ]
    (tmp_path / "wire.jsonl").write_text("\n".join(map(json.dumps, lines)))
    session = read_session(tmp_path / "wire.jsonl")
    one, two = session.turns
    assert (one.record.started, one.record.usage.prompt) == (None, 1003)
    assert (two.record.started, two.record.usage, session.skipped_lines) == (START + 0.5, None, 2)
    assert two.request.history.parent.parent is one.request.history
    assert two.request.as_json() == lines[3]["request"]
