"""Codex's rollouts are counted to the token, whichever client wrote them."""

import fcntl
import json
import os
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest
import zstandard
from click.testing import CliRunner

from cgtui.agents.agent import Activity
from cgtui.agents.claude.remarks import remarks
from cgtui.agents.codex.items import replied_in
from cgtui.agents.codex.layout import TITLES, codex_home
from cgtui.agents.registry import AGENTS
from cgtui.cli import main
from cgtui.history.locate import locate
from cgtui.history.reader import SessionReader, read_session
from cgtui.model.wire.threads import ThreadKind
from tests.rollouts import Rollout
from tests.search.test_search import hits

either_client = pytest.mark.parametrize("records", [True, False], ids=["current", "older"])


def usage(*arguments):
    result = CliRunner().invoke(main, ["usage", "--json", *arguments], catch_exceptions=False)
    return json.loads(result.stdout)


def counted(*arguments):
    total = Counter()
    for row in usage(*arguments)["rows"]:
        total.update(row["usage"], requests=row["requests"])
    return +total


def billed(*rollouts):
    return sum((each.billed for each in rollouts), Counter())


def worked(**options):
    rollout = Rollout(**options).prompt("Port the parser").run("cargo test", "3 failed", 12_000)
    return rollout.answer("The lexer drops commas.", 13_000, cached=11_900)


@either_client
def test_a_repeated_event_counts_once(records):
    rollout = Rollout(records=records).count().prompt("Hello").answer("Hello.", 9000).count().count()
    rollout.prompt("Again").count().answer("Hello.", 9000).save()
    assert counted() == billed(rollout)


def test_a_total_that_restarts_loses_nothing():
    rollout = worked(records=False)
    rollout.total.clear()
    rollout.prompt("Go on").run("cargo test", "ok", 12_000).answer("Done.", 14_000).save()
    assert counted() == billed(rollout)


@either_client
@pytest.mark.parametrize("subagent", [True, False])
def test_a_fork_pays_only_for_its_own_requests_with_or_without_its_parent(records, subagent):
    parent = worked(records=records)
    child = parent.fork(subagent=subagent).prompt("Find the callers").answer("Two.", 14_000, cached=12_900)
    parents_file, _ = parent.save(), child.save()
    assert counted() == billed(parent, child)
    assert len(usage("--by", "session")["rows"]) == (1 if subagent else 2)
    parents_file.unlink()
    assert counted(str(parents_file.parent)) == billed(child)
    assert counted() == billed(parent, child)  # the archive has the parent's


def test_compactions_are_billed_and_shown():
    rollout = worked().compact(13_200).prompt("Go on").run("ls", "src", 9000).compact(9500)
    rollout.answer("Done.", 9100)
    session = read_session(rollout.save())
    assert counted() == billed(rollout)
    assert [each.call.record.usage.context for each in session.compactions()] == [13_200, 9500]
    assert [turn.prompt for turn in session.turns if turn.prompt] == ["Port the parser", "Go on"]


@either_client
def test_a_subagent_sits_under_its_parent_also_when_it_starts_later(records):
    parent = worked(records=records)
    reader = SessionReader(parent.save())
    reader.refresh()
    child = parent.fork(subagent=True).prompt("Find the callers").answer("Two.", 14_000)
    grandchild = child.fork(subagent=True).prompt("Look in tests").answer("None.", 15_000)
    child.save(), grandchild.save()
    reader.refresh()
    threads = [turn.record.thread for turn in reader.session.turns]
    assert [each.kind for each in threads] == [ThreadKind.MAIN] * 2 + [ThreadKind.SUBAGENT] * 2
    assert [each.parent for each in threads[2:]] == ["main", child.id]


def test_archived_and_packed_files_are_found_under_codex_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    parent, old = worked(), worked(records=False)
    child = parent.fork(subagent=True).prompt("Look").answer("Seen.", 14_000)
    first, second = parent.save(tmp_path / "sessions/2026/12/07"), old.save(tmp_path / "sessions/2026/12/07")
    child.save(tmp_path / "sessions/2026/12/07")
    assert counted() == billed(parent, old, child)
    (tmp_path / "archived_sessions").mkdir()
    first.rename(tmp_path / "archived_sessions" / first.name)
    Path(f"{second}.zst").write_bytes(zstandard.compress(second.read_bytes()))
    assert counted() == billed(parent, old, child)  # while both forms are there
    second.unlink()
    assert counted() == billed(parent, old, child)
    assert len(usage("--by", "session")["rows"]) == 2


