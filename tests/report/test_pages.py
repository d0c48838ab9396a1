"""`cgtui export` to a page. What was recorded stays text, whatever it looks like."""

from html.parser import HTMLParser

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from cgtui.cli import main
from tests.story import story
from tests.ui.pilot import CONTROLS

SECRET = "ghp_" + "a1B2" * 9
MARKUP = (
    "<script>alert(1)</script> <img src=//example.com/a onerror=alert(1)> ![b](//example.com/b)"
    f" [c](javascript:alert(1)) </pre></details>\n```\n<iframe>\n\x1b[31m {SECRET}"
)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def exported(transcript, suffix, *options):
    """The page as a browser would get it. Markdown goes through a renderer that allows HTML."""
    page = transcript.with_suffix(suffix)
    done = CliRunner().invoke(main, ["export", str(transcript), "-o", str(page), *options])
    assert done.exit_code == 0, done.output
    written = page.read_text("utf-8")
    return Parsed(written if suffix == ".html" else MarkdownIt("commonmark").enable("table").render(written))


@pytest.mark.parametrize("suffix", [".html", ".md"])
def test_a_page_holds_the_verdict_and_the_conversation_without_reminders(tmp_path, suffix):
    page = exported(story(tmp_path), suffix)
    wanted = ["of the $0.53", "Fix the **rounding**.", "pytest -q", "It is fixed now.", "Only checkout does."]
    assert [each for each in wanted if each not in page.text] == []
    assert "Be brief" not in page.text


@pytest.mark.parametrize("suffix", [".html", ".md"])
def test_recorded_markup_stays_text_and_secrets_are_masked(tmp_path, suffix):
    transcript = story(tmp_path, said=MARKUP, answer=MARKUP, output=MARKUP)
    page = exported(transcript, suffix)
    assert page.text.count("<script>alert(1)</script>") >= 2
    assert not page.tags & {"script", "img", "iframe", "link"}
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    assert not CONTROLS.search(page.text)
    assert SECRET not in page.text and SECRET in exported(transcript, suffix, "--no-mask").text
