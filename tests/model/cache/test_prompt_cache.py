import pytest

from cgtui.model.cache.expiry import has_expired
from cgtui.model.cache.models import traits_of
from cgtui.model.cache.prompt_cache import PromptCache
from cgtui.model.wire.usage import Usage
from tests.model.cache.prompts import INSTRUCTIONS, chat, mark, request, text, tool

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
CITED = {"type": "document", "source": {"type": "text", "data": "x"}, "citations": {"enabled": True}}
THOUGHT = {"type": "thinking", "thinking": "Let me see.", "signature": "s"}


def reads(first, second, after=10):
    """How much of the first request the second one reads."""
    cache = PromptCache()
    cache.bill(first, 0)
    parts = {
        0: "nothing",
        first.tools.size.at(first.family): "tools",
        first.head_size.at(first.family): "head",
        first.tokens: "all",
    }
    return parts[cache.bill(second, after).usage.cache_read]


def test_a_turn_reads_the_last_and_writes_what_is_new():
    cache, first, second = PromptCache(), request(chat(1)), request(chat(2))
    assert cache.bill(first, 0, "one") == (Usage(cache_write_5m=first.tokens), None)
    expected = Usage(cache_read=first.tokens, cache_write_5m=second.tokens - first.tokens)
    assert cache.bill(second, 10) == (expected, "one")


def test_each_stretch_is_billed_by_the_mark_that_ends_it():
    mixed = request([[text("question " * 50, "5m"), text("tail")]], None, system=[text(INSTRUCTIONS, "1h")])
    head, tail = mixed.head_size.modern, mixed.history.message.blocks[1].size.modern
    usage = PromptCache().bill(mixed, 0).usage
    assert usage == Usage(input=tail, cache_write_1h=head, cache_write_5m=mixed.tokens - head - tail)


def test_without_a_mark_nothing_is_read_or_written():
    cache, unmarked = PromptCache(), request(chat(1), None)
    cache.bill(request(chat(1)), 0)
    assert cache.bill(unmarked, 1).usage == Usage(input=unmarked.tokens)


def test_a_top_level_mark_falls_on_the_last_block_that_can_carry_one():
    first = request([[text("question " * 50), text("")]], None, **mark("1h"))
    assert PromptCache().bill(first, 0).usage.cache_write_1h == first.tokens
    assert reads(request(chat(1), None, **mark("5m")), request(chat(2), None, **mark("5m"))) == "all"


@pytest.mark.parametrize(("model", "cached"), [("claude-sonnet-4-6", True), ("claude-haiku-4-5", False)])
def test_a_prefix_below_the_models_minimum_is_not_cached(model, cached):
    short = request(["Hello."], model=model)
    assert 1024 < short.tokens < 3500
    assert PromptCache().bill(short, 0).usage.cached == short.tokens * cached


@pytest.mark.parametrize(
    ("ttl", "after", "read"),
    [("5m", 299, "all"), ("5m", 300, "nothing"), ("1h", 3599, "all"), ("1h", 3600, "nothing")],
)
def test_an_entry_lives_for_its_ttl(ttl, after, read):
    assert reads(request(chat(1), ttl), request(chat(2), ttl), after) == read


def test_reading_a_long_prefix_keeps_the_short_ones_inside_it_warm():
    cache = PromptCache()
    for turn in range(1, 8):
        cache.bill(request(chat(turn)), 250 * turn, str(turn))
    rewound = request([*chat(1), "Another reply.", "Another question."])
    assert cache.bill(rewound, 250 * 8).read_from == "1"


def test_writing_a_prefix_anew_does_not_revive_the_expired_ones_inside_it():
    cache, rewound = PromptCache(), request([*chat(1), "Another reply.", "Another question."])
    cache.bill(request(chat(1)), 0)
    cache.bill(request(chat(2)), 400)
    assert cache.bill(rewound, 410).usage.cache_read == rewound.head_size.modern


def test_a_1h_mark_does_not_lengthen_a_live_5m_entry():
    cache = PromptCache()
    cache.bill(request(chat(1)), 0)
    assert cache.bill(request(chat(1), "1h"), 10).usage.cache_write == 0
    assert cache.bill(request(chat(1), "1h"), 400).usage.cache_read == 0