def test_a_broken_line_is_counted_and_an_unknown_event_is_not():
    rollout = worked().add("hologram", type=[1], role=7).event("telepathy", info="x")
    path = rollout.prompt("Go on").answer("Done.", 14_000).save()
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*lines[:3], '{"timestamp": "2026\n', *lines[3:]]))
    assert counted() == billed(rollout)
    assert read_session(path).skipped_lines == 1


@pytest.mark.parametrize(
    ("model", "tier", "tokens", "dollars"),
    [
        ("gpt-6.3-astra", None, 100_000, 0.04 * 8 + 0.05 * 0.4 + 0.01 * 10 + 0.001 * 40),
        ("gpt-6.3-astra", None, 300_000, 0.24 * 16 + 0.05 * 0.8 + 0.01 * 20 + 0.001 * 60),
        ("gpt-6.3-astra", "priority", 100_000, 2 * (0.04 * 8 + 0.05 * 0.4 + 0.01 * 10 + 0.001 * 40)),
        ("gpt-5.5", "priority", 100_000, 2.5 * (0.05 * 5 + 0.05 * 0.5 + 0.001 * 30)),
    ],
)
def test_prices_follow_the_size_and_the_tier(model, tier, tokens, dollars):
    rollout = Rollout(model=model).event("thread_settings_applied", thread_settings={"service_tier": tier})
    rollout.prompt("Hello").answer("Hello.", tokens, cached=50_000, written=10_000, output=1000).save()
    assert usage()["spend_usd"] == pytest.approx(dollars)


def test_an_unknown_model_is_unpriced():
    worked(model="gpt-9-nebula").save()
    assert usage()["unpriced_models"] == ["gpt-9-nebula"]


def test_a_forks_conversation_begins_with_its_parents():
    parent = worked()
    child = parent.fork().prompt("Try a table instead").answer("Tried.", 14_000)
    parent.prompt("Something later").answer("Later.", 14_000).save()
    (turn,) = read_session(child.save()).turns
    said = [message.text for message in turn.request.history if message.text]
    assert said == ["Port the parser", "The lexer drops commas.", "Try a table instead"]


def test_each_text_is_listed_once_and_the_clients_own_are_left_out():
    rollout = Rollout().message("user", "<environment_context>bash</environment_context>")
    rollout.prompt("Port the parser").run("cargo test", "3 failed", 12_000).answer("Commas.", 13_000)
    lines = rollout.compact(13_100).text().encode().splitlines()
    texts = [each for line in lines for each in AGENTS["codex"].texts(line)]
    assert [each.kind for each in texts] == ["prompt", "call", "result", "reply"]
    for each, words in zip(texts, ["Port the parser", "cargo test", "3 failed", "Commas."], strict=True):
        assert words in each.text


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists its locks")
def test_a_session_is_live_while_its_client_holds_the_lock():
    def sighted():
        rollout.save()
        (seen,) = AGENTS["codex"].recent_sessions(time.time() - 3600)
        return seen.activity, seen.doing, seen.pid

    def call(name, **arguments):
        rollout.add(
            "response_item", type="function_call", call_id=name, name=name, arguments=json.dumps(arguments)
        )

    rollout = Rollout(time.time() - 60).prompt("Port the parser")
    rollout.fork(subagent=True).prompt("Look").save()
    (locks := Path.home() / ".codex/thread-writer-locks").mkdir()
    with (locks / f"{rollout.id}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        call("exec_command", cmd="cargo test")
        assert sighted() == (Activity.WORKING, "exec_command: cargo test", os.getpid())
        call("request_user_input", questions=[{"question": "Which grammar?"}])
        assert sighted()[:2] == (Activity.QUESTION, "Which grammar?")
        rollout.answer("It is ported.\nAll tests pass.", 9000)
        assert sighted()[:2] == (Activity.DONE, "All tests pass.")
        rollout.prompt("Now the lexer")
    assert sighted() == (Activity.ENDED, "", 0)  # it was killed, and left the file


def test_a_title_is_the_latest_that_the_client_keeps():
    def title():
        return usage("--by", "session")["rows"][0]["title"]

    rollout = worked()
    rollout.save()
    assert title() == "Port the parser"
    for name in "Parser port", "Renamed":
        with (Path.home() / ".codex/session_index.jsonl").open("a") as file:
            print("broken", json.dumps({"id": rollout.id, "thread_name": name}), sep="\n", file=file)
        assert title() == name


@either_client
def test_status_has_the_session_and_the_limits_by_their_lengths(records):
    def limits(percent):
        week = {"used_percent": 12, "window_minutes": 10_080, "resets_at": now + 86_400}
        return {
            "primary": week,
            "secondary": {"used_percent": percent, "window_minutes": 300, "resets_at": now + 600},
        }

    def status():
        rollout.save()
        return json.loads(CliRunner().invoke(main, ["status", "--json"]).stdout)

    now = int(time.time())
    rollout = Rollout(now - 100, records=records).prompt("Port the parser").run("ls", "src", 12_000)
    rollout.rows[-1]["payload"]["rate_limits"] = limits(71)
    (session,), (five_hours, week) = status()["sessions"], status()["limits"]
    assert (session["agent"], session["state"], session["context_tokens"]) == ("codex", "working", 12_000)
    assert (five_hours["window"], five_hours["used_percent"], week["window"]) == ("5h", 71, "7d")
    assert datetime.fromisoformat(five_hours["resets_at"]).timestamp() == now + 600
    rollout.prompt("Go on").count(limits=limits(100))
    assert status()["limits"][0]["used_percent"] == 100


def test_limits_of_an_unknown_shape_do_not_lose_the_bill():
    rollout = Rollout(records=False).prompt("Hello").run("ls", "src", 12_000)
    rollout.rows[-1]["payload"]["rate_limits"] = {"primary": {"used_percent": "most"}}
    rollout.save()
    assert counted() == billed(rollout)


@either_client
def test_any_value_anywhere_costs_at_most_its_own_request(records):
    rollout = worked(records=records, at=time.time() - 100).compact(13_000).prompt("Go on")
    rollout.count(limits={"primary": {"used_percent": 3, "window_minutes": 300, "resets_at": 1}})
    original, chance = rollout.run("ls", "src", 9000).text(), random.Random(0)
    path = rollout.save()
    for _ in range(120):
        rows = list(map(json.loads, original.splitlines()))
        holder, key = rows, chance.randrange(len(rows))
        while (
            isinstance(inner := holder[key], dict | list)
            and inner
            and (holder is rows or chance.random() < 0.8)
        ):
            holder, key = inner, chance.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        holder[key] = chance.choice([None, -1, 1e300, True, "", "\ud83d", [], [[]], {}, {"type": []}, [{}]])
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        whole, skimmed = read_session(path), read_session(path, messages=False)
        assert [turn.record.usage for turn in whole.turns] == [turn.record.usage for turn in skimmed.turns]
        assert len(whole.turns) >= rollout.billed["requests"] - 1
        assert len(list(AGENTS["codex"].recent_sessions(0))) <= 1
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):
                assert all(isinstance(each.text, str) for each in AGENTS["codex"].texts(line))


