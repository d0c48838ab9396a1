"""Files that other programs wrote, or that are past a limit."""

import json

import pytest

from cgtui.errors import UserError
from cgtui.history.export import read_export, write_export
from cgtui.history.reader import read_session
from cgtui.model.jsonl import JsonlFile, epoch
from tests.history.scribe import START, USAGE, Scribe, chat, ids, text
from tests.support import body, user


def wire(path, *lines):
    rows = ({"ts": START, "request": body([user("hi")]), "usage": USAGE} | line for line in lines)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return read_session(path)


@pytest.mark.parametrize(
    "stamp", [START, str(START), f"{START}.0", START * 10**3, START * 10**9, "2026-05-28 22:26:40+02:00"]
)
def test_a_time_is_read_however_it_is_written(stamp):
    assert epoch(stamp) == START


@pytest.mark.parametrize("stamp", [None, "", "yesterday", -1, 10**400, float("nan"), []])
def test_what_is_no_time_is_unknown(stamp):
    assert epoch(stamp) is None


@pytest.mark.parametrize("count", [-1, 1.5, "3", True, 10**400])
def test_what_cannot_be_a_count_never_passes_for_one(tmp_path, count):
    usages = [
        {"input_tokens": count},
        {"cache_creation": {"ephemeral_1h_input_tokens": count}},
        {"iterations": [{"type": "compaction", "input_tokens": count}]},
        {"input_tokens": 12.0},
    ]
    session = wire(tmp_path / "x.jsonl", *({"usage": usage} for usage in usages))
    assert (session.skipped_lines, [turn.record.usage.input for turn in session.turns]) == (3, [12])


def test_a_log_that_is_saved_newest_first_is_read_by_its_clock(tmp_path):
    session = wire(tmp_path / "x.jsonl", {"ts": START + 9}, {"ts": START})
    assert [turn.record.started for turn in session.turns] == [START, START + 9]


def test_a_reply_that_only_wrote_is_billed_but_one_that_was_zeroed_is_not(tmp_path):
    log, split = Scribe(), {"cache_creation": {"ephemeral_5m_input_tokens": 70}}
    log.reply("wrote", output=0, usage=split | {"cache_creation_input_tokens": 70})
    log.reply("zeroed", output=0, usage=split | {"cache_creation_input_tokens": 0})
    assert ids(log.read(tmp_path)) == ["wrote"]


def test_a_file_in_utf_16_is_refused_not_half_read(tmp_path):
    (tmp_path / "s1.jsonl").write_text(chat("s1", "m1", "m2").bytes().decode(), "utf-16")
    with pytest.raises(UserError, match="in UTF-8"):
        read_session(tmp_path / "s1.jsonl")


def test_a_line_past_the_limit_is_skipped_once_and_the_rest_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("cgtui.model.jsonl.LONGEST_LINE", 10)
    (tmp_path / "x").write_bytes(b"one\n" + b"x" * 35 + b"\n\ntwo\n")
    file, taken = JsonlFile(tmp_path / "x"), []
    file.feed(taken.append)
    assert (taken, file.bookmark.skipped) == ([b"one", b"two"], 1)
    assert file.bookmark.first_skipped.startswith("x:2: it is longer than")


def test_an_export_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("cgtui.history.export._MOST_MEGABYTES", 1)
    log = Scribe()
    log.reply("m1", text("x" * 1_100_000))
    write_export(log.read(tmp_path), tmp_path / "big.cgtui")
    with pytest.raises(UserError, match="more than the limit of 1 MB"):
        read_export(tmp_path / "big.cgtui")


@pytest.mark.parametrize("value", [[{"ts": 1}], {"ts": 1}])
def test_indented_json_is_named_as_such(tmp_path, value):
    (tmp_path / "x.json").write_text(json.dumps(value, indent=2))
    with pytest.raises(UserError, match="is one JSON value, not one on each line"):
        read_session(tmp_path / "x.json")
