import json
import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from cgtui.agents.claude.agent import ClaudeCode
from cgtui.cli import main
from cgtui.paths import claude_dir
from cgtui.search import indexing
from cgtui.search.hits import Searcher
from cgtui.search.query import Query
from cgtui.store.shards import shards
from tests.history.recording import record, reduced_turn
from tests.history.scribe import START, Scribe, call, chat, result, text
from tests.rollouts import Rollout


def saved(scribe, project="shop"):
    return scribe.save(claude_dir() / f"projects/{project}/{scribe.rows[-1]['sessionId']}.jsonl")


def worked(session="s1", prompt="Fix it.", command="make", output="ok", reply="Done.", **options):
    scribe = Scribe(session, **options)
    scribe.user(prompt)
    scribe.reply(f"{session}-m1", call(f"{session}-c", command=command), stop="tool_use")
    scribe.user(result(f"{session}-c", output))
    scribe.reply(f"{session}-m2", text(reply))
    return scribe


def resumed(scribe, session, prompt="Go on."):
    """As older clients resume: into a new file that begins with the old one's rows."""
    later = Scribe(session, scribe.at + 100)
    later.rows, later.tip = [row | {"sessionId": session} for row in scribe.rows], scribe.tip
    later.user(prompt)
    later.reply(f"{session}-m1")
    return later


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def hits(*arguments, fields="session kind"):
    found = json.loads(run("search", "--json", *arguments).stdout)["hits"]
    return [" ".join(hit[field] for field in fields.split()) for hit in found]


OUTPUT = (
    "func newIdempotencyKey(o Order) in pkg/syncer.go: retry_count=3 on GitHub, parseHTML\n"
    "\x1b[31mpanicked\x1b[0m 🦀rustacean 使用redis缓存数据库连接"
    " ข้อผิดพลาดของระบบ Café Überprüfung 데이터베이스를 ПРИВЕТ"
)


def test_words_prefixes_phrases_identifiers_and_scripts_are_found_and_marked():
    saved(worked(output=OUTPUT))
    for typed, marked in {
        "idempotency": "Idempotency",
        "newidempotencykey": "newIdempotencyKey",
        "IdempotencyKey": "IdempotencyKey",
        "html": "HTML",
        "github": "GitHub",
        "sync": "sync",
        "sy*": "sy",
        "syncer.go": "syncer.go",
        "retry_count": "retry_count",
        '"in pkg"': "in pkg",
        '"order in pk': None,
        "panicked": "panicked",
        "rustacean": "rustacean",
        "数据库": "数据库",
        "redis": "redis",
        "ผิดพลาด": "ผิดพลาด",
        "cafe": "Café",
        "cafe\u0301": "Café",
        "überprüf": "Überprüf",
        "데이터베이스": "데이터베이스",
        "привет": "ПРИВЕТ",
        "库数": None,
        '"sync"': None,
        "count_retry": None,
        "pkg in": None,  # a phrase, since the shell gave it as one argument
    }.items():
        found = [Query(typed).pattern.search(each)[0] for each in hits(typed, fields="snippet")]
        assert found == ([marked] if marked else []), typed
    assert hits("pkg", "in") == ["s1 result"]


def test_the_user_s_words_come_first_and_then_words_that_stand_together():
    saved(worked("old", "walnut or oak table", "ls walnut table", "walnut table", "a table of walnut"))
    saved(worked("new", output="the walnut table", at=START + 99))
    assert hits("walnut", "table") == ["old prompt", "old call", "new result", "old result", "old reply"]
    assert hits("walnut", "table", "--limit", 3) == ["old prompt", "old call", "new result"]


def test_titles_subagents_and_codex_are_covered_and_can_be_narrowed():
    named = worked("named")
    named.rows.append({"type": "custom-title", "customTitle": "Orchard ledger", "sessionId": "named"})
    path = saved(named)
    agent = worked("named", "Find the quince.", output="a quince", isSidechain=True, agentId="a")
    agent.save(path.with_suffix("") / "subagents/agent-a.jsonl")
    saved(worked("blog", "Plant an orchard.", at=START + 864_000, cwd="/home/dev/blog/.claude/worktrees/x"))
    Rollout().prompt("Prune the medlar.").answer("Pruned.", 900).save()
    assert hits("orchard", fields="session title project") == [
        "blog Plant an orchard. /home/dev/blog",
        "named Orchard ledger /home/dev/shop",
    ]
    assert (hits("quince"), hits("medlar", fields="agent kind")) == (["named result"], ["codex prompt"])
    assert hits("orchard", "--project", "BLOG") == hits("orchard", "--since", "2026-06-05") == ["blog prompt"]