def test_a_phrase_that_an_older_subagent_replays_is_found_once():
    parent = worked(records=False)
    parent.fork(subagent=True).prompt("Find the callers").answer("Two commas.", 14_000).save()
    parent.save()
    hits = json.loads(CliRunner().invoke(main, ["search", "commas", "--json"]).stdout)["hits"]
    assert [(each["session"], each["agent"], each["snippet"]) for each in hits] == [
        (parent.id, "codex", "Two commas."),
        (parent.id, "codex", "The lexer drops commas."),
    ]


@pytest.mark.parametrize(
    ("words", "command"), [(["bash", "-lc", "ls | wc"], "ls | wc"), (["rg", "a b", "src"], "rg 'a b' src")]
)
def test_a_command_given_as_words_is_shown_whole(words, command):
    call = {"type": "function_call", "call_id": "c", "arguments": json.dumps({"command": words})}
    assert replied_in(call)[0]["input"] == {"command": command}


def test_an_editors_list_of_files_is_not_shown_as_the_users_words():
    rollout = Rollout().prompt("## Open tabs:\n- a.rs\n\n## My request for Codex:\nPort it.\n")
    (turn,) = read_session(rollout.answer("Done.", 900).save()).turns
    assert [each.text for each in remarks(turn)] == [turn.prompt] == ["Port it."]


def test_the_id_that_usage_prints_opens_a_session_with_an_early_subagent(home):
    path = (parent := worked()).save()
    parent.fork(subagent=True).prompt("Look").answer("Seen.", 900).save()
    printed = CliRunner().invoke(main, ["usage", "--by", "session"]).stdout.splitlines()[2].split()[0]
    assert locate(printed, home) == path


def test_a_new_title_is_found_though_no_rollout_has_changed():
    (rollout := worked()).save()
    time.sleep(0.05)  # so that the file's stamp is stable
    assert hits("orchard") == []
    (codex_home() / TITLES).write_text(json.dumps({"id": rollout.id, "thread_name": "Orchard"}))
    assert hits("orchard") == [f"{rollout.id} prompt"]
