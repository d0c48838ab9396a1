"""A reader that remembers must read each body as a new reader would."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgtui.model.wire.message import Message
from cgtui.model.wire.request import RequestReader
from tests.support import assistant, user

POOL = [user("a"), user("a,"), assistant('"messages":['), user("\ud83d 漢"), user([])]
histories = st.lists(st.sampled_from(POOL), max_size=5)


@st.composite
def bodies(draw):
    decoy = {"messages": draw(histories)}
    members = [("model", "m"), ("messages", draw(histories)), ("metadata", decoy), ("system", "s")]
    return json.dumps(dict(draw(st.permutations(members))), indent=draw(st.sampled_from([None, 1]))).encode()


@given(st.lists(bodies(), min_size=2, max_size=12), st.sampled_from([0, 9000, 10**6]))
def test_what_was_read_before_changes_nothing(sent, budget):
    reader = RequestReader(budget)
    for raw in sent + sent:
        body, expected = reader.read(raw), json.loads(raw)
        assert {name: json.loads(raw[start:end]) for name, (start, end) in body.members.items()} == expected
        assert [json.loads(raw[start:end]) for start, end in body.messages] == expected["messages"]
        assert [each.raw for each in body.request.history] == [raw[start:end] for start, end in body.messages]


@pytest.mark.parametrize("ending", ["]}", ",]}", "null]}", '{"role":"user","content":"b"}]'])
def test_a_known_start_does_not_excuse_a_malformed_end(ending):
    reader, start = RequestReader(), f'{{"model":"m","messages":[{json.dumps(user("a"))},'
    reader.read(f"{start}{json.dumps(user('b'))}]}}".encode())
    with pytest.raises(ValueError):
        reader.read((start + ending).encode())


def test_a_conversation_at_work_is_parsed_once_and_an_idle_one_is_forgotten():
    reader = RequestReader(budget=0)

    def read(*messages):
        return reader.read(json.dumps({"model": "m", "messages": messages}).encode()).request.history

    idle, working = read(user("idle")), read(user("working"))
    for number in range(9):
        read(user(f"another {number}"))
        before, working = working, read(user("working"), *[assistant("on")] * (number + 1))
        assert working.parent is before
    assert read(user("idle")) is not idle


@pytest.mark.parametrize(
    ("fields", "failed"),
    [({"is_error": True}, True), ({"status": "failed"}, True), ({"status": "running"}, False), ({}, False)],
)
def test_a_result_is_an_error_by_its_flag_or_its_status(fields, failed):
    block = {"type": "tool_result", "tool_use_id": "t", "content": "exit 2", **fields}
    assert Message.of({"role": "user", "content": [block]}).blocks[0].result.is_error is failed
