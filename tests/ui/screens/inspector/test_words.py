"""What a turn is called, and what is said of it, without starting the app."""

import json

import pytest

from cgtui.history.reader import read_session
from cgtui.paths import bundled
from cgtui.report.bill import figures_of
from cgtui.report.cache import findings_table
from cgtui.report.remedies import remedy
from cgtui.report.spend import costliest_blocks, side_calls
from cgtui.ui.screens.inspector.detail import in_a_sentence
from cgtui.ui.screens.inspector.turn_list import subject_of
from cgtui.ui.screens.inspector.turn_summary import summary_lines
from tests.history.scribe import Scribe, call, result, text
from tests.support import prose
from tests.ui.pilot import state_of


def view_of(path):
    view = state_of(read_session(path)).view
    view.arrange()
    return view


def billed(read, written, output=50):
    usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    return {"usage": usage, "output": output}


def test_a_turn_is_named_for_what_came_in_and_what_the_reply_did(tmp_path):
    log = Scribe()
    log.user("Fix it")
    log.reply("m1", call("t1", command="ls"), **billed(0, 9000))
    log.user(result("t1", "a.py"))
    log.reply("m2", call("t2", command="cd /src && CI=1 .venv/bin/python -m pytest -q"), **billed(9000, 90))
    log.user(result("t2", prose("tests", 400)))
    log.reply("m3", call("t3", command="cat a.py"), **billed(9090, 5000))
    log.user(result("t3", prose("a.py", 100)))
    log.reply("m4", call("t4", "Write", file_path="/src/b.py", content="b"), **billed(14_090, 5000, 9000))
    log.user(result("t4", "ok"))
    log.reply("m5", text("Fixed."), **billed(19_090, 9000))
    entries = view_of(log.save(tmp_path / "s.jsonl")).entries
    wide, narrow = ([subject_of(entry, width).plain for entry in entries] for width in (40, 16))
    assert wide == [
        "❯ Fix it → ls",
        "ls → pytest -q",
        "pytest -q → cat",
        "cat → Write b.py",
        "Write → Fixed.",
    ]
    assert narrow == ["❯ Fix it", "→ pytest -q", "pytest -q", "→ Write b.py", "→ Fixed."]  # the dearer half


@pytest.mark.parametrize(
    ("pause", "context", "advice"),
    [
        (900, 50_000, "cache_ttl (key 4)"),
        (9000, 50_000, "/compact before a long break, or /clear"),
        (9000, 300_000, "compaction (key 4)"),
    ],
)
def test_a_miss_after_a_pause_blames_nobody_and_names_what_would_help(tmp_path, pause, context, advice):
    log = Scribe()
    log.user("Fix it")
    log.reply("m1", **billed(0, context))
    log.at += pause
    log.user("Back again")
    log.reply("m2", **billed(0, context + 60))
    view = view_of(log.save(tmp_path / "s.jsonl"))
    said = "\n".join(line.plain for line in summary_lines(view, view.entries[1], "4", 200))
    assert advice in said
    assert "not cached" in said.splitlines()[0]
    assert "client" not in said + findings_table([view.finding(view.entries[1])]).lines(200)[1].plain


def test_each_cause_of_a_miss_has_a_remedy_of_its_own():
    view = view_of(bundled("sample_sessions") / "cache-misses.cgtui")
    assert len({remedy(view.finding(entry)) for entry in view.entries if entry.label.is_miss}) == 5


def test_a_short_result_gets_a_sentence_and_a_changed_one_its_trail():
    view = view_of(bundled("sample_sessions") / "rounding-bug.cgtui")
    trails = [trail for entry in view.entries for trail in entry.turn.record.decision.trails]
    assert {in_a_sentence(each)[:19] for each in trails if each.tokens < 50} == {"Too short to shrink"}
    assert {in_a_sentence(each) for each in trails if each.form.removed} == {""}


def test_a_safety_check_is_named_in_the_list_and_in_the_report(tmp_path):
    request = {"model": "claude-sonnet-5", "messages": [{"role": "user", "content": "rm -r build"}]}
    request["system"] = [{"type": "text", "text": "You are a security monitor."}]
    path = tmp_path / "wire.jsonl"
    path.write_text(json.dumps({"request": request, "usage": {"input_tokens": 30_000}}) + "\n")
    view = view_of(path)
    assert subject_of(view.entries[0], 40).plain == "safety check"
    row = side_calls(figures_of(view.session, view.ledger)).lines(120)[1].plain
    assert row.split()[:4] == ["safety", "check", "1", "30k"]


def test_signed_thinking_is_named_by_what_it_led_to(tmp_path):
    log = Scribe()
    log.user("Fix it")
    thinking = {"type": "thinking", "thinking": "", "signature": "x" * 20_000}
    log.reply("m1", thinking, call("t1", command="make"), **billed(0, 9000, 5000))
    log.user(result("t1", "ok"))
    log.reply("m2", **billed(9000, 5000))
    view = view_of(log.save(tmp_path / "s.jsonl"))
    rows = costliest_blocks(figures_of(view.session, view.ledger)).lines(120)
    assert any("thinking before Bash make" in row.plain for row in rows)