def test_requests_sent_before_the_first_reply_starts_each_pay_the_write():
    cache, same = PromptCache(), request(chat(1))
    written = [cache.bill(same, now, latency=5).usage.cache_write for now in (0, 4, 5)]
    assert written == [same.tokens, same.tokens, 0]


@pytest.mark.parametrize(("added", "read"), [(19, "all"), (20, "head")])
def test_a_read_looks_back_twenty_positions(added, read):
    longer = [*chat(1), "Reply.", [text(f"part {number}") for number in range(added - 1)]]
    assert reads(request(chat(1)), request(longer)) == read


def test_a_run_of_calls_or_of_results_is_one_position():
    calls = [{"type": "tool_use", "id": f"t{n}", "name": "Read", "input": {}} for n in range(30)]
    results = [{"type": "tool_result", "tool_use_id": f"t{n}", "content": "ok"} for n in range(30)]
    assert reads(request(chat(1)), request([*chat(1), calls, results])) == "all"


TOOLS = [tool("Read"), tool("Bash", **mark("5m"))]
ATTRIBUTED = [text("x-anthropic-billing-header: cch=1;"), text(INSTRUCTIONS, "5m")]


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ({"model": "claude-sonnet-5-6"}, "nothing"),
        ({"tools": [tool("Grep"), TOOLS[1]]}, "nothing"),
        ({"system": [text(INSTRUCTIONS + "!", "5m")]}, "tools"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}, *TOOLS]}, "tools"),
        ({"speed": "fast"}, "tools"),
        ({"contents": [*chat(1), "Reply.", [CITED]]}, "tools"),
        ({"contents": [*chat(1), "Reply.", [IMAGE]]}, "head"),
        ({"tool_choice": {"type": "any"}}, "head"),
        ({"thinking": {"type": "adaptive"}}, "head"),
        ({"output_config": {"effort": "high"}}, "head"),
        ({"contents": ["Edited.", *chat(2)[1:]]}, "head"),
        ({"tools": [*TOOLS, tool("Late", defer_loading=True)]}, "all"),
        ({"system": ATTRIBUTED}, "all"),
        ({"max_tokens": 0, "stream": True, "metadata": {"user_id": "u"}}, "all"),
    ],
)
def test_what_each_change_leaves_to_read(change, read):
    changed = request(**{"contents": chat(2), "tools": TOOLS, **change})
    assert reads(request(chat(1), tools=TOOLS), changed) == read


def test_the_order_of_a_calls_arguments_matters():
    def calling(arguments):
        return request(["Go.", [{"type": "tool_use", "id": "t", "name": "Bash", "input": arguments}], "On."])

    assert reads(calling({"a": 1, "b": 2}), calling({"b": 2, "a": 1})) == "head"


@pytest.mark.parametrize(("model", "read"), [("claude-sonnet-4-5", "head"), ("claude-sonnet-4-6", "all")])
def test_an_older_model_strips_thinking_when_the_user_speaks_again(model, read):
    call = {"type": "tool_use", "id": "t", "name": "Read", "input": {}}
    looped = ["Go.", [THOUGHT, call], [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]]
    fields = {"model": model, "thinking": {"type": "enabled", "budget_tokens": 2000}}
    assert reads(request(looped, **fields), request([*looped, "Done.", "Next."], **fields)) == read


@pytest.mark.parametrize(
    ("model", "minimum", "binds"),
    [
        ("claude-opus-5-6", 512, True),
        ("claude-fable-5-1", 512, True),
        ("claude-haiku-5-5", 512, True),
        ("claude-opus-5", 512, False),
        ("claude-sonnet-5", 1024, False),
        ("claude-opus-4-8", 1024, False),
        ("claude-opus-4-7", 2048, False),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", 4096, False),
        ("claude-opus-4-20250514", 1024, False),
        ("claude-haiku-4-5-20251001", 4096, False),
        ("claude-3-7-sonnet-20250219", 1024, False),
        ("claude-saga-5", 512, True),
        ("someone-elses-model", 512, True),
    ],
)
def test_traits(model, minimum, binds):
    assert traits_of(model)[:2] == (minimum, binds)


@pytest.mark.parametrize(
    ("idle", "ttl", "cold"),
    [(359.999, "5m", False), (360, "5m", True), (360, "1h", False), (None, "5m", False), (9999, None, False)],
)
def test_the_predictor_calls_cold_from_the_threshold_on_and_never_without_history(idle, ttl, cold):
    assert has_expired(idle, ttl, margin=60) is cold
