from cgtui.engine.components.collapse import Collapse
from tests.engine.components.samples import form, gate, source
from tests.support import exchange


def test_the_ends_and_each_error_stay():
    lines = source(300)
    lines[150] = "error: no such item"
    text = form(Collapse(head_lines=2, tail_lines=1, context_lines=1), exchange("\n".join(lines)))
    gaps = "[… 147 lines omitted: 3-149]", "[… 147 lines omitted: 153-299]"
    assert text.split("\n") == [*lines[:2], gaps[0], *lines[149:152], gaps[1], lines[-1]]


def test_each_reason_has_its_gate():
    assert gate(Collapse(), exchange("one long line " * 2000)) == "few_lines"
    assert gate(Collapse(), exchange("\n".join(source(300)), tool="Agent", prompt="Look")) == "is_a_report"
