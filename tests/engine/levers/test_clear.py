"""The `clear` lever, through the engine to a stand-in that signs thinking and edits as it is told."""

import asyncio
import itertools

import httpx
import pytest

from cgtui.demo.editing import ContextEditor
from cgtui.demo.provider import LoggedRequest, StandIn, error
from cgtui.engine.cache_use import thread_key
from cgtui.engine.components.dedup import Dedup
from cgtui.engine.engine import Engine
from cgtui.engine.levers.clear import BETA, CLEAR_THINKING, CLEAR_USES, UNTRIED, Clear
from cgtui.engine.policy import Conditions, Policy
from cgtui.ledger.cache_review import CacheReview
from cgtui.ledger.ledger import Ledger
from cgtui.model.client import LaunchInfo
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.memory import InMemory
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Source, Turn
from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.splice import splice
from cgtui.model.wire.threads import Thread, ThreadKind
from cgtui.model.wire.usage import read_bill
from cgtui.store.probes import ProbeResults
from tests.advice.sessions import bill
from tests.proxying import Agent, kill, proxying, recorded
from tests.standin import standing_in
from tests.support import MODEL, ORIGINALS, RATES, assistant, body, exchange, noisy_log, prose, user

COLD = 400  # seconds
KEEPS_THINKING = {"edits": [{"type": CLEAR_THINKING, "keep": "all"}]}  # as Claude Code sends it
SMALL = {"enabled": True, "keep_last": 2, "min_tokens": 500}


def clearing(*components, **settings):
    return Policy(components, levers=(Clear(clear=SMALL | settings),))


class Conversation:
    """Eight results in two tool loops, each call with its thinking."""

    def __init__(self, policy=None, editor=None, launch=None):
        self.policy, self.launch = policy or clearing(), launch or LaunchInfo()
        self.provider, self.engine = StandIn(), Engine(InMemory(ORIGINALS))
        self.provider.editor = editor or ContextEditor()
        self.session, self.reader = Session("s", Source.RECORDED), RequestReader()
        self.messages, self.fields = [user("Fix the build.")], {"context_management": KEEPS_THINKING}
        for number in range(8):
            self.step()
            if number == 3:
                self.prompt()

    def step(self, output=None, *, after=5, **call):
        use, result = exchange(output or prose(len(self.messages), 30), **call)
        turn = self.send([{"type": "thinking", "thinking": "Let me look. " * 30}, *use["content"]], after)
        self.messages += [self.reply, result]
        return turn

    def prompt(self):
        turn = self.send("Done.")
        self.messages += [self.reply, user("Go on.")]
        return turn

    def send(self, reply, after=5, kind=ThreadKind.MAIN, more=()):
        provider, thread = self.provider, Thread(kind=kind)
        provider.now += after
        provider.replies.append(reply)
        read = self.reader.read(dumps(body([*self.messages, *more], **self.fields)))
        conditions = Conditions(self.policy, provider.now, thread, "s", rates=RATES, launch=self.launch)
        plan = asyncio.run(self.engine.plan(read.request, conditions))
        headers = {"anthropic-beta": BETA}
        provider.log.append(
            sent := LoggedRequest(provider.now, "/v1/messages", headers, splice(read, plan.edits))
        )
        provider.respond(sent)
        assert not sent.refusal
        usage, self.reply = (
            read_bill(sent.message).usage,
            {"role": "assistant", "content": sent.message["content"]},
        )
        self.engine.settle(plan, usage)
        record = TurnRecord(
            uid=str(len(provider.log)),
            model=MODEL,
            thread=thread,
            started=provider.now,
            usage=usage,
            decision=plan.decision,
        )
        self.session.turns.append(Turn(record, read.request))
        return record

    @property
    def ledger(self):
        return Ledger(PriceBook(), self.session.turns)

    @property
    def misses(self):
        return [
            (miss.finding.cause, miss.finding.by)
            for miss in CacheReview.of(self.session, self.ledger, 60).misses
        ]


def gate(record):
    return record.decision.levers[-1].gate


def assert_held(records):
    assert {record.usage.cleared_tokens for record in records} == {records[0].usage.cleared_tokens} != {0}
    for before, after in itertools.pairwise(records):
        assert after.usage.cache_read == before.usage.cached


READINGS = [
    ContextEditor(*reading)
    for reading in itertools.product(
        ("in steps", "sliding"), ("clearable uses", "all uses"), ("tool loop", "reply")
    )
]


