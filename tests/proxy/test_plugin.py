"""The server's side of the plugin, as a process. The plugin itself runs in `benchmarks/client`."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import httpx
import pytest

from cgtui.demo.plugin import ScriptedPlugin
from cgtui.history.archive import Archive
from cgtui.history.corpus import Corpus
from cgtui.history.follow import load
from cgtui.history.reviews import Review
from cgtui.history.spending import billed_sessions
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import DOLLAR
from cgtui.model.wire.usage import Usage
from cgtui.paths import Home
from cgtui.proxy.running import address_file
from cgtui.store.launched import LaunchedSessions
from tests.history.scribe import Scribe
from tests.live import costing, live
from tests.proxy.raw import NOWHERE, answering
from tests.proxying import Agent, eventually, launched, offer, proxying, recorded, started, write_config
from tests.support import MODEL, body, exchange, noisy_log, prose, results_of

TTL = "CLAUDE_CODE_PROMPT_CACHE_TTL"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with proxying(Home.at(tmp_path_factory.mktemp("plugin")), NOWHERE, compaction_window="100k") as proxy:
        yield proxy


def turn(plugin, context, agent="main", output="ok", **billed):
    """One request that calls a tool, and its result. Returns whether the client would then compact."""
    plugin.request(MODEL, agent)
    plugin.billed(Usage(cache_read=context), agent, stop="tool_use", open=1, **billed)
    offer(plugin, output, agent=agent)
    return plugin.is_due


def grown(plugin, context, agent="main"):
    plugin.report("begin", agent=agent)
    return [turn(plugin, size, agent) for size in (20_000, context)][-1]


def steer(server, session, **change):
    return json.loads(server.call("timing", json.dumps({"session": session, **change}).encode()))


def test_a_failed_command_and_a_subagents_result_are_trimmed_and_their_originals_kept(server):
    plugin = started(server, "trimmed")
    for how in ({"is_error": True}, {"agent": "a1"}):
        original = noisy_log(len(str(how)))
        (path,) = re.findall(r"/\S+\.txt", offer(plugin, original, **how))
        assert Path(path).read_text() == original
    assert offer(plugin, original, f"cat {path}") == original


def test_reminders_and_the_shape_of_a_result_are_kept(server):
    reminder = "\n\n<system-reminder>Be brief.</system-reminder>"
    call, results = exchange([{"type": "text", "text": noisy_log() + reminder}], tool="mcp__ci__log", job=1)
    answer = started(server, "shape").report("result", reply=call["content"], block=results["content"][0])
    assert (answer["part"], answer["text"].endswith(reminder), len(answer["text"]) < 1000) == (0, True, True)


def test_nothing_is_dropped_that_the_agent_could_not_read_back(server):
    plugin, records = (
        started(server, "confined", reading="ask"),
        json.dumps([{"id": n} for n in range(99)], indent=2),
    )
    assert (offer(plugin, noisy_log()), len(offer(plugin, records)) < len(records)) == (noisy_log(), True)
    assert "could not read originals back" in steer(server, "confined")["obstacles"]["extract"]


def test_a_result_that_another_mod_may_scrub_is_not_looked_at(server):
    secret = noisy_log("hunter2")
    assert offer(started(server, "scrubbed"), secret, rewriters=["scrub"], call_id="t-scrubbed") == secret
    assert not any("hunter2" in path.read_text() for path in server.home.originals.glob("*"))
    assert LaunchedSessions(server.home).results(["t-scrubbed"]) == {}


def test_the_window_is_lowered_only_between_the_last_result_and_the_compaction(server):
    plugin = started(server, "due")
    assert not grown(plugin, 90_000)
    plugin.request(MODEL)
    plugin.billed(Usage(cache_read=120_000), stop="tool_use", open=2)
    offer(plugin, "one", waiting=1)
    assert not plugin.is_due
    offer(plugin, "two")
    assert plugin.is_due
    plugin.compacting()
    assert not plugin.is_due


def test_a_check_that_may_have_passed_is_left_for_the_next(server):
    plugin = started(server, "late")
    assert grown(plugin, 120_000)
    plugin.report("complete")
    plugin.report("begin", late=True, usage={"context": {"tokens": 120_000}})
    assert not plugin.is_due
    assert turn(plugin, 121_000)


def test_the_window_goes_back_before_another_thread_is_checked(server):
    plugin = started(server, "shared")
    grown(plugin, 80_000, "a1")
    assert not grown(plugin, 120_000)  # the subagent is at its check
    plugin.request(MODEL, "a1")
    assert turn(plugin, 121_000)
    plugin.billed(Usage(cache_read=81_000), "a1", stop="tool_use")
    assert not plugin.is_due
    plugin.report("complete", agent="a1")
    assert turn(plugin, 122_000)


def test_a_compaction_that_the_users_hook_blocks_is_not_asked_for_again(server):
    plugin = started(server, "blocked")
    assert grown(plugin, 120_000)
    plugin.compacting()
    plugin.report("compacted", done=False)
    assert not turn(plugin, 125_000)
    assert "stood_down" in steer(server, "blocked")["state"]


def test_a_compaction_that_fails_is_not_asked_for_again_but_one_that_is_interrupted_is(server):
    plugin = started(server, "failed")
    assert grown(plugin, 120_000)
    plugin.compacting()
    plugin.report("complete")
    assert plugin.begin("go on")
    plugin.compacting()
    assert not turn(plugin, 125_000)


@pytest.mark.parametrize("again", [True, False])
def test_a_sessions_own_window_outlives_a_lost_connection_but_not_its_client(server, again):
    started(server, name := f"again-{again}")
    steer(server, name, window="200k")
    httpx.get(f"{server.url}/stats")
    ScriptedPlugin(server, "", name).report("start", again=again)
    assert steer(server, name)["own_window"] is again


def test_compactions_never_come_so_close_that_the_client_gives_up(server):
    plugin = started(server, "thrash")
    assert grown(plugin, 120_000)
    plugin.compacting()
    plugin.compacted()
    due = [turn(plugin, size) for size in (30_000, *range(110_000, 116_000, 1000))]
    assert due == [False] * 6 + [True]


def test_the_clients_own_window_stays_in_force_and_earns_no_credit(server):
    plugin = started(server, "own", threshold=90_000)
    assert "compacts at 90k by itself" in plugin.notice
    assert not grown(plugin, 91_000)
    plugin.compacting()
    plugin.compacted()
    plugin.report("context", shown=True)
    assert plugin.variables == {}
    httpx.get(f"{server.url}/stats")
    assert LaunchedSessions(server.home).requests("own")[-1].levers == ()


def test_a_window_changes_in_mid_session_and_the_clients_context_shows_it(server):
    plugin = started(server, "steered")
    steer(server, "steered", window="200k")
    assert not grown(plugin, 150_000)
    plugin.report("context", shown=True)
    assert plugin.variables == {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "233000"}
    plugin.report("context", shown=False)
    steer(server, "steered", compact=True)
    assert turn(plugin, 151_000)
    assert "--no-hook" in steer(server, "steered")["obstacles"]["dedup"]


def test_the_lifetime_is_set_only_while_a_request_leaves_and_follows_the_config(home):
    with proxying(home, NOWHERE, preset="off") as proxy:
        plugin = started(proxy)
        plugin.request(MODEL)
        assert plugin.variables == {}
        write_config(home, cache_ttl={"main": "1h"})
        eventually(lambda: "cache_ttl" in proxy.status().enabled)
        plugin.request(MODEL)
        assert plugin.variables == {TTL: "1h"}
        plugin.report("streaming")
        assert plugin.variables == {}


def test_a_plans_limits_and_the_sessions_state_are_kept(server):
    plugin, log = started(server, "plan"), LaunchedSessions(server.home)
    for percent in (41, 41, 42):
        turn(plugin, 9000, rateLimits=[{"kind": "five_hour", "percentUsed": percent}])
    plugin.report("state", status="waiting", waitingFor="permission prompt")
    eventually(lambda: (found := log.find("plan")) and found.waiting_for == "permission prompt")
    assert [(each.window, each.used_percent) for each in log.limits()] == [("5h", 41), ("5h", 42)]
    plugin.report("end")
    eventually(lambda: not log.find("plan").running)


def test_a_transcript_shows_the_plugins_decisions_and_their_credit(server, tmp_path):
    log, plugin = Scribe(at=time.time()), started(server, "s1")
    log.user("Fix it")
    call = exchange("", call_id="t-credit")[0]["content"]
    bills = [Usage(cache_write_5m=9000), Usage(cache_read=9000, cache_write_5m=100)]
    for number, bill in enumerate(bills):
        plugin.request(MODEL)
        plugin.billed(bill)
        counts = {"cache_read_input_tokens": bill.cache_read, "cache_creation_input_tokens": bill.cache_write}
        log.reply(f"m{number}", *([] if number else call), usage=counts | {"input_tokens": 0})
        if not number:
            log.user(
                *exchange(offer(plugin, noisy_log(), call_id="t-credit"), call_id="t-credit")[1]["content"]
            )
    httpx.get(f"{server.url}/stats")
    session = load(server.home, log.save(tmp_path / "s1.jsonl"))
    assert not session.is_imported
    decision = session.turns[1].record.decision
    (trail,) = decision.trails
    assert (trail.hook_original, decision.frozen_messages) == (noisy_log(), 2)
    assert {step.component: step.gate for step in trail.steps}["dedup"] == "needs_wire"
    assert [each.gate for each in decision.levers] == ["not_due"]
    totals = Ledger(PriceBook(), session.turns).totals
    assert totals.total_net == decision.removed_tokens * PriceBook().rates(MODEL).cache_write_5m > 0


def test_a_session_that_ends_with_no_turn_is_not_left_running(server):
    plugin = started(server, "unused")
    plugin.report("state", status="idle")
    plugin.report("end")
    httpx.get(f"{server.url}/stats")
    assert not LaunchedSessions(server.home).find("unused").running


def test_a_session_is_archived_as_it_ends(server, tmp_path):
    log = Scribe("ended")
    log.user("Fix it")
    log.reply("m1", usage={"input_tokens": 250_000}, output=0)
    transcript = log.save(tmp_path / "claude/projects/shop/ended.jsonl")
    plugin = started(server, "ended", transcript=str(transcript))
    turn(plugin, 20_000)
    plugin.report("end")

    def is_reviewed():
        with Archive(server.home, print) as archive:
            return archive.read(str(transcript), "review", Review)

    eventually(is_reviewed)
    shutil.rmtree(tmp_path / "claude")
    (kept,) = billed_sessions(Corpus.everything(server.home), PriceBook())
    assert (kept.id, kept.spend.total.spend) == ("ended", DOLLAR)


def test_a_cold_prompt_is_priced_and_can_be_held_or_compacted_first(home, tmp_path):
    log = Scribe(at=time.time() - 3000)
    log.user("Fix it")
    log.reply("m1", usage={"cache_creation_input_tokens": 200_000}, output=0)
    with proxying(home, NOWHERE, cold_prompt="ask") as proxy:
        plugin = started(proxy, interactive=True, transcript=str(log.save(tmp_path / "s1.jsonl")))
        assert "cache cold, $1.00 to rewrite · $1.00" in plugin.report("tick")["status"]
        answer = plugin.report("prompt")
        assert "writes 200k tokens again: $1.00" in answer["question"]
        assert [bool(plugin.report("choice", choice=each).get("drop")) for each in answer["options"]] == [
            0,
            0,
            1,
        ]
        assert plugin.begin("Go on")
        assert plugin.report("bill")["text"].startswith("$1.00 for 1 turn")


def test_under_a_launch_the_wire_changes_nothing_and_credits_the_plugin(server):
    with answering() as upstream:
        agent = Agent(launched(server, upstream.url, wire=False, pid=os.getpid()), session="both")
        short = offer(started(server, "both", agent.url), noisy_log(1), call_id="t-both")
        agent.send(*exchange(short, call_id="t-both"))
        agent.send(*exchange(noisy_log(2)))  # which the plugin missed
    assert results_of(upstream.calls[-1].body) == [short, noisy_log(2)]
    decision = recorded(server, "both").turns[-1].record.decision
    assert (list(decision.removed), list(decision.would_remove)) == (["extract"], ["extract"])


def test_a_launchs_preset_is_its_own(server):
    lossless = started(server, "lossless", launched(server, NOWHERE, wire=False, pid=1, preset="lossless"))
    assert offer(started(server, "usual"), noisy_log()) != noisy_log() == offer(lossless, noisy_log())


def test_another_programs_calls_pass_unchanged_and_unrecorded(server):
    with answering() as upstream:
        sent = json.dumps(body(exchange(noisy_log()))).encode()
        before = httpx.get(f"{server.url}/stats").json()["requests"]
        httpx.post(f"{launched(server, upstream.url, pid=os.getpid())}/v1/messages", content=sent)
    assert (upstream.calls[0].body, httpx.get(f"{server.url}/stats").json()["requests"]) == (sent, before)


def test_the_socket_needs_the_token_and_outlives_its_folder(home):
    def status(token):
        address = json.loads(address_file(home).read_text())
        with httpx.Client(transport=httpx.HTTPTransport(uds=address["socket"])) as client:
            headers = {"x-cgtui-token": token or address["token"]}
            return client.get("http://localhost/cgtui/status", headers=headers).status_code

    with proxying(home, NOWHERE) as proxy:
        proxy.status()
        assert (status(""), status("wrong")) == (200, 403)
        shutil.rmtree(home.data_dir / "run")
        eventually(lambda: address_file(home).exists() and Path(proxy.run.socket).exists())
        assert status("") == 200


def test_the_server_exits_once_no_client_is_left(home, monkeypatch):
    monkeypatch.setenv("CGTUI_IDLE_SECONDS", "1.5")
    with proxying(home, NOWHERE) as proxy:
        plugin = started(proxy)
        time.sleep(2.5)
        assert proxy.is_up()
        plugin.report("end")
        eventually(lambda: not proxy.is_up())


def test_a_frozen_server_is_replaced_and_can_be_stopped(home):
    with answering() as upstream, proxying(home, upstream.url) as proxy:
        frozen = proxy.status().pid
        os.kill(frozen, signal.SIGSTOP)
        assert Agent(proxy.url).send(*exchange(prose(1))).status_code == 200
        assert proxy.is_up() and proxy.pid != frozen
        for pid in (proxy.pid, proxy.supervisor):
            os.kill(pid, signal.SIGSTOP)
        proxy.stop()
        eventually(lambda: not proxy.is_up())


def test_a_budget_is_announced_in_the_client_once(home):
    live("spender", 5, "busy", **costing(9))
    with proxying(home, NOWHERE, budget={"month_usd": 10}) as proxy:
        plugin, notices = started(proxy, "spender", interactive=True), []
        turn(plugin, 9000)
        eventually(lambda: notices.append(plugin.report("tick").get("notice")) or notices[-1])
        assert notices[-1].startswith("You have used 90% of your month's budget: $9.00 of $10")
        assert not plugin.report("tick").get("notice")
