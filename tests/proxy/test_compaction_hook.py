"""The PreCompact hook, run as the client runs it, against a real proxy."""

import asyncio
import json
import os
import subprocess
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest

from cgtui.cli.client.hooks import session_hook_settings
from cgtui.errors import UserError
from cgtui.history.direct import with_levers
from cgtui.history.load import SessionReader
from cgtui.ledger.ledger import Ledger
from cgtui.model.client import ClientSetup, LaunchInfo, is_held_out
from cgtui.model.money.prices import PriceBook
from cgtui.paths import Home
from cgtui.proxy.client import ControlClient
from cgtui.proxy.flags import ProxyFlags
from cgtui.store.launched import LaunchedSessions
from cgtui.store.launches import Launch
from cgtui.ui.launch import live_app
from tests.proxy.raw import NOWHERE
from tests.proxying import proxying
from tests.support import MODEL, body, user
from tests.ui.pilot import SMALL, running, walk

TIMED = ClientSetup(window=67_000, asks_first=True)
INSTRUCTIONS = '{"decision": "block"}'


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    home = Home.at(tmp_path_factory.mktemp("timed"))
    with proxying(home, NOWHERE, compaction_window="300k", compaction_instructions=INSTRUCTIONS) as proxy:
        yield proxy


class Client:
    """A launched client: it writes a transcript, and runs the hook's command."""

    def __init__(self, proxy, folder, **launch):
        self.proxy, self.id, self.prompt = proxy, uuid.uuid4().hex, "first"
        self.transcript = folder / f"{self.id}.jsonl"
        levers = LaunchInfo(**{"setup": TIMED, "direct": True} | launch)
        self.prefix = proxy.register(Launch(NOWHERE, pid=os.getpid(), levers=levers))
        settings = session_hook_settings(proxy.home, proxy.url, self.prefix.rpartition("/")[2])
        self.command = settings["hooks"]["PreCompact"][0]["hooks"][0]["command"]
        self.hook(hook_event_name="SessionStart")
        self._cached, self._row = 0, None

    def write(self, kind, file=None, **row):
        time.sleep(0.002)
        row = {"type": kind, "uuid": uuid.uuid4().hex, "parentUuid": self._row, "sessionId": self.id} | row
        self._row = row["uuid"]
        with Path(file or self.transcript).open("a") as lines:
            print(json.dumps(row | {"timestamp": datetime.now(UTC).isoformat()}), file=lines)

    def turn(self, context, model=MODEL, file=None):
        read, self._cached = self._cached * (context >= self._cached), context
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": context - read}
        self.write("user", file, message={"content": f"Go on to {context}."})
        said = {"id": uuid.uuid4().hex, "model": model, "usage": usage, "stop_reason": "end_turn"}
        self.write("assistant", file, message=said | {"content": [{"type": "text", "text": "Done."}]})
        return self

    def compacted(self):
        metadata = {"trigger": "auto", "preTokens": self._cached}
        self.write("system", subtype="compact_boundary", parentUuid=None, compactMetadata=metadata)

    def hook(self, **event):
        usual = {"hook_event_name": "PreCompact", "trigger": "auto", "prompt_id": self.prompt}
        event = usual | {"session_id": self.id, "transcript_path": str(self.transcript)} | event
        done = subprocess.run(
            self.command, shell=True, input=json.dumps(event), capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def is_held(self, **event):
        return self.hook(**event).startswith('{"decision":"block"')

    def steer(self, **change):
        return asyncio.run(ControlClient(self.proxy).timing(self.id, **change))

    def credit(self, lever="compaction"):
        session = with_levers(SessionReader(self.transcript).session, LaunchedSessions(self.proxy.home))
        return Ledger(PriceBook(), session.turns).totals.levers[lever]


@pytest.fixture
def launch(proxy, tmp_path):
    return lambda **levers: Client(proxy, tmp_path, **levers).turn(20_000)


def test_a_compaction_is_held_until_the_window_is_lowered_and_is_then_credited(launch):
    client = launch().turn(150_000)
    assert (client.is_held(), client.steer().state) == (True, "at 150k of 300k")
    assert client.steer(window="125k").state == "due at 150k"
    assert client.turn(151_000).hook() == f"For the summary: {INSTRUCTIONS}"
    client.compacted()
    assert client.turn(30_000).credit().net < 0
    for more in range(30):
        client.turn(30_001 + more)
    assert (client.credit().acted, client.credit().net > 0) == (1, True)


def test_a_held_out_direct_launch_says_so_in_its_turns(launch):
    client = launch(setup=ClientSetup(), held_out=True, withheld=("cache_ttl",))
    assert client.credit("cache_ttl").gates == {"held_out": 1}


@pytest.mark.parametrize(("subscription", "acted"), [(False, 1), (True, 0)])
def test_a_direct_launchs_long_cache_is_ours_only_where_the_client_had_the_short_one(
    launch, subscription, acted
):
    assert (
        launch(setup=ClientSetup(main_ttl="1h"), subscription=subscription).credit("cache_ttl").acted == acted
    )


async def test_the_inspector_follows_a_direct_launch_and_steers_it(launch, proxy, monkeypatch):
    monkeypatch.setenv("CGTUI_HOME", str(proxy.home.data_dir))
    for earlier in proxy.home.data_dir.glob("launched/*"):
        earlier.unlink()
    client = launch().turn(160_000)
    async with running(live_app(ProxyFlags(proxy.port)), SMALL) as pilot:
        await walk(pilot, ("", "at 160k of 300k"), ("4 < < < <", "Compact sooner*", "due at 160k"))
        assert not await asyncio.to_thread(client.is_held)
        client.compacted()
        client.turn(30_000)
        await walk(pilot, ("", "levers −$", "at 30k of 150k · 1 so"))


def test_a_manual_compaction_goes_ahead_with_the_instructions(launch):
    assert launch().turn(150_000).hook(trigger="manual").endswith(INSTRUCTIONS)


def test_a_second_offer_with_no_reply_between_goes_ahead_uncredited_unless_the_user_interrupted(launch):
    client = launch().turn(150_000)
    assert client.is_held()
    client.prompt = "second"
    assert [client.is_held(), client.is_held()] == [True, False]
    client.compacted()
    assert client.turn(30_000).credit().acted == 0


def test_a_first_offer_after_an_unanswered_request_goes_ahead(launch):
    client = launch().turn(60_000)
    client.write("api-request", id="refused")
    assert not client.is_held()


def test_an_offer_after_a_request_that_failed_in_the_proxy_goes_ahead(launch, proxy):
    client = launch(direct=False).turn(150_000)
    assert client.is_held()
    headers = {"x-claude-code-session-id": client.id, "x-claude-code-request-class": "main"}
    sent = httpx.post(f"{proxy.url}{client.prefix}/v1/messages", json=body([user("Hi.")]), headers=headers)
    assert (sent.status_code, client.turn(150_001).is_held()) == (502, False)


@pytest.mark.parametrize(
    ("error", "held"),
    [("API Error: 529 Overloaded", True), ("API Error: 429 slow down", True), ("Prompt is too long", False)],
)
def test_a_busy_provider_is_no_reason_to_compact(launch, error, held):
    client = launch().turn(90_000)
    assert client.is_held()
    client.write("assistant", isApiErrorMessage=True, message={"model": "<synthetic>", "content": error})
    client.prompt = "second"
    assert client.is_held() == held


@pytest.mark.parametrize(
    "later", [LaunchInfo(direct=True), LaunchInfo(setup=TIMED)], ids=["untimed", "proxied"]
)
def test_a_direct_launchs_credit_outlives_a_resume_with_other_settings(launch, proxy, later):
    client = launch().turn(310_000)
    client.compacted()
    before = client.turn(30_000).credit()
    LaunchedSessions(proxy.home).join(client.id, str(client.transcript), later, os.getpid() + 1)
    assert client.credit() == before and before.acted == 1


def test_a_smaller_model_or_an_unknown_one_lets_it_go_ahead(launch):
    assert not launch().turn(150_000, "claude-sonnet-4-5").is_held()
    client = launch().turn(150_000)
    client.write("user", message={"content": "<command-name>/model</command-name>"})
    assert not client.is_held()


def test_a_subagent_is_timed_by_its_own_size(launch):
    client = launch(window=100_000).turn(150_000)
    (folder := client.transcript.with_suffix("") / "subagents").mkdir(parents=True)
    client.turn(80_000, file=folder / "agent-a1.jsonl")
    assert [client.is_held(agent_id="a1"), client.is_held()] == [True, False]


def test_the_user_can_ask_for_one_compaction_where_the_client_will_offer_it(launch):
    client = launch()
    with pytest.raises(UserError, match="only from 67k, and this session is at 20k"):
        client.steer(compact=True)
    assert client.turn(90_000).steer(compact=True).state == "at the next request"
    assert (client.is_held(), client.steer().compact_next) == (False, False)
    with pytest.raises(UserError, match="not launched with the lever on"):
        launch(setup=ClientSetup()).steer(window="100k")


def test_after_a_compaction_that_did_not_shrink_the_thread_the_lever_stands_down(launch):
    client = launch(window=100_000).turn(150_000)
    assert [client.is_held(), client.turn(140_000).is_held()] == [False, True]
    assert client.steer().state == "stood_down: a compaction at 150k left 140k"


def test_flipped_off_the_client_compacts_at_its_own_window(launch, proxy):
    client = launch(window=100_000, own=ClientSetup(window=400_000)).turn(350_000)
    proxy.steer("flip", {"name": "compaction", "on": False})
    try:
        assert [client.is_held(), client.turn(400_000).is_held()] == [True, False]
    finally:
        proxy.steer("flip", {"name": "compaction", "on": True})


def test_a_saved_window_is_the_configs(launch, proxy):
    client = launch(window=300_000)
    assert [client.steer().own_window, client.steer(save=True).own_window] == [True, False]
    assert "compaction_window: 300k" in proxy.home.config_file.read_text()


def test_with_cgtui_dead_the_hook_says_nothing(launch, proxy):
    client = launch().turn(150_000)
    client.command = client.command.replace(proxy.url, NOWHERE)
    assert client.hook() == ""


def test_a_direct_launchs_prefix_relays_nothing(launch, proxy):
    assert "launch is unknown" in httpx.get(f"{proxy.url}{launch().prefix}/v1/models").text


def test_the_lot_holds_out_about_its_share():
    drawn = [sum(is_held_out(share, "salt", str(n)) for n in range(2000)) for share in (0, 0.2, 1)]
    assert drawn == [0, pytest.approx(400, abs=50), 2000]
