"""A session as a page to read, in Markdown or in HTML: its verdict, its dearest parts, its conversation."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from html import escape
from importlib.resources import files

from rich.text import Text

from cgtui.engine.config.settings import Config
from cgtui.ledger.anatomy import dissect
from cgtui.ledger.conversation import Conversation, UserPrompt
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.misses import Diagnosis
from cgtui.ledger.sources import sources_of
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.session import Session
from cgtui.model.text import clock, counted, dollars, one_line, project_name, safe
from cgtui.report import prose
from cgtui.report.context import context_tables
from cgtui.report.passages import Narrator, Passage
from cgtui.report.table import Table
from cgtui.report.verdict import Evidence, Sentence, Verdict

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_ROWS = 10  # of each table
_LONGEST_OUTPUT = 3000  # characters


class SessionPage(ABC):
    """What a page holds, and in which order. A subclass writes and escapes each part."""

    def __init__(self, session: Session, config: Config) -> None:
        self._session, self._config = session, config
        self._ledger = Ledger(config.price_book(), session.turns)
        self._conversation = Conversation(session, self._ledger.entries)
        finding = Diagnosis(session, self._ledger).finding
        self._narrator = Narrator(self._conversation, SessionForms(session), finding)

    def text(self, masking: str) -> str:
        session, conversation, totals = self._session, self._conversation, self._ledger.totals
        sources = sources_of(dissect(conversation.entries), session.project)
        verdict = Verdict.of(conversation, sources).with_change(session, totals.spend, self._config)
        title = one_line(f"{project_name(session.project) or 'Session'} {session.id[:8]}").plain
        facts = (
            dollars(totals.spend if totals.spend or not totals.unpriced else None) + " at list prices",
            counted(len(conversation.prompts), "prompt"),
            counted(len(session.turns), "turn"),
            clock(session.turns[0].record.started, "%d %b %Y") if session.turns else "",
            "simulated" * session.simulated,
            masking,
        )
        tables = [replace(each, rows=each.rows[:_ROWS]) for each in context_tables(conversation, sources)]
        parts = [
            self.verdict(verdict.sentences),
            *(self.table(table) for table in tables if table.rows),
            self.heading("Conversation"),
            *map(self._prompt, conversation.prompts),
            *map(self.passage, self._narrator.events(len(session.turns))),
        ]
        return self.document(title, " · ".join(filter(None, facts)), parts)

    def _prompt(self, prompt: UserPrompt) -> str:
        narrator = self._narrator
        said = [Passage("said", prompt.opening, prompt.words)] * bool(prompt.said)
        body = [
            *map(self.passage, said),
            *self._turns(prompt.top),
            *map(self.passage, narrator.closing(prompt)),
        ]
        when = " ".join(filter(None, narrator.time_of(prompt)))
        figures = list(filter(None, (narrator.misses(prompt), *narrator.figures(prompt))))
        return "".join(map(self.passage, narrator.events(prompt.opening))) + self.prompt(
            prompt, when, figures, body
        )

    def _turns(self, positions: list[int]) -> Iterator[str]:
        for position in positions:
            yield from map(self.passage, self._narrator.turn(position))
            for agent in self._conversation.started_in(position):
                yield self.agent(self._narrator.agent(agent), self._turns(agent.positions))

    @abstractmethod
    def document(self, title: str, facts: str, parts: Iterable[str]) -> str: ...
    @abstractmethod
    def heading(self, title: str) -> str: ...
    @abstractmethod
    def verdict(self, sentences: Iterable[Sentence]) -> str: ...
    @abstractmethod
    def table(self, table: Table) -> str: ...
    @abstractmethod
    def prompt(self, prompt: UserPrompt, when: str, figures: list[Text], body: Iterable[str]) -> str: ...
    @abstractmethod
    def agent(self, heading: Passage, body: Iterable[str]) -> str: ...
    @abstractmethod
    def passage(self, passage: Passage) -> str: ...


class MarkdownPage(SessionPage):
    """A page with no HTML in it. A tool call is one line, without its output."""

    def document(self, title: str, facts: str, parts: Iterable[str]) -> str:
        return f"# {prose.escaped(title)}\n\n{prose.escaped(facts)}\n{''.join(parts)}"

    def heading(self, title: str) -> str:
        return f"\n## {title}\n"

    def verdict(self, sentences: Iterable[Sentence]) -> str:
        return "\n" + "".join(f"- {prose.escaped(sentence.text.plain)}\n" for sentence in sentences)

    def table(self, table: Table) -> str:
        headings = table.headings[:-1]  # the last is of bars
        rows = [
            [heading.lstrip("<") for heading in headings],
            ["---" if heading.startswith("<") else "--:" for heading in headings],
            *([prose.escaped(cell.plain) for cell in row.cells[:-1]] for row in table.rows),
        ]
        lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        return f"{self.heading(table.title)}\n{lines}\n{table.note}\n"

    def prompt(self, prompt: UserPrompt, when: str, figures: list[Text], body: Iterable[str]) -> str:
        facts = " · ".join(filter(None, (when, *(figure.plain for figure in figures))))
        return f"\n### Prompt {prompt.number} · {prose.escaped(facts)}\n{self._joined(body)}"

    def agent(self, heading: Passage, body: Iterable[str]) -> str:
        title = f"**{prose.escaped(one_line(heading.text).plain)}** · {prose.escaped(heading.figures.plain)}"
        return "\n" + "".join(
            f"> {line}\n" for line in f"{title}\n{self._joined(body)}".rstrip("\n").split("\n")
        )

    def passage(self, passage: Passage) -> str:
        if passage.call:
            name, failed = prose.escaped(one_line(passage.call.name).plain), " failed" * bool(passage.style)
            size = f" ({prose.escaped(passage.figures.plain)})" if passage.figures else ""
            return f"\n- {name} {prose.code_span(passage.text)}{failed}{size}\n"
        if passage.kind == "reply":
            return f"\n{prose.as_markdown(passage.text)}\n"
        if passage.kind == "said":
            return f"\n{prose.fenced(passage.text, 'text')}\n"
        return f"\n*{prose.escaped(one_line(passage.text).plain)}*\n"

    def _joined(self, parts: Iterable[str]) -> str:
        """Calls that follow each other make one list."""
        joined: list[str] = []
        for part in parts:
            follows = joined and joined[-1].lstrip("\n").startswith("- ") and part.startswith("\n- ")
            joined.append(part[1:] if follows else part)
        return "".join(joined)


class HtmlPage(SessionPage):
    """One file with no script, which its own policy forbids to load anything."""

    def document(self, title: str, facts: str, parts: Iterable[str]) -> str:
        style = files(__package__).joinpath("page.css").read_text("utf-8")
        return (
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{_html(title)}</title>\n<style>\n{style}</style>\n"
            f'<h1>{_html(title)}</h1>\n<p class="muted">{_html(facts)}</p>\n{"".join(parts)}</html>\n'
        )

    def heading(self, title: str) -> str:
        return f'<h2 id="{title.lower()}">{title}</h2>\n'

    def verdict(self, sentences: Iterable[Sentence]) -> str:
        items = []
        for sentence in sentences:
            anchors = {Evidence.PROMPT: f"turn-{sentence.position + 1}", Evidence.FILES: "files"}
            text, anchor = _html(sentence.text.plain), anchors.get(sentence.evidence)
            items.append(f'<li><a href="#{anchor}">{text}</a></li>' if anchor else f"<li>{text}</li>")
        return f'<ul class="verdict">{"".join(items)}</ul>\n'

    def table(self, table: Table) -> str:
        rows = ["".join(f"<th>{heading.lstrip('<')}</th>" for heading in table.headings[:-1])]
        for row in table.rows:
            name, *figures = (_html(cell.plain) for cell in row.cells[:-1])
            name = name if row.turn is None else f'<a href="#turn-{row.turn + 1}">{name}</a>'
            rows.append("".join(f"<td>{cell}</td>" for cell in (name, *figures)))
        body = "".join(f"<tr>{row}</tr>\n" for row in rows)
        note = f'<p class="muted">{table.note}</p>\n'
        return f'{self.heading(table.title)}<table class="figures">\n{body}</table>\n{note}'

    def prompt(self, prompt: UserPrompt, when: str, figures: list[Text], body: Iterable[str]) -> str:
        facts = "".join(f'<span class="{each.spans[0].style}">{_html(each.plain)}</span>' for each in figures)
        summary = f'<span class="muted">{when}</span><b>{_html(prompt.title)}</b>{facts}'
        return _folded(f'class="prompt" id="turn-{prompt.opening + 1}" open', summary, "".join(body))

    def agent(self, heading: Passage, body: Iterable[str]) -> str:
        summary = f'<b>{_html(heading.text)}</b><span class="muted">{_html(heading.figures.plain)}</span>'
        return _folded('class="agent"', summary, "".join(body))

    def passage(self, passage: Passage) -> str:
        if call := passage.call:
            summary = f'<span class="{passage.style or "accent"}">{_html(call.name)}</span>'
            summary += f'<code>{_html(passage.text)}</code><span class="muted">{passage.figures.plain}</span>'
            output = passage.result.result.text if passage.result and passage.result.result else ""
            texts = filter(None, (call.command, output or "(no text)"))
            return _folded(
                'class="call"', summary, "".join(f"<pre>{_html(_start_of(each))}</pre>" for each in texts)
            )
        if passage.kind == "reply":
            return f'<div class="reply">{prose.as_html(passage.text)}</div>\n'
        return f'<p class="{passage.kind} {passage.style}">{_html(passage.text)}</p>\n'


def _html(text: str) -> str:
    return escape(safe(text))


def _folded(attributes: str, summary: str, body: str) -> str:
    return f"<details {attributes}><summary>{summary}</summary>\n{body}</details>\n"


def _start_of(text: str) -> str:
    more = len(text) - _LONGEST_OUTPUT
    return text if more <= 0 else f"{text[:_LONGEST_OUTPUT]}\n[… {counted(more, 'more character')}]"
