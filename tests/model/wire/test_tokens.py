import base64
import io
import struct
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfWriter

from cgtui.model.wire.tokens import WEIGHTS, Family, Size, counts, family_of, size_of, size_of_block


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


def document(data):
    source = {"type": "base64", "media_type": "application/pdf", "data": base64.b64encode(data).decode()}
    return {"type": "document", "source": source}


def pdf(pages, padding=0):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(612, 792)
    writer.add_attachment("font", Random(0).randbytes(padding))
    writer.write(file)
    return document(file.getvalue())


def test_a_pdf_is_sized_by_its_pages_wherever_it_stands():
    # The provider's documentation gives about 7,000 tokens for three pages.
    assert size_of_block(pdf(3)).modern == pytest.approx(7000, rel=0.05)
    fetched = {"type": "web_fetch_result", "url": "https://example.com/a.pdf", "content": pdf(30, 10**6)}
    block = {"type": "web_fetch_tool_result", "tool_use_id": "t", "content": fetched}
    assert size_of_block(block).modern == pytest.approx(70_000, rel=0.05)


def test_a_damaged_pdf_is_sized_by_its_bytes_in_silence(caplog):
    assert 10_000 < size_of_block(document(b"%PDF-1.7" + bytes(500_000))).modern < 50_000
    assert not caplog.records


def test_a_document_of_blocks_is_sized_as_its_blocks():
    source = {"type": "content", "content": [{"type": "text", "text": "word " * 9000}]}
    assert size_of_block({"type": "document", "source": source}) == size_of("word " * 9000)


def test_a_gateway_s_spelling_keeps_the_tokenizer():
    assert family_of("Claude-4.6-Opus") is family_of("databricks-claude-opus-4-6") is Family.CLASSIC


def test_a_long_text_counts_as_the_sum_of_its_lines():
    line = "    Total 12.50 € for\tsome words, and more\n"
    assert counts(line * 3000) == [each * 3000 for each in counts(line)]
