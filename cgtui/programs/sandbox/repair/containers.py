"""Rules for sets, `Counter` and `defaultdict`, each of which becomes a dict."""

import ast

from cgtui.programs.sandbox.draft import Span
from cgtui.programs.sandbox.repair.facts import ProgramFacts, Rewrite, Rule, operand

_SET_OPERATORS = {ast.BitAnd: "intersection", ast.Sub: "difference", ast.BitXor: "symmetric_difference"}
_DEFAULTS = {"int": "0", "float": "0.0", "str": '""', "list": "[]", "dict": "{}"}
_READ_AS_A_DICT = ("dict", "ensure", "len", "list", "max", "min", "set", "sorted", "most_common", "tally")


def _is_set(node: ast.AST | None, facts: ProgramFacts) -> bool:
    if isinstance(node, ast.Name):
        values = facts.values_of(node.id)
        return any(not isinstance(value, ast.Name) and _is_set(value, facts) for value in values)
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith((".setdefault", ".ensure")):
        return any(_is_set(default, facts) for default in node.args[-1:])
    return isinstance(node, ast.Set | ast.SetComp) or (node is not None and facts.callee(node) == "set")


def _is_shown(node: ast.AST, facts: ProgramFacts) -> bool:
    """Whether the value is printed or asked for its type, which would reveal that it became a dict."""
    match facts.parent[node]:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return any(_is_shown_here(use, facts) for use in facts.uses[name])
    return _is_shown_here(node, facts)


def _is_shown_here(node: ast.AST, facts: ProgramFacts) -> bool:
    match holder := facts.parent[node]:
        case ast.FormattedValue() | ast.BinOp(op=ast.Mod()) | ast.Call(func=ast.Attribute(attr="format")):
            return True
    return facts.callee(holder) in ("isinstance", "print", "repr", "str", "type")


def _set(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    match node:
        case ast.Set() | ast.SetComp() if not _is_shown(node, facts):
            start, end = facts.draft.span(node)
            return facts.replace("set", node, f"{facts.py}.set([", Span(start + 1, end - 1), "])")
        case ast.Call(func=function, args=items) if facts.builtin(function) in ("set", "frozenset"):
            return (
                None if _is_shown(node, facts) else facts.replace("set", node, *facts.helper("set", *items))
            )
        case ast.Call(func=ast.Attribute(value=members, attr="update" | "remove" as name), args=items):
            rewrite = facts.replace("set", node, *facts.helper(name, members, *items))
            if facts.builtin(members):
                return None
            return rewrite if _is_set(members, facts) else rewrite.only_if("set", members)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _SET_OPERATORS:
            if not any(
                isinstance(side, ast.Constant) or facts.callee(side) == "len" for side in (left, right)
            ):
                parts = facts.helper(_SET_OPERATORS[type(sign)], left, right)
                return facts.replace("set operator", node, *parts).only_if("collection", left)
    return None


def _default_dict(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite a `Counter` or `defaultdict` as a dict: first each use of its default, then the constructor."""
    kind = facts.callee(node)
    if kind not in ("Counter", "defaultdict") or not isinstance(node, ast.Call) or node.keywords:
        return None
    default = "0" if kind == "Counter" else _default(node, facts)
    holder = facts.parent[node]
    uses: list[ast.expr] = [node]
    if isinstance(holder, ast.Assign) and isinstance(name := holder.targets[0], ast.Name):
        if len(holder.targets) > 1 or len(facts.bindings[name.id]) > 1:
            return None
        uses = list(facts.uses[name.id])
    if default is None or not all(_works_as_dict(use, facts) for use in uses):
        return None
    for use in uses:
        if use not in facts.nodes:
            return None  # inside an f-string, which is repaired first
        if rewrite := _with_default(use, kind, default, facts):
            return rewrite
    return facts.replace(kind, node, *(facts.helper("counter", *node.args) if kind == "Counter" else ["{}"]))


def _default(call: ast.Call, facts: ProgramFacts) -> str | None:
    match call.args:
        case [ast.Lambda(body=body)] if not any(isinstance(each, ast.Name) for each in ast.walk(body)):
            return ast.unparse(body)
        case [factory] if facts.builtin(factory) == "set":
            return "set()"
        case [factory] if facts.builtin(factory) in _DEFAULTS:
            return _DEFAULTS[facts.builtin(factory)]
    return None


def _works_as_dict(use: ast.expr, facts: ProgramFacts) -> bool:
    """Whether a dict can stand in at this use. It cannot if the value is printed, copied or aliased."""
    match holder := facts.parent[use]:
        case ast.Attribute(attr=name):
            return name != "copy"
        case ast.Subscript() | ast.For() | ast.comprehension() | ast.If() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.Compare(ops=[ast.In() | ast.NotIn()]):
            return True
    return facts.callee(holder) in _READ_AS_A_DICT or (
        isinstance(holder, ast.Call) and ast.unparse(holder.func) == "json.dumps"
    )


def _with_default(use: ast.expr, kind: str, default: str, facts: ProgramFacts) -> Rewrite | None:
    holder = facts.parent[use]
    outer = facts.parent[holder]
    if isinstance(holder, ast.Subscript) and holder.value is use:
        read = facts.helper("ensure", use, holder.slice, default)
        if kind == "Counter":
            read = [use, ".get(", *facts.listed([holder.slice, default]), ")"]
        if isinstance(holder.ctx, ast.Load):
            return facts.replace(kind, holder, *read)
        if (
            isinstance(outer, ast.AugAssign)
            and isinstance(outer.op, ast.Add)
            and "[" not in default
            and facts.pure(holder.slice)
        ):
            return facts.replace(kind, outer, holder, " = ", *read, " + ", *operand(outer.value))
    if kind == "Counter" and isinstance(outer, ast.Call) and ast.unparse(holder).endswith(".update"):
        return facts.replace(kind, outer, *facts.helper("tally", use, *outer.args, *outer.keywords))
    return None


RULES: tuple[Rule, ...] = (_set, _default_dict)
