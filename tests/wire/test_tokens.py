import base64
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgtui.wire.tokens import WEIGHTS, Family, Size, counts, family_of, size_of, size_of_block


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("claude-3-5-sonnet-20241022", Family.CLASSIC),
        ("claude-sonnet-4-20250514", Family.CLASSIC),
        ("claude-opus-4-6", Family.CLASSIC),
        ("claude-opus-4-7", Family.MODERN),
        ("claude-fable-5", Family.MODERN),
    ],
)
def test_the_family_follows_the_version(model, family):
    assert family_of(model) is family


def test_each_weight_meets_the_count_that_it_is_named_for():
    found = dict(zip(WEIGHTS, counts("def Go():\n  x = 12\t\x1b漢"), strict=True))
    assert found == {
        "lower case": 5,
        "upper case": 1,
        "digits": 2,
        "punctuation": 4,
        "spaces": 5,
        "tabs": 1,
        "newlines": 1,
        "escapes": 1,
        "beyond ASCII": 1,
        "words after a space": 1,
        "other words": 2,
        "runs of digits": 1,
        "runs of punctuation": 2,
        "indents": 1,
    }


@given(st.lists(st.text(st.characters(codec=None)), min_size=2), st.data())
def test_dropping_a_line_never_adds_tokens(lines, data):
    whole = size_of("\n".join(lines))
    del lines[data.draw(st.integers(0, len(lines) - 1))]
    assert size_of("\n".join(lines)).classic <= whole.classic
    assert size_of("\n".join(lines)).modern <= whole.modern


def test_thinking_is_sized_by_its_signature_whether_or_not_its_text_is_shown():
    hidden = {"type": "thinking", "thinking": "", "signature": "s" * 4000}
    assert size_of_block(hidden) == size_of_block(hidden | {"thinking": "A summary."})
    assert 900 < size_of_block(hidden).modern < 1200


@pytest.mark.parametrize(("side", "size"), [(200, Size(54, 54)), (4000, Size(1568, 4784))])
def test_a_png_is_sized_by_its_pixels(side, size):
    head = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", side, side) + bytes(5000)
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(head).decode()}
    assert size_of_block({"type": "image", "source": source}) == size
