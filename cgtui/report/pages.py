"""A session as a page to read, in Markdown or HTML: its verdict, its largest costs and its conversation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import ClassVar

from rich.text import Text

from cgtui.agents.claude.remarks import Remark
from cgtui.engine.config.settings import Config
from cgtui.ledger.anatomy import dissect
from cgtui.ledger.compactions import CompactionBills
from cgtui.ledger.conversation import Conversation, UserPrompt
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.misses import Diagnosis
from cgtui.ledger.sources import sources_of
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.session import Session
from cgtui.model.text import clock, counted, dollars, one_line, plain, project_name, safe
from cgtui.paths import short_id
from cgtui.report import prose
from cgtui.report.context import context_tables
from cgtui.report.passages import Narrator, Passage
from cgtui.report.table import Table
from cgtui.report.verdict import Evidence, Sentence, Verdict

_ROWS = 10  # of each table


@dataclass(frozen=True)
class PromptSection:
    """One prompt with everything that it set off."""

    kind: ClassVar[str] = "prompt section"
    prompt: UserPrompt
    when: str
    figures: list[Text]
    parts: list["Part"]


@dataclass(frozen=True)
class AgentSection:
    """One subagent with its turns."""

    kind: ClassVar[str] = "agent section"
    heading: Passage
    parts: list["Part"]


Part = Passage | PromptSection | AgentSection


@dataclass(frozen=True)
class Page:
    """What a page shows, in either format. Nothing in it is escaped yet."""

    title: str
    facts: str
    verdict: Iterable[Sentence]
    tables: list[Table]  # the last column of each holds bars, which a page leaves out
    conversation: list[Part]


def page_of(session: Session, config: Config, masking_note: str) -> Page:
    ledger = Ledger(config.price_book(), session.turns)
    conversation, totals = Conversation(session, ledger.entries), ledger.totals
    narrator = Narrator(
        conversation,
        SessionForms(session),
        Diagnosis(session, ledger).finding,
        CompactionBills(session, ledger.prices),
    )
    sources = sources_of(dissect(conversation.entries), session.project)
    parts = [part for prompt in conversation.prompts for part in _prompt_parts(narrator, prompt)]
    parts += _ending(narrator)
    facts = (
        dollars(totals.spend if totals.spend or not totals.unpriced else None) + " at list prices",
        counted(sum(isinstance(part, PromptSection) for part in parts), "prompt"),
        counted(len(session.turns), "turn"),
        clock(session.turns[0].record.started, "%d %b %Y") if session.turns else "",
        "simulated" if session.simulated else "",
        masking_note,
    )
    tables = (each for each in context_tables(conversation, sources) if each.rows)
    return Page(
        title=one_line(f"{project_name(session.project) or 'Session'} {short_id(session.id)}").plain,
        facts=" · ".join(filter(None, facts)),
        verdict=Verdict.of(conversation, sources).with_change(session, totals.spend, config).sentences,
        tables=[replace(each, rows=each.rows[:_ROWS]) for each in tables],
        conversation=parts,
    )


def _prompt_parts(narrator: Narrator, prompt: UserPrompt) -> Iterator[Part]:
    said = [Passage("said", prompt.opening, prompt.words)] if prompt.said else []
    parts = [*said, *_turn_parts(narrator, prompt.top), *narrator.closing(prompt)]
    when = " ".join(filter(None, narrator.time_of(prompt)))
    figures = list(filter(None, (narrator.misses(prompt), *narrator.figures(prompt))))
    yield from narrator.events(prompt.opening)
    yield PromptSection(prompt, when, figures, parts)


def _ending(narrator: Narrator) -> Iterator[Part]:
    """What happened after the last turn. A prompt that got no reply has a section too."""
    end, numbers = len(narrator.conversation.entries), count(len(narrator.conversation.prompts) + 1)
    for passage in narrator.events(end):
        if passage.kind == "said":
            prompt = UserPrompt(next(numbers), end, 0, 0, [Remark("typed", passage.text, "", "")])
            yield PromptSection(prompt, "", [plain("no reply", "muted")], [passage])
        else:
            yield passage


def _turn_parts(narrator: Narrator, positions: list[int]) -> Iterator[Part]:
    for position in positions:
        yield from narrator.turn(position)
        for agent in narrator.conversation.started_in(position):
            yield AgentSection(narrator.agent(agent), list(_turn_parts(narrator, agent.positions)))


def as_html(page: Page) -> str:
    """One file with no script, whose own policy forbids it to load anything."""
    import jinja2  # slow to import

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cgtui.report", "."),
        autoescape=True,
        finalize=lambda value: safe(value) if type(value) is str else value,  # markup is a subclass
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    template = templates.get_template("page.html")
    return template.render(page=page, Evidence=Evidence, counted=counted, markdown=prose.as_html)


def as_markdown(page: Page) -> str:
    """Markdown with no HTML in it. A tool call is one line, without its output."""
    sections = [
        f"# {prose.escaped(page.title)}\n\n{prose.escaped(page.facts)}\n",
        "".join(f"- {prose.escaped(sentence.text.plain)}\n" for sentence in page.verdict),
        *map(_markdown_table, page.tables),
        f"## Conversation\n{_markdown_parts(page.conversation)}",
    ]
    return "\n".join(sections)


def _markdown_table(table: Table) -> str:
    headings = table.headings[:-1]
    rows = [
        [heading.lstrip("<") for heading in headings],
        ["---" if heading.startswith("<") else "--:" for heading in headings],
        *([prose.escaped(cell.plain) for cell in row.cells[:-1]] for row in table.rows),
    ]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"## {table.title}\n\n{lines}\n{table.note}\n"


def _markdown_parts(parts: Iterable[Part]) -> str:
    """The parts with a blank line before each, except that consecutive calls make one list."""
    written, in_list = [], False
    for part in parts:
        is_call = isinstance(part, Passage) and part.call is not None
        written += ["" if is_call and in_list else "\n", _markdown_part(part)]
        in_list = is_call
    return "".join(written)


def _markdown_part(part: Part) -> str:
    if isinstance(part, PromptSection):
        facts = " · ".join(filter(None, (part.when, *(figure.plain for figure in part.figures))))
        return f"### Prompt {part.prompt.number} · {prose.escaped(facts)}\n{_markdown_parts(part.parts)}"
    if isinstance(part, AgentSection):
        title = f"**{_escaped_line(part.heading.text)}** · {prose.escaped(part.heading.figures.plain)}"
        lines = f"{title}\n{_markdown_parts(part.parts)}".rstrip("\n").split("\n")
        return "".join(f"> {line}\n" for line in lines)
    if part.call:
        failed = " failed" if part.style else ""
        size = f" ({prose.escaped(part.figures.plain)})" if part.figures else ""
        subject = f" {prose.code_span(part.text)}" if part.text else ""
        return f"- {_escaped_line(part.call.name)}{subject}{failed}{size}\n"
    if part.kind == "reply":
        return f"{prose.as_markdown(part.text)}\n"
    if part.kind == "said":
        return f"{prose.fenced(part.text, 'text')}\n"
    return f"*{_escaped_line(part.text)}*\n"


def _escaped_line(text: str) -> str:
    return prose.escaped(one_line(text).plain)
