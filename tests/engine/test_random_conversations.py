"""Seeded conversations that do everything a client and a user can, against the signing stand-in."""

import asyncio
import json
import random
import re
from collections import Counter
from pathlib import Path

import httpx
import pytest

from cgtui.demo.provider import StandIn, error
from cgtui.engine.config.load import config_from
from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Source, Turn
from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.message import split_reminders
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.splice import splice
from cgtui.store.forms import StoredMemory
from tests.proxying import KEY, eventually, kill, proxying, recorded, write_config
from tests.standin import standing_in
from tests.support import RATES, body, noisy_log, prose, user

FIRST_SEND = ["dedup", "format", "toon", "extract", "searchfold"]
MODELS = ["claude-opus-5-6", "claude-sonnet-5-6", "claude-sonnet-4-6"]
REMINDER = "\n\n<system-reminder>\ntokens left\n</system-reminder>"


class InProcess:
    """The engine on SQLite, driven as the relay drives it. Restarts are cheap here."""

    def __init__(self, home, provider):
        self.home, self.provider, self.session = home, provider, Session("s1", Source.RECORDED)
        self.restart()

    def restart(self):
        self.engine, self.reader = Engine(StoredMemory(self.home)), RequestReader()

    def configure(self, settings):
        self.policy = config_from(settings).policy()

    def post(self, raw):
        return asyncio.run(self._post(self.reader.read(raw)))

    async def _post(self, parsed):
        uid, now = str(len(self.session.turns)), self.provider.now
        plan = await self.engine.plan(parsed.request, Conditions(self.policy, now, turn=uid, rates=RATES))
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(self.provider), base_url="http://x"
        ) as client:
            response = await client.post("/v1/messages", content=splice(parsed, plan.edits))
            if response.status_code == 400 and (undone := plan.without_provisional_changes()):
                retried = await client.post("/v1/messages", content=splice(parsed, undone.edits))
                plan, response = (undone, retried) if retried.is_success else (plan, response)
        usage = self.provider.log[-1].usage
        if response.is_success:
            self.engine.settle(plan, usage)
        record = TurnRecord(
            uid=uid,
            model=parsed.request.model,
            started=now,
            status=response.status_code,
            usage=usage,
            decision=plan.decision,
        )
        self.session.turns.append(Turn(record, parsed.request))
        return response


class OverSockets:
    def __init__(self, proxy, provider):
        self.proxy, self.provider = proxy, provider
        self.client = httpx.Client(limits=httpx.Limits(max_keepalive_connections=0))

    @property
    def session(self):
        return recorded(self.proxy)

    def restart(self):
        httpx.get(f"{self.proxy.url}/stats")
        kill(self.proxy)
        self.proxy.revive()

    def configure(self, settings):
        write_config(self.proxy.home, **settings)
        wanted = (tuple(settings["pipeline"]), settings["mode"])
        eventually(lambda: ((status := self.proxy.status()).enabled, status.mode) == wanted)

    def post(self, raw):
        headers = {
            "x-api-key": KEY,
            "x-claude-code-session-id": "s1",
            "x-cgtui-clock": str(self.provider.now),
        }
        return self.client.post(f"{self.proxy.url}/v1/messages", content=raw, headers=headers)


