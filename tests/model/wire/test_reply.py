import gzip
import json
import zlib

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from cgtui.model.wire.reply import ReplyReader
from cgtui.model.wire.usage import Usage, read_usage

START = {
    "input_tokens": 3,
    "cache_read_input_tokens": 2455,
    "cache_creation_input_tokens": 100,
    "cache_creation": {"ephemeral_1h_input_tokens": 100},
    "output_tokens": 1,
}
EVENTS = [
    {"type": "message_start", "message": {"id": "msg_1", "model": "m", "usage": START}},
    {"type": "something_new"},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "日本\u2028語"}},
    {
        "type": "content_block_start",
        "index": 1,
        "content_block": {"type": "tool_use", "id": "t", "name": "Bash"},
    },
    {
        "type": "content_block_delta",
        "index": 1,
        "delta": {"type": "input_json_delta", "partial_json": '{"a":'},
    },
    {
        "type": "content_block_delta",
        "index": 1,
        "delta": {"type": "input_json_delta", "partial_json": '"é"}'},
    },
    {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use"},
        "usage": {"output_tokens": 42, "cache_read_input_tokens": 2455, "input_tokens": None},
    },
]
BILLED = Usage(input=3, cache_read=2455, cache_write_1h=100, output=42)
CONTENT = [
    {"type": "text", "text": "日本\u2028語"},
    {"type": "tool_use", "id": "t", "name": "Bash", "input": {"a": "é"}},
]


def sse(events, newline="\n"):
    lines = (f"event: {each['type']}\ndata: {json.dumps(each, ensure_ascii=False)}\n\n" for each in events)
    return "".join(lines).replace("\n", newline).encode()


def read(*chunks, kind="text/event-stream", encoding=""):
    reader = ReplyReader({"content-type": kind, "content-encoding": encoding})
    for chunk in chunks:
        reader.feed(chunk)
    return reader.finish()


@pytest.mark.parametrize(
    ("encoding", "raw"),
    [
        ("", sse(EVENTS)),
        ("", sse(EVENTS, "\r\n")),
        ("gzip", gzip.compress(sse(EVENTS))),
        ("deflate", zlib.compress(sse(EVENTS))),
        ("zstd", zstandard.compress(sse(EVENTS))),
    ],
    ids=["plain", "crlf", "gzip", "deflate", "zstd"],
)
def test_a_stream_reads_the_same_at_every_split_point(encoding, raw):
    for at in range(len(raw) + 1):
        reply = read(raw[:at], raw[at:], encoding=encoding)
        assert (reply.id, reply.usage, reply.stop_reason) == ("msg_1", BILLED, "tool_use")
        assert reply.message.content == CONTENT


def test_a_plain_reply_is_billed_like_a_streamed_one():
    raw = json.dumps(
        {"type": "message", "content": CONTENT, "usage": START | {"output_tokens": 42}}, indent=1
    )
    assert read(raw.encode(), kind="application/json").usage == BILLED


def test_a_cut_stream_keeps_its_opening_usage_as_a_lower_bound():
    reply = read(sse(EVENTS[:6]))
    assert (reply.usage.cache_read, reply.usage.output, reply.usage.incomplete) == (2455, 1, True)


def test_an_error_inside_a_stream_is_read():
    assert read(sse([EVENTS[0], {"type": "error", "error": {"message": "Overloaded"}}])).error == "Overloaded"


@given(st.binary(), st.sampled_from(["", "gzip", "zstd", "br"]))
def test_what_cannot_be_read_is_unknown_and_never_zero(noise, encoding):
    assert read(b"data: " + noise, encoding=encoding).usage is None


def test_compaction_and_advisor_steps_are_billed_beside_the_reply():
    steps = [
        {"type": "compaction", "input_tokens": 100, "output_tokens": 80},
        {"type": "message", "input_tokens": 5},
        {"type": "advisor_message", "input_tokens": 1000, "model": "other"},
        {"type": "message", "input_tokens": 7},
    ]
    usage = read_usage({"input_tokens": 12, "iterations": steps})
    assert (usage.total("input"), usage.context, usage.extra_steps[1].model) == (1112, 7, "other")


def test_writes_beyond_the_reported_split_are_five_minute_writes():
    usage = read_usage(
        {"cache_creation_input_tokens": 130, "cache_creation": {"ephemeral_1h_input_tokens": 100}}
    )
    assert (usage.cache_write_5m, usage.cache_write_1h) == (30, 100)


@pytest.mark.parametrize("kind", ["text/plain", "application/json", ""])
@pytest.mark.parametrize("opening", [b"", b"\n", b": keep-alive\n\n", b"\xef\xbb\xbf"])
def test_a_stream_is_read_whatever_its_label(kind, opening):
    raw = opening + sse(EVENTS)
    reply, labelled = read(*(raw[at : at + 1] for at in range(len(raw))), kind=kind), read(sse(EVENTS))
    assert reply.usage.output
    assert (reply.id, reply.usage) == (labelled.id, labelled.usage)


def test_a_whole_reply_is_read_though_it_is_labelled_as_a_stream():
    reply = read(b"\n ", b'{"id": "msg_1",\n"usage": {"input_tokens": 7, "output_tokens": 3}}')
    assert (reply.id, reply.usage.input, reply.usage.incomplete) == ("msg_1", 7, False)