@pytest.mark.parametrize(
    "editor", READINGS, ids=lambda each: f"{each.moves}, {each.counts}, {each.thinking_turn}"
)
def test_a_set_is_made_on_a_cold_cache_and_stands_still_under_every_reading(editor):
    talk = Conversation(clearing(thinking=True), editor)
    assert {gate(turn.record) for turn in talk.session.turns} == {"cache_warm"}
    held = [talk.step(after=COLD), talk.step(), talk.prompt(), talk.step(), talk.step()]
    assert_held(held)
    assert held[0].usage.cleared_uses >= 5
    assert held[0].usage.cleared_thinking
    grown = [talk.step(after=COLD), talk.step(), talk.prompt(), talk.step()]
    assert_held(grown)
    assert grown[0].usage.cleared_uses > held[0].usage.cleared_uses
    assert talk.misses == [("idle_time", "client")] * 2
    assert talk.engine._memory.cache_uses([key := thread_key("s", "main")])[key].state.compactions == 0


@pytest.mark.parametrize("moves", ["in steps", "sliding"])
def test_short_results_and_kept_tools_do_not_move_the_set(moves):
    talk = Conversation(editor=ContextEditor(moves))
    reminded = "ok\n<system-reminder>The file was changed by a linter, so read it again.</system-reminder>"
    assert_held([talk.step("ok", after=COLD), talk.step(tool="Skill"), talk.step(reminded), talk.step()])
    assert talk.provider.log[-1].request.context_edits[0] == KEEPS_THINKING["edits"][0]


def test_where_the_provider_counts_otherwise_it_stands_down_and_is_charged():
    talk = Conversation(editor=ContextEditor("sliding", "all uses"))
    talk.step("ok", after=COLD)
    assert talk.step().usage.cleared_uses == 7
    later = [talk.step(), talk.step(), talk.step(after=COLD)]
    assert [(gate(each), each.usage.cleared_tokens) for each in later] == [("stood_down", 0)] * 3
    assert "moved from 6 tool uses to 7" in later[0].decision.levers[-1].detail
    assert talk.misses[1:3] == [("edited_message", "cgtui")] * 2
    plain = Conversation(Policy())
    for output, after in [("ok", COLD), (None, 5), (None, 5), (None, 5), (None, COLD)]:
        plain.step(output, after=after)
    loss = plain.ledger.totals.spend - talk.ledger.totals.spend
    assert 0 > talk.ledger.totals.total_net == pytest.approx(loss, rel=0.05)


class Deaf(ContextEditor):
    def edit(self, request):
        return request, []


class Silent(ContextEditor):
    def edit(self, request):
        return super().edit(request)[0], []


def test_an_edit_that_the_provider_ignores_is_dropped_and_earns_nothing():
    talk = Conversation(editor=Deaf())
    talk.step(after=COLD)
    assert "cleared nothing" in talk.step().decision.levers[-1].detail
    assert talk.ledger.totals.total_net == 0


def test_where_no_edit_is_reported_the_cache_read_shows_the_drift():
    talk = Conversation(editor=Silent("sliding", "all uses"))
    records = [talk.step(after=COLD), talk.step("ok"), talk.step(), talk.step()]
    assert list(map(gate, records)) == ["", "", "", "stood_down"]


@pytest.mark.parametrize(("losses", "then"), [(1, ""), (2, "stood_down")])
def test_one_entry_that_the_provider_loses_is_no_drift(losses, then):
    talk = Conversation()
    talk.step(after=COLD)
    talk.step()
    for _ in range(losses):
        talk.provider.forget()
        talk.step()
    assert gate(talk.step()) == then


@pytest.mark.parametrize("kind", [ThreadKind.SIDE, ThreadKind.COMPACTION])
def test_a_side_call_takes_the_set_as_it_finds_it(kind):
    talk, asking = Conversation(), [assistant("Done."), user("What happened?")]
    assert not talk.send("Much.", COLD, kind, asking).usage.cleared_tokens
    first = talk.step(after=COLD)
    assert_held([first, talk.send("Much.", 5, kind, asking)])
    assert talk.send("Much.", COLD, kind, asking).usage.cleared_tokens == first.usage.cleared_tokens


