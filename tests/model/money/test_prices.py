import json
import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from pydantic import ValidationError

from cgtui.model.money import listed
from cgtui.model.money.overrides import PriceOverride
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import usd
from cgtui.model.wire.usage import Usage, read_usage

BOOK = PriceBook()
MILLION = 1_000_000


def dollars(model, at=None, book=BOOK, **usage):
    return usd(book.cost(model, Usage(**usage), at))


@pytest.mark.parametrize(
    "model",
    ["claude-opus-4-6", "claude-opus-5-5", "claude-haiku-5-5", "claude-fable-5-2", "claude-sonnet-4-5"],
)
@pytest.mark.parametrize("read", [50_000, 300_000])
@pytest.mark.parametrize("month", [2, 11])
def test_costs_agree_with_the_price_library_across_tiers_and_dates(model, read, month):
    moment = datetime(2026, month, 1, tzinfo=UTC)
    theirs = genai_prices.calc_price(
        genai_prices.Usage(
            input_tokens=read + 1010, cache_read_tokens=read, cache_write_tokens=1000, output_tokens=200
        ),
        model,
        provider_id="anthropic",
        genai_request_timestamp=moment,
    )
    ours = dollars(model, moment.timestamp(), input=10, cache_read=read, cache_write_5m=1000, output=200)
    assert ours == pytest.approx(float(theirs.total_price), abs=1e-12)


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"cache_read": MILLION}, 0.2),
        ({"cache_write_5m": MILLION}, 5),
        ({"cache_write_1h": MILLION}, 8),
        ({"output": MILLION, "fast": True}, 40),
        ({"input": MILLION, "us_only": True, "batch": True}, 2.2),
        ({"web_searches": 3, "batch": True}, 0.03),
    ],
)
def test_each_class_of_usage_has_its_rate(usage, expected):
    assert dollars("claude-opus-5-5", **usage) == expected


def test_fast_mode_cost_six_times_as_much_on_older_models():
    assert dollars("claude-opus-4-7", input=MILLION, fast=True) == 30


@pytest.mark.parametrize(
    "name",
    [
        "claude-opus-5-6[1m]",
        "claude-opus-5-6-20261201",
        "global.anthropic.claude-opus-5-6-20261201-v1:0",
        "anthropic/Claude-Opus-5.6",
        "claude-opus-5-6@20261201",
        "claude-opus-5-6@default",
        "claude-5.6-opus",
        "claude-5.6-opus-high-thinking",
        "databricks-claude-opus-5-6",
        "anthropic--claude-5.6-opus",
        "anthropic/claude-opus-5.6:thinking",
        "claude_opus_5_6-1m",
        "Claude Opus 5.6",
    ],
)
def test_a_decorated_name_has_the_plain_name_s_price(name):
    assert dollars(name, input=MILLION) == 4


@pytest.mark.parametrize(
    "name", ["claude-opus-9", "claude-opus-5-7", "claude-opus-4-10", "qwen-27b-claude-4.6-opus", "llama3", ""]
)
def test_an_unknown_model_is_unpriced_not_free(name):
    assert BOOK.cost(name, Usage(input=5)) is None
    assert BOOK.unpriced(name, Usage()) == {name}


@pytest.mark.parametrize(
    ("name", "price"),
    [
        ("anthropic/claude-3.5-haiku", 0.8),
        ("claude-3-7-sonnet-latest", 3),
        ("claude-4-opus-20250514", 15),
        ("claude-opus-4-0", 15),
        ("anthropic/claude-opus-4.6-fast", 30),
        ("claude-5-opus-fast-thinking", 10),
    ],
)
def test_a_name_gives_the_version_and_the_speed(name, price):
    assert dollars(name, input=MILLION) == price


def test_fast_mode_is_charged_once_and_a_price_for_the_fast_name_is_taken_as_given():
    assert dollars("claude-opus-4.6-fast", input=MILLION, fast=True) == 30
    book = PriceBook({"claude-opus-4.6-fast": PriceOverride(input=20, output=100)})
    assert dollars("anthropic/claude-opus-4.6-fast", book=book, input=MILLION) == 20
    assert dollars("claude-opus-4-6", book=book, input=MILLION) == 5


def test_extra_steps_are_priced_once_at_their_own_model():
    steps = [
        {"type": "compaction", "input_tokens": 100_000},
        {"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 100_000},
        {"type": "advisor_message", "model": "mystery", "input_tokens": 100_000},
        {"type": "message", "input_tokens": 1000},
    ]
    usage = read_usage({"input_tokens": 1000, "iterations": steps})
    assert usd(BOOK.cost("claude-haiku-4-5", usage)) == 0.601
    assert BOOK.unpriced("claude-haiku-4-5", usage) == {"mystery"}


def test_an_override_keeps_the_cache_ratios_that_it_leaves_out():
    half = PriceOverride(input=2, output=10, cache_write_1h=3)
    book = PriceBook({"claude-opus-5-6": half, "local": half})
    assert dollars("claude-opus-5-6[1m]", book=book, cache_read=MILLION) == 0.1
    assert dollars("local", book=book, cache_read=MILLION) == 0.2
    assert dollars("local", book=book, cache_write_1h=MILLION) == 3


@pytest.mark.parametrize("price", [-1, float("nan"), float("inf")])
def test_an_impossible_price_is_refused(price):
    with pytest.raises(ValidationError, match="input"):
        PriceOverride(input=price, output=1)


def test_the_price_library_is_not_imported_until_it_is_needed():
    script = (
        "import sys; from cgtui.model.money.prices import PriceBook; PriceBook().rates('claude-opus-5-6');"
        "sys.exit('genai_prices' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_copy_of_the_list_prices_is_the_library_s():
    copy = json.loads(listed.SNAPSHOT.read_text())
    if copy["version"] != genai_prices.__version__:
        pytest.skip("another version is installed, so the copy is not used")
    assert copy == listed.make_snapshot()
