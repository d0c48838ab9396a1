import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgtui.engine.levers.cachesplit import CacheSplit
from cgtui.engine.levers.contract import Situation
from cgtui.engine.policy import Policy
from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.splice import Edits, splice
from tests.ledger.rehearsal import Rehearsal
from tests.support import assistant, body, request, user

MARK = {"type": "ephemeral"}
STABLE = "Read before you write. " * 100 + "\n"


def decide(request):
    return CacheSplit().decide(Situation(request=request))


def system(text, mark=MARK):
    return [{"type": "text", "text": "Be brief."}, {"type": "text", "text": text, "cache_control": mark}]


@given(
    st.sampled_from(["gitStatus: clean", "Today's date: 2026-03-02", "Today's date is Monday."]),
    st.text(max_size=20),
)
def test_the_text_and_the_number_of_marks_stay_the_same(tail, rest):
    read = RequestReader().read(dumps(body([user("Hi")], system=system(STABLE + tail + rest))))
    sent = json.loads(splice(read, Edits(split=decide(read.request).split)))["system"]
    assert sent == [*system(STABLE), {"type": "text", "text": tail + rest}]


@pytest.mark.parametrize(
    ("fields", "gate"),
    [
        ({"system": system(STABLE)}, "no_volatile_tail"),
        ({"system": system(STABLE + "gitStatus: clean", None)}, "no_volatile_tail"),
        ({"system": system("\ngitStatus: clean")}, "no_volatile_tail"),
        ({"system": system("Hello.\ngitStatus: clean")}, "below_output_floor"),
        ({"system": system(STABLE + "gitStatus: clean"), "ttl": None}, "no_later_mark"),
        ({"system": system(STABLE + "Today's date is Monday.\n" + STABLE)}, "long_tail"),
        ({"system": system(STABLE * 99 + "Today's date is Monday.\n" + STABLE * 9)}, "long_tail"),
        ({"system": system(STABLE + "gitStatus: clean"), "model": "claude-haiku-4-5"}, "too_short_to_cache"),
    ],
)
def test_each_reason_has_its_gate(fields, gate):
    assert decide(request([user("Hi")], **fields)).gate.name == gate


def test_the_split_stays_put_when_the_attribution_block_comes_and_goes():
    blocks = system(STABLE + "gitStatus: clean")
    attribution = {"type": "text", "text": "x-anthropic-billing-header: a"}
    split = decide(request([user("Hi")], system=[attribution, *blocks])).split
    read = RequestReader().read(dumps(body([user("Hi")], system=blocks)))
    assert json.loads(splice(read, Edits(split=split)))["system"][:2] == system(STABLE)


@pytest.mark.parametrize("began_split", [True, False])
def test_a_compaction_that_keeps_replies_goes_on_as_its_session_began(began_split):
    blocks = system(STABLE + "gitStatus: clean")
    session = Rehearsal(Policy(levers=(CacheSplit(),) * began_split)).send(
        request([user("Hi")], system=blocks)
    )
    session.policy = Policy(levers=(CacheSplit(),))
    session.send(request([user("A summary."), assistant("Kept."), user("Go on.")], system=blocks))
    assert [bool(turn.record.decision.split_at) for turn in session.session.turns] == [began_split] * 2