@pytest.mark.parametrize(
    "policy", [Policy(), Policy(observe=True, levers=clearing().levers)], ids=["off", "observing"]
)
def test_once_it_is_off_it_lets_go_only_on_a_cold_cache(policy):
    talk = Conversation(clearing(keep_tools=["Grep"]))
    held = [talk.step(after=COLD, tool="Grep")]
    talk.policy = policy
    assert_held([*held, talk.step(tool="Skill"), talk.step()])
    assert gate(talk.step(after=COLD)) == "let_go"
    assert not talk.step().usage.cleared_tokens


def test_it_stands_aside_for_the_clients_own_edit():
    talk = Conversation()
    talk.fields = {"context_management": {"edits": [{"type": CLEAR_USES}]}}
    assert gate(talk.step(after=COLD)) == "client_clears"
    assert talk.provider.log[-1].request.context_edits == [{"type": CLEAR_USES}]


def test_the_client_sees_its_whole_history_well_before_that_reaches_the_limit():
    talk = Conversation(launch=LaunchInfo(limit=12_000))
    records = [talk.step(after=COLD), *(talk.step() for _ in range(9))]
    held = [each.usage for each in records if not gate(each)]
    assert 8000 < held[-1].context + held[-1].cleared_tokens < 9000
    assert gate(records[len(held)]) == gate(talk.step(after=COLD)) == "near_limit"
    assert talk.misses[1] == ("edited_message", "cgtui")


def test_no_pointer_is_left_pointing_at_a_cleared_result():
    talk = Conversation(clearing(Dedup()), ContextEditor("sliding"))
    for output in (prose("twice"), prose("other"), prose("twice")):
        talk.step(output, command=output[:30])
    assert talk.step().decision.removed["dedup"].first
    # The pointer is among the two newest, so its target, the ninth, stays too.
    assert talk.step(prose(1, 30), after=COLD).usage.cleared_uses == 8  # the first result again
    assert not talk.step().decision.removed["dedup"].first


def test_replay_gives_the_bill_of_really_clearing_and_of_really_not(monkeypatch):
    monkeypatch.setattr("cgtui.ledger.simulator.HIDDEN_REREAD_SHARE", 0)  # this agent reads nothing again
    plain, cleared = talks = [Conversation(each, ContextEditor("sliding")) for each in (Policy(), clearing())]
    for talk, after in itertools.product(talks, (COLD, 5, 5, COLD, 5)):
        talk.step(after=after)
    saved = plain.ledger.totals.spend - cleared.ledger.totals.spend
    assert plain.ledger.totals.spend - bill(plain.session, clear=SMALL).total == pytest.approx(
        saved, rel=0.05
    )
    assert bill(cleared.session).total - cleared.ledger.totals.spend == pytest.approx(saved, rel=0.05)


def test_replay_charges_for_reading_a_share_of_what_was_cleared_again():
    talk = Conversation(Policy())
    talk.step(after=COLD)
    last = bill(talk.session, clear=SMALL).steps[-1]
    assert last.extra == round(0.15 * last.sent.hidden) > 0


def test_through_the_proxy_a_set_outlives_a_restart_and_a_400_never_reaches_the_client(home):
    with standing_in() as provider:
        with proxying(home, provider.url, clear=SMALL) as proxy:
            assert proxy.status().obstacles["clear"] == UNTRIED
            ProbeResults().save_with(home, provider.url, {"clear": True}, own="")
            assert "clear" not in proxy.status().obstacles
            agent = Agent(proxy.url, provider, stream=True)
            for number in range(6):
                agent.step(prose(number))
            provider.now += COLD
            agent.step(prose(6))
            first = recorded(proxy).turns[-1].record
            kill(proxy)
        with proxying(home, provider.url) as proxy:
            agent.url = proxy.url
            agent.step(noisy_log())
            assert_held([first, recorded(proxy).turns[-1].record])
            assert BETA in provider.log[-1].headers["anthropic-beta"]

            counted = httpx.post(f"{proxy.url}/v1/messages/count_tokens", json=body(agent.messages[:-2]))
            assert counted.json()["input_tokens"] == provider.log[-2].usage.context

            # The new form is undone first, and then the edit.
            provider.replies += [error(400, "this model does not support the edit")] * 2
            agent.step("ok")
            agent.step("ok")
            assert [each.request.clears_results for each in provider.log[-4:]] == [True, True, False, False]
            assert gate(recorded(proxy).turns[-1].record) == "stood_down"
