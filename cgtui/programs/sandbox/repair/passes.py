"""The repair loop, which applies the rules until none has a rewrite left.

A repair edits the text, so comments and layout survive. A repaired program gives CPython's result or an
error. Where a rule cannot be sure of that, it does nothing and the program fails.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from cgtui.model.services import Repair
from cgtui.programs.sandbox.draft import Edit, SourceEdits, Span
from cgtui.programs.sandbox.repair import calls, containers, expressions, statements
from cgtui.programs.sandbox.repair.facts import ProgramFacts, Rewrite

_RULES = (*statements.RULES, *containers.RULES, *expressions.RULES, *calls.RULES)
_MAX_PASSES = 100  # each repairs one level of nesting
_FENCED = re.compile(
    r"(?P<open>\A.*?^ *```[\w+-]* *\n).*?(?P<close>^ *``` *$.*|\Z)", re.DOTALL | re.MULTILINE
)
_INDENT = re.compile(r"^ *\t[ \t]*", re.MULTILINE)


@dataclass(frozen=True)
class RepairedProgram:
    """A program after every repair that applies."""

    draft: SourceEdits
    guarded: SourceEdits  # `draft` with guards, which stop it where another repair is needed
    repairs: tuple[Repair, ...]
    error: SyntaxError | None = None  # set if it is not valid Python either


@lru_cache(64)
def repair(program: str, confirmed: frozenset[str]) -> RepairedProgram:
    draft = SourceEdits(re.sub(r"\r\n?", "\n", program.removeprefix("\ufeff")))
    repairs: list[Repair] = []
    for _ in range(_MAX_PASSES):
        try:
            found = list(_rewrites(draft))
        except SyntaxError as error:
            return RepairedProgram(draft, draft, tuple(repairs), error)
        due = _non_overlapping(
            [each for each in found if not each.runtime_guard or _site(each, draft) in confirmed]
        )
        if not due:
            return RepairedProgram(
                draft, _guarded(draft, found), tuple(sorted(repairs, key=lambda each: each.line))
            )
        repairs += [_described(each, draft) for each in due]
        draft = draft.edited(edit for each in due for edit in each.edits)
    raise RecursionError


def _rewrites(draft: SourceEdits) -> Iterator[Rewrite]:
    try:
        facts = ProgramFacts(draft)
    except SyntaxError:
        if draft is not draft.written or not (fenced := _FENCED.match(draft.text)):
            raise
        yield Rewrite("code fence", [Edit(Span(*fenced.span(side)), []) for side in ("open", "close")])
        return
    if tabs := _tabs(facts):
        yield Rewrite("tab indentation", tabs)
        return
    for node in facts.nodes:
        yield from filter(None, (rule(node, facts) for rule in _RULES))


def _tabs(facts: ProgramFacts) -> list[Edit]:
    indents = list(_INDENT.finditer(facts.draft.text))
    literals = [facts.draft.span(node) for node in facts.nodes if indents and expressions.is_literal(node)]
    return [
        Edit(Span(*indent.span()), [indent[0].expandtabs(4)])
        for indent in indents
        if not any(start < indent.start() < end for start, end in literals)
    ]


def _non_overlapping(rewrites: list[Rewrite]) -> list[Rewrite]:
    """The rewrites that do not overlap an earlier one. The next pass finds the others again."""
    chosen: list[Rewrite] = []
    taken: list[Span] = []
    for each in rewrites:
        spans = [edit.span for edit in each.edits]
        if not any(new.start <= old.end and old.start <= new.end for new in spans for old in taken):
            chosen.append(each)
            taken += spans
    return chosen


def _site(rewrite: Rewrite, draft: SourceEdits) -> str:
    """A key for the construct that a rewrite changes, the same in every draft of the program."""
    return f"{rewrite.name} {draft.origins[rewrite.edits[0].span.start]}"


def _described(rewrite: Rewrite, draft: SourceEdits) -> Repair:
    span, parts = rewrite.edits[0]
    line, _ = draft.as_written(span.start)
    return Repair(rewrite.name, line, draft.source(span).strip(), draft.source(*parts).strip())


def _guarded(draft: SourceEdits, guarded: list[Rewrite]) -> SourceEdits:
    guards = [(node, each) for each in guarded for node in each.operands]
    guards.sort(key=lambda guard: -draft.span(guard[0]).end)  # of two that start together, the outer first
    return draft.edited(
        edit
        for node, each in guards
        for edit in draft.around(
            node, f'_runtime_guard("{_site(each, draft)}", "{each.runtime_guard}", (', "))"
        )
    )
