import json
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from msgspec import structs

from cgtui.agents.claude.bills import BillParser
from cgtui.cli import main
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Turn
from cgtui.model.wire.threads import Thread, ThreadKind
from cgtui.model.wire.usage import Usage
from cgtui.paths import claude_dir
from tests.history.recording import record
from tests.history.scribe import USAGE, Scribe, chat
from tests.history.test_totals import MODEL, RANDOM_ID, six_cents, spent
from tests.support import body, request, user

SUNDAY_NIGHT = datetime(2026, 5, 31, 18, 20, tzinfo=UTC).timestamp()  # ten to midnight in India


@pytest.fixture(autouse=True)
def in_india(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "IST-5:30")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def history():
    """Six cents before midnight and twelve after it in one project, and six in another on Tuesday."""
    shop, blog = Scribe("shop-1", SUNDAY_NIGHT), Scribe("blog-1", SUNDAY_NIGHT + 86_400 * 2, cwd="D:\\blog")
    for scribe, name in (shop, "a"), (shop, "b"), (shop, "c"), (blog, "d"):
        scribe.user(f"my secret \x1b[31m[b] {name}")
        six_cents(scribe, RANDOM_ID + name)
        scribe.at += 900
    blog.save(claude_dir() / "projects/blog/blog-1.jsonl")
    return shop, shop.save(claude_dir() / "projects/shop/shop-1.jsonl")


def run(*arguments):
    return CliRunner().invoke(main, ["usage", *map(str, arguments)], catch_exceptions=False)


def rows(*arguments):
    return [(row["key"], row["spend_usd"]) for row in json.loads(run("--json", *arguments).stdout)["rows"]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", [("2026-05-31", 0.06), ("2026-06-01", 0.12), ("2026-06-02", 0.06)]),
        ("--by week", [("2026-05-25", 0.06), ("2026-06-01", 0.18)]),
        ("--by month", [("2026-05", 0.06), ("2026-06", 0.18)]),
        ("--by project", [("/home/dev/shop", 0.18), ("D:\\blog", 0.06)]),
        ("--by model", [(MODEL, 0.24)]),
        ("--by session --since 2026-06-01 --until 20260601", [("shop-1", 0.12)]),
    ],
)
def test_rows_are_of_local_days(history, arguments, expected):
    assert rows(*arguments.split()) == expected
    table = run(*arguments.split()).stdout
    assert all(f"${spend:.3f}".removesuffix("0") in table for _, spend in expected)
    assert "\x1b" not in table


def test_a_session_that_was_recorded_too_counts_once_with_what_only_one_side_has(history, home, tmp_path):
    first = history[0].read(tmp_path).turns[0]
    record(home, "shop-1", first)
    record(home, "shop-1", Turn(structs.replace(first.record, id="title", uid="title"), first.request))
    assert rows("--by", "session") == [("shop-1", 0.24), ("blog-1", 0.06)]


def test_a_summarising_call_counts_once_though_its_two_records_name_it_differently(home):
    scribe, own_call = Scribe(), {"isSidechain": True, "agentId": "model-calls"}
    six_cents(scribe, "m1")
    for name, tokens in ("req_1", 12_000), ("req_2", 24_000):  # the second went past the proxy
        came = {"requestId": name, "usage": {"input_tokens": tokens}}
        scribe.row("attachment", attachment={"source": "compact", "sent": {"model": MODEL}}, **own_call)
        scribe.row("attachment", attachment={"source": "compact", "came": came}, **own_call)
    scribe.save(claude_dir() / "projects/shop/s1.jsonl")
    thread = Thread(kind=ThreadKind.COMPACTION)
    call = TurnRecord(uid="u", id="msg_1", thread=thread, model=MODEL, started=scribe.at, usage=Usage(12_000))
    record(home, "s1", Turn(call, request([user("Summarise.")])))
    assert rows("--by", "session") == [("s1", 0.24)]


def test_subagents_count_once_wherever_the_client_wrote_them(tmp_path):
    parent, agent = Scribe(), Scribe(isSidechain=True, agentId="a")
    six_cents(parent, RANDOM_ID)
    six_cents(agent, "own")
    parent.row("progress", data={"type": "agent_progress", "agentId": "a", "message": agent.rows[0]})
    own_call = {"isSidechain": True, "agentId": "model-calls"}
    came = {"requestId": "r1", "usage": {"input_tokens": 12_000}}
    parent.row("attachment", attachment={"source": "title", "sent": {"model": MODEL}}, **own_call)
    parent.row("attachment", attachment={"source": "title", "came": came}, **own_call)
    assert spent(parent.save(tmp_path / "s1.jsonl")) == (3, 0.18)
    agent.rows.insert(0, parent.rows[0] | {"isSidechain": True, "agentId": "a"})
    agent.save(tmp_path / "s1/subagents/agent-a.jsonl")
    assert spent(tmp_path) == (3, 0.18)


def test_only_new_lines_of_a_growing_session_are_read(history, monkeypatch):
    shop, path = history
    rows()
    six_cents(shop, "e")
    shop.save(path)
    time.sleep(0.03)  # a file that was written within a tick of the clock gets no bookmark
    rows()
    taken, take = [], BillParser.take
    monkeypatch.setattr(BillParser, "take", lambda parser, line: taken.append(line) or take(parser, line))
    six_cents(shop, "f")
    shop.save(path)
    assert (rows("--by", "model"), len(taken)) == ([(MODEL, 0.36)], 1)


def test_an_unpriced_model_is_named_until_the_config_prices_it(tmp_path, home):
    scribe = Scribe()
    scribe.reply("m1", model="local-llm", usage={"input_tokens": 10**6}, output=0)
    done = run(path := scribe.save(tmp_path / "s1.jsonl"))
    assert ("unpriced" in done.stdout, "$0" in done.stdout, "local-llm" in done.stderr) == (True, False, True)
    for price in 2, 3:
        home.config_file.write_text(f"prices:\n  local-llm: {{input: {price}, output: 1}}\n")
        assert rows(path, "--by", "model") == [("local-llm", price)]
    home.config_file.write_text("Prices:\n  local-llm: {input: 2, output: 1}\n")
    assert "did you mean `prices`" in run(path).stderr


def test_requests_with_no_date_are_not_put_on_one(tmp_path):
    (tmp_path / "wire.jsonl").write_text(
        json.dumps({"ts": 12, "request": body([user("hi")]), "usage": USAGE})
    )
    assert [key for key, _ in rows(tmp_path)] == ["unknown"]
    assert "left out 1 request with no date" in run(tmp_path, "--since", "2026-01-01").stderr


def test_nothing_to_show_and_bad_dates_are_explained():
    assert ("found no session" in run().stderr, rows()) == (True, [])
    assert "is after --until" in run("--since", "2026-02-01", "--until", "2026-01-01").stderr
    assert "%Y-%m-%d" in run("--since", "June").stderr


def test_a_second_run_imports_neither_the_price_tables_nor_the_config(tmp_path):
    scribe = chat("s1")
    six_cents(scribe, "m1")
    rows(scribe.save(tmp_path / "s1.jsonl"))
    six_cents(scribe, "m2")
    command = [sys.executable, "-X", "importtime", "-m", "cgtui", "usage", scribe.save(tmp_path / "s1.jsonl")]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("$0.12" in done.stdout, "msgspec" in done.stderr) == (True, True)
    assert not [name for name in ("genai_prices", "pydantic", "textual") if name in done.stderr]
