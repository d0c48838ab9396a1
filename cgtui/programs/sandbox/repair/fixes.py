"""Suggests fixes for faults that no repair covers. A fix may change the result, so the user applies it."""

import ast
import re

from cgtui.model.services import Fault, Run
from cgtui.programs.sandbox.draft import Edit, SourceEdits, Span
from cgtui.programs.sandbox.protocol import Fix


def fix_for(run: Run, draft: SourceEdits) -> Fix | None:
    """A fix for a failed run of the repaired program `draft`, or None."""
    if run.line is None or run.column is None:
        return _missing_output(draft) if run.fault is Fault.NOT_A_STRING else None
    place = (run.line, run.column)
    for node in reversed(list(ast.walk(draft.tree))):  # inner nodes first
        if isinstance(node, ast.stmt | ast.expr):
            start, end = draft.span(node)
            holds = draft.as_written(start) <= place <= draft.as_written(end - 1)
            if holds and (found := _fix_at(node, run, draft)):
                return Fix(found[0], draft.edited(found[1]).text)
    return None


def fix_for_syntax(error: SyntaxError, draft: SourceEdits) -> Fix | None:
    """A fix that removes an extra closing bracket, if the program then parses."""
    if not (stray := re.match(r"(?:closing parenthesis|unmatched) '(.)'", error.msg)):
        return None
    at = draft.offset(error.lineno or 1, error.offset or 1)
    without = draft.edited([Edit(Span(at, at + 1), [])])
    try:
        return Fix(f"remove the stray {stray[1]}", without.text) if without.tree.body else None
    except SyntaxError:
        return None


def _missing_output(draft: SourceEdits) -> Fix | None:
    """A fix that sets `OUTPUT`, if the program printed its answer, misnamed it or never called its filter."""
    for node in reversed(draft.tree.body):
        match node:
            case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[answer], keywords=[])):
                edit = Edit(draft.span(node), ["OUTPUT = ", answer])
                return Fix("set OUTPUT to what is printed last", draft.edited([edit]).text)
            case ast.Assign(targets=[ast.Name(id=name)]) if name.lower() in ("output", "result"):
                return Fix(f"set OUTPUT to {name}", f"{draft.text.rstrip()}\nOUTPUT = {name}\n")
            case ast.FunctionDef(name=name, args=ast.arguments(args=[_])):
                return Fix(
                    f"set OUTPUT to {name}(INPUT)", f"{draft.text.rstrip()}\n\nOUTPUT = {name}(INPUT)\n"
                )
    return None


def _fix_at(node: ast.stmt | ast.expr, run: Run, draft: SourceEdits) -> tuple[str, list[Edit]] | None:
    span = draft.span(node)
    guess = re.match(r"Variable `(\w+)` not found, did you mean `(\w+)`", run.message)
    match node:
        case ast.Try() if "`try`" in run.message:
            return "keep the body of the try, and drop its handlers", [Edit(span, [_unwrapped(node, draft)])]
        case ast.GeneratorExp() if "'for'" in run.message:
            return "make it a list", [Edit(span, ["([", Span(span.start + 1, span.end - 1), "])"])]
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() as test], comparators=[right]):
            sign = ") == (" if isinstance(test, ast.Is) else ") != ("
            return (
                ("compare the values", [Edit(span, ["(", left, sign, right, ")"])])
                if "`is`" in run.message
                else None
            )
        case ast.Name(id=name) if guess and name == guess[1]:
            return f"write {guess[2]} for {name}", [Edit(span, [guess[2]])]
        case ast.Assign(value=value) if run.fault is Fault.NOT_A_STRING and "type list" in run.message:
            return "join the list into lines", [Edit(draft.span(value), ['"\\n".join(', value, ")"])]
    return None


def _unwrapped(node: ast.Try, draft: SourceEdits) -> str:
    outer = draft.lead(node)
    blocks = []
    for block in filter(None, (node.body, node.orelse, node.finalbody)):
        text = draft.source(Span(draft.span(block[0]).start, draft.span(block[-1]).end))
        blocks.append(text.replace(f"\n{draft.lead(block[0])}", f"\n{outer}"))
    return f"\n{outer}".join(blocks)