async def test_a_capture_is_searched_as_it_grows(home):
    record(home, "wire", await reduced_turn("a damson"))
    assert hits("damson") == ["wire result"]
    record(home, "wire", await reduced_turn("a greengage", at=START + 5))
    assert (hits("greengage"), hits("fix", "build")) == (["wire result"], ["wire prompt"])


@pytest.mark.parametrize("shard_bytes", [1, 10**6])
def test_copied_text_counts_once_and_outlives_its_original(monkeypatch, shard_bytes):
    monkeypatch.setattr(indexing, "_SHARD_BYTES", shard_bytes)
    first = worked("z-first", output="a quince")
    saved(resumed(first, "a-second"))
    assert hits("quince") == ["a-second result"]
    path = saved(first)
    saved(worked("other", output="a quince", at=START - 99))
    assert hits("quince") == ["z-first result", "other result"]
    path.unlink()
    assert hits("quince") == ["a-second result", "other result"]


def test_only_new_lines_are_read_and_a_rewritten_file_is_read_again(monkeypatch):
    scribe = worked(output="a quince")
    path, read, texts = saved(scribe), [], ClaudeCode.texts
    hits("quince")
    scribe.user("And a medlar.")
    path.write_bytes(scribe.bytes()[:-9])
    assert hits("medlar") == []
    saved(scribe)
    monkeypatch.setattr(ClaudeCode, "texts", lambda agent, line: read.append(line) or texts(agent, line))
    assert (hits("nothing"), len(read), hits("medlar")) == ([], 1, ["s1 prompt"])
    path.write_bytes(scribe.bytes().replace(b"quince", b"damson"))
    assert (hits("quince"), hits("damson")) == ([], ["s1 result"])


def test_whatever_is_typed_is_a_query(home):
    saved(worked(prompt='NOT a AND (b OR "c") col:x -v --force', output="\x1b]0;title\x07 \ud83d \u202eevil"))
    assert hits('NOT a AND (b OR "c', "col:x", "-v", "--force") == ["s1 prompt"]
    assert not {"\x1b", "\x07", "\u202e"} & set(shown := run("search", "evil").stdout)
    assert "evil" in shown
    assert "needs a letter" in run("search", "*", '"').stderr
    (searcher := Searcher(home)).update()

    @given(st.text(st.characters() | st.sampled_from('"*^+-:(){} a\0\ud83d\u0301')))
    def check(typed):
        query = Query(typed)
        assert all(hit.snippet(query) for hit in searcher.find(query, 9))

    check()
    assert len(searcher.find(Query("a " * 9000), 9)) == 1


def test_the_earliest_date_leaves_nothing_out():
    saved(worked(output="a quince"))
    assert hits("quince", "--since", "0001-01-01") == ["s1 result"]


def test_a_damaged_index_is_made_again(home):
    saved(chat("s1", *map(str, range(300))))
    expected = hits("ask")
    for damage in (lambda data: b"no database" * 99, lambda data: data[: len(data) // 2], lambda data: b""):
        (file := shards(home)[0].database.path).write_bytes(damage(file.read_bytes()))
        assert hits("ask") == expected
    shutil.rmtree(home.data_dir / "index")
    assert hits("ask") == expected


def test_searches_at_once_agree_and_a_later_one_imports_little():
    for number in range(20):
        saved(worked(f"s{number}", output="a quince"))
    command = [sys.executable, "-X", "importtime", "-m", "cgtui", "search", "quince", "--json"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": os.environ}
    for process in [subprocess.Popen(command, **options) for _ in range(3)]:
        assert len(json.loads(process.communicate()[0])["hits"]) == 20
    imported = subprocess.run(command, check=True, **options).stderr
    assert not [name for name in ("rich", "pydantic", "history.corpus") if f"{name}\n" in imported]
