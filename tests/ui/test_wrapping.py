import re

from hypothesis import given
from hypothesis import strategies as st

from cgtui.model.text import plain, safe
from cgtui.report.wrapping import marked, pieces, wrap
from tests.ui.pilot import CONTROLS

LINES = st.text(" ab[/]漢🙂\u0301\t\x1b\x9b") | st.text(st.characters(exclude_characters="\n"))


@given(LINES, st.integers(2, 30))
def test_rows_fit_hold_no_control_and_lose_nothing(line, width):
    rows = list(wrap(plain(line), width))
    assert all(row.cell_len <= width and not CONTROLS.search(row.plain) for row in rows)
    assert "".join(row.plain for row in rows) == safe(line)


def test_a_match_that_runs_over_a_rows_end_is_marked_on_both_rows():
    first, second = pieces(marked(plain("find these words"), re.compile("these words")), 12)
    assert (first.holds_match, second.holds_match) == (True, False)
    assert [span[:2] for piece in (first, second) for span in piece.text.spans] == [(5, 11), (0, 5)]
