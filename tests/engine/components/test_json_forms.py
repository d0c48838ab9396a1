import json

import pytest

from cgtui.engine.components.format import Format
from cgtui.engine.components.toon import Toon
from tests.engine.components.samples import envelope, form, gate, stock, tasks
from tests.support import exchange, run

NUMBERS = ["1.10", "1e5", "-0.0", "1.0", "123456789012345678901234567890", "1E400", "-0"]


@pytest.mark.parametrize(
    ("text", "components", "share"),
    [
        (envelope(stock(50), indent=4), [Format()], 0.51),
        (envelope(stock(50), indent=4), [Toon()], 0.73),
        (envelope(tasks(50)), [Format()], 0.40),
        (envelope(tasks(50)), [Format(), Toon()], 0.73),
    ],
    ids=["format, nested", "toon, nested", "format, flat", "both, flat"],
)
def test_a_fifty_record_envelope_shrinks(text, components, share):
    trail = run(components, exchange(text))
    assert 1 - trail.tokens_after / trail.tokens >= share
    assert not trail.form.lossy


@pytest.mark.parametrize("wrapped", [False, True])
def test_numbers_stay_as_written(wrapped):
    text = "[\n" + ",\n".join(f'  {{\n    "amount": {n},\n    "text": "{n}"\n  }}' for n in NUMBERS) + "\n]"
    pair = exchange(json.dumps({"stdout": text}) if wrapped else text)
    assert ",".join(f'{{"amount":{n},"text":"{n}"}}' for n in NUMBERS) in form(Format(min_tokens=1), pair)
    assert form(Toon(min_tokens=1), pair).split()[1:] == [f'{n},"{n}"' for n in NUMBERS]


def test_a_stream_of_values_gets_a_line_each_and_never_becomes_an_array():
    stream = "\n".join(json.dumps(task, indent=2) for task in tasks(9))
    assert [json.loads(line) for line in form(Format(), exchange(stream)).split("\n")] == tasks(9)
    assert form(Toon(), exchange(stream)) is None


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1,  "a": 2}',
        '{"a":  NaN}',
        '{"a":  "\\ud83d"}',
        '{"a": 1}\nwarning: stale',
        '{"a": [1, ',
        "[" * 5000,
    ],
)
def test_json_that_would_not_survive_is_left_alone(text):
    assert gate(Format(min_tokens=1), exchange(text)) == "not_json_shaped"


def test_each_reason_has_its_gate():
    assert gate(Format(), exchange(json.dumps(tasks(9), separators=(",", ":")))) == "already_compact"
    assert gate(Format(), exchange(json.dumps(["x" * 600_000]))) == "too_large"
    assert gate(Toon(), exchange(json.dumps([*tasks(9), {"id": 1}]))) == "not_uniform_object_array"


def test_a_form_that_lost_something_does_not_verify():
    assert not Format().restores('{"a":1.1}', '{"a": 1.10}')
    assert not Toon().restores("[2]{a}:\n  1\n  2", '[{"a": 1}, {"a": "2"}]')
