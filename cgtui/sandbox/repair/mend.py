"""Apply the rules until none has anything left to say.

A repair is an edit of the text, so comments and layout survive it. It gives CPython's result or an
error, never another result: where that cannot be told, the rule keeps quiet and the program fails.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from cgtui.components.services import Repair
from cgtui.sandbox.draft import Edit, SourceEdits, Span
from cgtui.sandbox.repair import calls, containers, expressions, statements
from cgtui.sandbox.repair.facts import Facts, Mend

_RULES = (*statements.RULES, *containers.RULES, *expressions.RULES, *calls.RULES)
_MAX_PASSES = 100  # each mends one level of nesting
_FENCED = re.compile(
    r"(?P<open>\A.*?^ *```[\w+-]* *\n).*?(?P<close>^ *``` *$.*|\Z)", re.DOTALL | re.MULTILINE
)
_INDENT = re.compile(r"^ *\t[ \t]*", re.MULTILINE)


@dataclass(frozen=True)
class Mended:
    draft: SourceEdits
    guarded: SourceEdits  # the same, but it stops where a doubt turns out to be founded
    repairs: tuple[Repair, ...]
    error: SyntaxError | None = None  # it is not even Python


@lru_cache(64)
def mend(program: str, confirmed: frozenset[str]) -> Mended:
    draft = SourceEdits(re.sub(r"\r\n?", "\n", program.removeprefix("\ufeff")))
    repairs: list[Repair] = []
    for _ in range(_MAX_PASSES):
        try:
            found = list(_mends(draft))
        except SyntaxError as error:
            return Mended(draft, draft, tuple(repairs), error)
        due = _apart([each for each in found if not each.doubt or _site(each, draft) in confirmed])
        if not due:
            return Mended(draft, _guarded(draft, found), tuple(sorted(repairs, key=lambda each: each.line)))
        repairs += [_described(each, draft) for each in due]
        draft = draft.edited(edit for each in due for edit in each.edits)
    raise RecursionError


def _mends(draft: SourceEdits) -> Iterator[Mend]:
    try:
        facts = Facts(draft)
    except SyntaxError:
        if draft is not draft.written or not (fenced := _FENCED.match(draft.text)):
            raise
        yield Mend("code fence", [Edit(Span(*fenced.span(side)), []) for side in ("open", "close")])
        return
    if tabs := _tabs(facts):
        yield Mend("tab indentation", tabs)
        return
    for node in facts.nodes:
        yield from filter(None, (rule(node, facts) for rule in _RULES))


def _tabs(facts: Facts) -> list[Edit]:
    indents = list(_INDENT.finditer(facts.draft.text))
    literals = [facts.draft.span(node) for node in facts.nodes if indents and expressions.is_literal(node)]
    return [
        Edit(Span(*indent.span()), [indent[0].expandtabs(4)])
        for indent in indents
        if not any(start < indent.start() < end for start, end in literals)
    ]


def _apart(mends: list[Mend]) -> list[Mend]:
    """Of those that touch, the first. The next pass finds the others again."""
    chosen: list[Mend] = []
    taken: list[Span] = []
    for each in mends:
        spans = [edit.span for edit in each.edits]
        if not any(new.start <= old.end and old.start <= new.end for new in spans for old in taken):
            chosen.append(each)
            taken += spans
    return chosen


def _site(mend: Mend, draft: SourceEdits) -> str:
    """Names a construct in every draft of its program."""
    return f"{mend.name} {draft.origins[mend.edits[0].span.start]}"


def _described(mend: Mend, draft: SourceEdits) -> Repair:
    span, parts = mend.edits[0]
    line, _ = draft.as_written(span.start)
    return Repair(mend.name, line, draft.source(span).strip(), draft.source(*parts).strip())


def _guarded(draft: SourceEdits, doubts: list[Mend]) -> SourceEdits:
    guards = [(node, each) for each in doubts for node in each.operands]
    guards.sort(key=lambda guard: -draft.span(guard[0]).end)  # of two that start together, the outer first
    return draft.edited(
        edit
        for node, each in guards
        for edit in draft.around(node, f'_doubt("{_site(each, draft)}", "{each.doubt}", (', "))")
    )
