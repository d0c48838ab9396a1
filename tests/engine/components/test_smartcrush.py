import json

import pytest

from cgtui.engine.components.smartcrush import SmartCrush
from tests.engine.components.samples import envelope, form, gate, tasks
from tests.support import exchange


def test_the_ends_stay_and_the_gap_is_counted():
    form(SmartCrush(), exchange(envelope(tasks(50))))  # which must leave the shared parse as it was
    crushed = json.loads(form(SmartCrush(), exchange(envelope(tasks(50)))))["stdout"]
    assert crushed == {"total": 50, "items": [*tasks(3), "[… 45 items omitted: 4-48]", *tasks(50)[-2:]]}


@pytest.mark.parametrize(
    "change",
    [{"status": "stuck"}, {"title": "Task failed"}, {"owner": None}, {"id": 90_000}, {"priority": {"of": 1}}],
)
def test_an_odd_or_failing_item_stays(change):
    items = tasks(60)
    items[30] |= change
    assert json.loads(form(SmartCrush(), exchange(json.dumps(items))))[3:6] == [
        "[… 27 items omitted: 4-30]",
        items[30],
        "[… 27 items omitted: 32-58]",
    ]


@pytest.mark.parametrize(
    ("field", "good", "bad"), [("ok", True, False), ("error", None, "E17"), ("exit_code", 0, 1)]
)
def test_failures_stay_however_common(field, good, bad):
    items = [task | {field: good if n % 3 else bad} for n, task in enumerate(tasks(60))]
    crushed = json.loads(form(SmartCrush(), exchange(json.dumps(items))))
    assert all(item in crushed for item in items[::3])
    assert items[31] not in crushed


def test_each_reason_has_its_gate():
    assert gate(SmartCrush(min_tokens=1), exchange(envelope(tasks(19)))) == "no_long_array"
    assert gate(SmartCrush(min_tokens=1), exchange(json.dumps(["disk failed"] * 30))) == "mostly_notable"