class Walk:
    def __init__(self, seed, cgtui, provider, sweeping, upsets=1.0):
        self.random, self.cgtui, self.provider = random.Random(seed), cgtui, provider
        self.sweeping, self.upsets = sweeping, upsets
        self.messages, self.branches = [user(f"Task {seed}.")], []
        self.model, self.calls = MODELS[seed % 3], 0
        self.originals, self.did = {}, Counter()
        self.flip(everything=True)

    def run(self, turns):
        upsets = [
            self.flip,
            self.restart,
            self.fork,
            self.compact,
            self.switch_model,
            self.idle,
            self.fail,
            self.refuse,
        ]
        weights = [3 * self.upsets, 3 * self.upsets, 3, 0.7, 1.5, 3, 2, 2]
        for _ in range(8):
            self.turn()
        self.idle()  # so that every walk that may sweep has a sweep to carry
        for _ in range(turns):
            if self.random.random() < 0.5:
                (upset,) = self.random.choices(upsets, weights)
                self.did[upset.__name__] += 1
                upset()
            self.turn()

    def flip(self, everything=False):
        names = [name for name in FIRST_SEND if everything or self.random.random() < 0.75]
        self.cgtui.configure(
            {
                "pipeline": ["mask", *names] if self.sweeping else names,
                "mode": "sync" if everything or self.random.random() < 0.8 else "observe",
                "components": {"mask": {"keep_last": 1}},
                "sweep": {
                    "cold": True,
                    "break_even": True,
                    "min_tokens": 200,
                    "thinking": "drop" if everything or self.random.random() < 0.7 else "keep",
                },
            }
        )

    def restart(self):
        self.cgtui.restart()

    def fork(self):
        if self.branches:
            self.messages, self.model = self.random.choice(self.branches)

    def compact(self):
        kept = [without_thinking(each) for each in self.messages[1:][-2:]]
        self.messages = [user(f"Summary {self.random.random()}."), *kept]

    def switch_model(self):
        self.model = self.random.choice(MODELS)

    def idle(self):
        self.provider.now += 1000

    def fail(self):
        self.provider.replies.append(error(529, "Overloaded", "overloaded_error"))

    def refuse(self):
        self.provider.replies.extend([error(400, "no")] * self.random.choice([1, 1, 2]))

    def turn(self):
        self.branches.append((self.messages, self.model))
        self.provider.now += 5
        ids = [f"toolu_{self.calls + each}" for each in range(self.random.choice([0, 1, 1, 1, 3]))]
        self.calls += len(ids)
        uses = [
            {"type": "tool_use", "id": each, "name": "Bash", "input": {"command": "make"}} for each in ids
        ]
        self.provider.script = lambda request: [
            {"type": "thinking", "thinking": ""},
            *(uses or [{"type": "text", "text": "ok"}]),
        ]
        raw = dumps(body(self.as_the_model_gets_them(), self.model))
        response = next(each for each in (self.cgtui.post(raw) for _ in range(4)) if each.is_success)
        self.originals |= {each: self.output() for each in ids}
        results = [
            {"type": "tool_result", "tool_use_id": each, "content": self.originals[each]} for each in ids
        ]
        answer = results or f"Go on {self.random.random()}."
        self.messages = [
            *self.messages,
            {"role": "assistant", "content": response.json()["content"]},
            user(answer),
        ]

    def as_the_model_gets_them(self):
        messages = json.loads(json.dumps(self.messages))
        for block in results_in(messages) if self.model == "claude-sonnet-4-6" else ():
            block["content"] += REMINDER
        return messages

    def output(self):
        seed = self.random.randrange(4)
        records = [{"id": each, "name": f"item {each}", "seed": seed} for each in range(40)]
        table, text = json.dumps(records, indent=2), prose(seed)
        return self.random.choice(["ok", noisy_log(seed, 80), table, text, text])


def without_thinking(message):
    content = message["content"]
    return message | {
        "content": content
        if isinstance(content, str)
        else [each for each in content if each["type"] != "thinking"]
    }


def results_in(messages):
    blocks = (block for each in messages if isinstance(each["content"], list) for block in each["content"])
    return [block for block in blocks if block["type"] == "tool_result"]


def check(walk):
    provider, session = walk.provider, walk.cgtui.session
    assert [each.refusal for each in provider.log if each.refusal] == []
    billed = [each for each in provider.log if each.status == 200]
    turns = [turn for turn in session.turns if turn.record.succeeded]
    view, first_forms = SessionForms(session), {}
    for turn, got in zip(turns, billed, strict=True):
        assert view.forwarded(turn).history.id == got.request.history.id
        sent = {
            each["tool_use_id"]: split_reminders(each["content"])[0]
            for each in results_in(json.loads(got.raw)["messages"])
        }
        for call, text in sent.items():
            form = view.form(turn, next(key for key in keys_of(turn) if key.startswith(f"{call}:")))
            if form is None or form.origin != "sweep":
                assert first_forms.setdefault(call, text) == text
            for path in re.findall(r"full output in (\S+)\]", text):
                assert Path(path).read_text() == walk.originals[call]
            if form and form.spliced and (target := form.points_at.partition(":")[0]) in sent:
                assert "full output in" not in sent[target]
        decision = turn.record.decision
        assert sum(tally.first for tally in decision.removed.values()) <= decision.attempted_tokens
        for trail in decision.trails:
            assert not trail.form.spliced or not trail.form.points_at or trail.form.points_at in keys_of(turn)
        if not decision.dropped_thinking:
            assert turn.request.tokens - decision.removed_tokens == pytest.approx(
                got.request.tokens, rel=0.002
            )
    assert any(text != walk.originals[call] for call, text in first_forms.items())
    prices = PriceBook()
    ledger = Ledger(prices, session.turns)
    assert ledger.totals.spend == sum(prices.cost(each.request.model, each.usage) for each in billed)
    assert sum(entry.net for entry in ledger.entries) == sum(
        each.net for each in ledger.totals.components.values()
    )
    return session


def keys_of(turn):
    return [block.result.key for message in turn.request.history for block in message.blocks if block.result]


@pytest.mark.parametrize("sweeping", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_no_form_ever_changes_and_no_signature_is_refused(home, seed, sweeping):
    provider = StandIn()
    walk = Walk(seed, InProcess(home, provider), provider, sweeping)
    walk.run(60)
    assert any(turn.record.decision.sweeps for turn in check(walk).turns) == sweeping


def test_the_same_holds_through_the_real_proxy(home):
    with standing_in() as provider, proxying(home, provider.url, preset="off") as proxy:
        walk = Walk(1, OverSockets(proxy, provider), provider, sweeping=True, upsets=0.5)
        walk.run(90)
        check(walk)
    assert len(walk.did) == 8
