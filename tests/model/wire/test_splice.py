import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.splice import Edits, MessageEdit, SystemSplit, as_prewarm, forwarded, splice
from tests.support import assistant, body, exchange, request, user

REMINDER = "\n\n<system-reminder>\n9 tokens left\n</system-reminder>"
texts = st.text(st.characters(exclude_categories=()) | st.sampled_from('"\\{}[],:\n\u2028'), max_size=30)


def read(raw):
    return RequestReader().read(raw)


def result_in(messages, **fields):
    return request(messages, **fields).history.message.blocks[0].result


@given(before=texts, output=texts, form=texts, indent=st.sampled_from([None, 0, 3]), listed=st.booleans())
def test_only_the_candidates_own_bytes_change(before, output, form, indent, listed):
    output = f"<{output}>"
    content = [{"type": "image", "source": {}}, {"type": "text", "text": output}] if listed else output
    data = body([user(before), *exchange(content), assistant(before), user("go")], odd="ODD")
    odd = '[1.10, 1e400, 123456789012345678901234567890, "\\u0041"]'
    raw = json.dumps(data, indent=indent).replace('"ODD"', odd).encode()
    sent = splice(read(raw), Edits({2: MessageEdit(((0, form),))}))
    assert sent == raw.replace(json.dumps(output).encode(), dumps(form))


def test_with_no_edit_the_body_is_the_same_object():
    raw = json.dumps(body([user("hi")]), indent=1).encode()
    assert splice(read(raw), Edits()) is raw


def test_reminders_are_attached_again_as_they_came():
    raw = dumps(body([user("hi"), *exchange("long output" + REMINDER + REMINDER + " \n")]))
    sent = json.loads(splice(read(raw), Edits({2: MessageEdit(((0, "short"),))})))
    assert sent["messages"][2]["content"][0]["content"] == "short" + REMINDER + REMINDER + " \n"


def test_a_results_key_ignores_reminders_whitespace_and_block_form():
    shapes = [
        "out",
        "out \n",
        "out" + REMINDER,
        [{"type": "text", "text": "out"}, {"type": "text", "text": REMINDER}],
    ]
    assert len({result_in([user("hi"), *exchange(shape, call_id="a")]).key for shape in shapes}) == 1


def test_a_placeholder_under_a_real_id_has_another_key():
    keys = {result_in([user("hi"), *exchange(text, call_id="a")]).key for text in ("out", "[No result yet]")}
    assert len(keys) == 2


def test_a_server_tools_result_is_no_candidate():
    block = {
        "type": "web_search_tool_result",
        "tool_use_id": "srv",
        "content": [{"type": "text", "text": "x"}],
    }
    assert result_in([user("hi"), {"role": "assistant", "content": [block]}]) is None


def test_lineage_ignores_marks_reminders_and_thinking_but_not_words():
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    plain = [user("hi"), assistant("ok"), user("go")]
    dressed = [
        user([{"type": "text", "text": REMINDER}, {"type": "text", "text": "hi"}]),
        {"role": "system", "content": "today is Monday"},
        {"role": "assistant", "content": [thinking, {"type": "text", "text": "ok"}]},
        user("go" + REMINDER),
    ]
    assert request(plain, ttl=None).history.lineage == request(dressed).history.lineage
    assert request(plain).history.lineage != request([*plain[:2], user("stop")]).history.lineage


def test_dropped_thinking_takes_its_message_along_if_nothing_else_is_in_it():
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    mixed = {"role": "assistant", "content": [thinking, {"type": "text", "text": "ok"}]}
    parsed = read(
        dumps(body([user("a"), mixed, user("b"), {"role": "assistant", "content": [thinking]}, user("c")]))
    )
    edits = Edits({1: MessageEdit(dropped=(0,)), 3: MessageEdit(dropped=(0,))})
    sent = json.loads(splice(parsed, edits))
    assert (
        sent
        == body([user("a"), assistant("ok"), user("b"), user("c")])
        == forwarded(parsed.request, edits).as_json()
    )


def test_a_split_keeps_the_text_and_the_number_of_marks():
    data = body([user("hi")])
    stable, tail = json.loads(splice(read(dumps(data)), Edits(split=SystemSplit(0, 10))))["system"]
    assert stable["text"] + tail["text"] == data["system"][0]["text"]
    assert ("cache_control" in stable, "cache_control" in tail) == (True, False)


def test_a_prewarm_asks_for_no_output_and_no_stream():
    data = body([user("hi")], stream=True)
    assert json.loads(as_prewarm(dumps(data))) == data | {"max_tokens": 0, "stream": False}


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"[]",
        b'{"model": "m"}',
        b'{"model": "m", "messages": 3}',
        b'{"model": "m", "messages": [3]}',
        b'{"model": "m", "messages": [{"role": "user", "content": [{"type": "text", "text": 1}]}]}',
        b'{"model": "m", "messages": [], "messages": [{"role": "user", "content": "hi"}]}',
        b'{"model": "m", "messages": [], "tools": [1]}',
        b'{"model": "m", "messages": [{"role": "user", "content": "\xff"}]}',
        pytest.param(b'{"model": "m", "messages": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", id="deep"),
        pytest.param(b'{"model": "m", "messages": [' + b"[]," * 2_100_000 + b"[]]}", id="wide"),
    ],
)
def test_what_is_not_a_request_is_a_value_error(raw):
    with pytest.raises(ValueError):
        read(raw)


def test_a_longer_request_shares_its_past_with_the_shorter_one():
    reader, messages = RequestReader(), [user("hi"), *exchange("one")]
    first = reader.read(dumps(body(messages))).request.history
    second = reader.read(dumps(body(messages + exchange("two")))).request.history
    assert second.since(0)[1] is first.parent
    assert second.shared_with(first).depth == 3
