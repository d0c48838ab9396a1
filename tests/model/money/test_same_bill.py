"""One reply costs the same as a stream, a JSON body, a transcript, a wire capture and an export."""

import json

import pytest

from cgtui.history.export import write_export
from cgtui.history.reader import read_session
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import usd
from tests.history.scribe import Scribe, text
from tests.model.wire.test_reply import read, sse
from tests.support import body, user

FABLE, OPUS = "claude-fable-5", "claude-opus-4-8"


def counts(output, fresh=1000, cached=200_000, **fields):
    return {"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": output, **fields}


def tried(model, output, kind="message", **fields):
    return counts(output, type=kind, model=model, **fields)


def handover(category):
    return {"type": "fallback", "trigger": {"type": "refusal", "category": category}}


def fallback(*declined, content=(), **answer):
    steps = [*declined, tried(OPUS, 400, "fallback_message", **answer)]
    usage = counts(400, iterations=steps, **answer)
    return {"model": OPUS, "content": [*content, text("Done.")], "stop_reason": "end_turn", "usage": usage}


def refusal(output, category, *content):
    stop = {"stop_reason": "refusal", "stop_details": {"category": category}}
    return {"model": FABLE, "content": list(content), "usage": counts(output), **stop}


def streamed(message, opening, model=FABLE):
    start = {"type": "message_start", "message": {"id": "m", "model": model, "usage": opening}}
    blocks = [
        {"type": "content_block_start", "index": index, "content_block": block}
        for index, block in enumerate(message["content"])
    ]
    stop = {name: message.get(name) for name in ("stop_reason", "stop_details")}
    return read(sse([start, *blocks, {"type": "message_delta", "delta": stop, "usage": message["usage"]}]))


def transcribed(folder, *messages):
    scribe = Scribe()
    scribe.user("Go.")
    for message in messages:
        scribe.row("assistant", message={"id": "m", **message})
    return scribe.read(folder)


def dollars(reply):
    return usd(PriceBook().cost(reply.model, reply.usage))


@pytest.mark.parametrize(
    ("message", "price"),
    [
        (fallback(tried(FABLE, 600)), 0.355),
        (fallback(tried(FABLE, 0), content=[handover("cyber")]), 0.115),
        (fallback(tried(FABLE, 0), content=[handover("bio")]), 0.325),
        (fallback(tried(FABLE, 600), tried(FABLE, 0)), 0.565),
        (fallback(tried(FABLE, 600), cached=0, cache_creation_input_tokens=200_000), 1.505),
        (fallback(), 0.115),
        (refusal(0, None), 0),
        (refusal(1, "cyber"), 0),
        (refusal(0, "bio"), 0.21),
        (refusal(600, "cyber", text("First,")), 0.24),
    ],
    ids=[
        "declined partway",
        "declined at once",
        "declined at once in a billed category",
        "declined after a server tool",
        "the second model's cache is cold",
        "routed straight to the second model",
        "refused at once",
        "refused with a token for nothing",
        "refused in a billed category",
        "refused partway",
    ],
)
def test_fallbacks_and_refusals_cost_the_same_from_every_source(tmp_path, message, price):
    session = transcribed(tmp_path, message | {"model": FABLE})
    write_export(session, tmp_path / "s.cgtui")
    replies = [
        streamed(message, counts(1)),
        read(json.dumps(message).encode(), kind="application/json"),
        session.turns[0].record,
        read_session(tmp_path / "s.cgtui").turns[0].record,
    ]
    assert [(reply.model, dollars(reply)) for reply in replies] == [(message["model"], price)] * 4


def test_a_wire_capture_prices_each_attempt_at_its_own_model(tmp_path):
    line = {"request": body([user("Go.")], FABLE), "usage": fallback(tried(FABLE, 600))["usage"]}
    (tmp_path / "wire.jsonl").write_text(json.dumps(line))
    assert dollars(read_session(tmp_path / "wire.jsonl").turns[0].record) == 0.355


@pytest.mark.parametrize(("written", "price"), [(0, 0.055), (1000, 0.065)])
def test_zeros_at_the_end_of_a_reply_keep_its_opening_counts(tmp_path, written, price):
    def usage(output, fresh, cached, hour):
        split = {"ephemeral_1h_input_tokens": hour}
        return counts(output, fresh, cached, cache_creation_input_tokens=hour, cache_creation=split)

    opening = {"model": "claude-opus-5", "content": [], "usage": usage(1, 1000, 90_000, written)}
    closing = opening | {"stop_reason": "end_turn", "usage": usage(200, 0, 0, 0)}
    (turn,) = transcribed(tmp_path, opening, closing).turns
    assert dollars(streamed(closing, opening["usage"], "claude-opus-5")) == dollars(turn.record) == price


def test_a_true_zero_after_a_server_s_compaction_is_kept():
    steps = [counts(100, type="compaction"), counts(400, cached=0, type="message")]
    message = {"model": OPUS, "content": [], "usage": counts(400, cached=0, iterations=steps)}
    assert dollars(streamed(message, counts(1), OPUS)) == 0.1225
