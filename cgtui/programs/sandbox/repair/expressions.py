"""Rules for literals and operators."""

import ast
import json
import re
from collections.abc import Iterable

import starlark

from cgtui.programs.sandbox.draft import Part, Span
from cgtui.programs.sandbox.repair.facts import ProgramFacts, Rewrite, Rule, operand

_TYPE_NAMES = {"str": "string"} | {name: name for name in ("bool", "dict", "float", "int", "list", "tuple")}
_COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.Is: "is",
    ast.IsNot: "is not",
}
_READ_TO_THE_END = frozenset(
    "Counter counter dict fromkeys frozenset join list max min set sorted sum tuple".split()
)
_PLAIN_PERCENT = re.compile(r"(?:[^%]|%[sd%])*")


def is_literal(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant | ast.JoinedStr)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _literal(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite adjacent strings, `1_000`, and escapes that Starlark reads differently."""
    if facts.builtin(node) == "__name__":
        return facts.replace("__name__", node, '"__main__"')
    if not isinstance(node, ast.Constant) or type(node.value) not in (str, int, float):
        return None
    source, value = facts.draft.source(node), node.value
    if source[1:-1] == value or source == repr(value):
        return None
    try:
        if (
            starlark.eval(starlark.Module(), starlark.parse("", f"({source})"), starlark.Globals.standard())
            == value
        ):
            return None
    except starlark.StarlarkError:
        pass
    same = _quoted(value) if isinstance(value, str) else repr(value)
    return facts.replace("literal", node, same) if same != source and same != "inf" else None


def _f_string(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    if not isinstance(node, ast.JoinedStr):
        return None
    if facts.pure(*node.values[1:]):
        return facts.replace("f-string", node, *_formatting(node.values, facts.draft.span(node), facts))
    # A value must be written out before a later one can change it.
    span = facts.draft.span(node)
    parts = [part for piece in node.values for part in (" + ", *_formatting([piece], span, facts))]
    return facts.replace("f-string", node, "(", *parts[1:], ")")


def _formatting(pieces: list[ast.expr], within: Span, facts: ProgramFacts) -> list[Part]:
    values: list[ast.expr] = []
    template = _template(pieces, values)
    arguments: list[Part] = []
    for value in map(ast.unparse, values):
        # Reuse the original text where possible, so that an error inside it keeps its column.
        at = facts.draft.text.find("{" + value, *within) + 1
        arguments.append(Span(at, at + len(value)) if at else value)
    return [
        _quoted(template),
        *([".format(", *facts.listed(arguments), ")"] if "{" in template or "}" in template else []),
    ]


def _template(pieces: list[ast.expr], values: list[ast.expr]) -> str:
    template = ""
    for piece in pieces:
        if isinstance(piece, ast.FormattedValue):
            values.append(piece.value)
            conversion = f"!{chr(piece.conversion)}" if piece.conversion > 0 else ""
            spec = (
                f":{_template(piece.format_spec.values, values)}"
                if isinstance(piece.format_spec, ast.JoinedStr)
                else ""
            )
            template += f"{{{conversion}{spec}}}"
        elif isinstance(piece, ast.Constant):
            template += str(piece.value).replace("{", "{{").replace("}", "}}")
    return template


def _generator(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite a generator as a list, where evaluating it all at once cannot change the result."""
    if not isinstance(node, ast.GeneratorExp) or not isinstance(call := facts.parent[node], ast.Call):
        return None
    method = call.func if isinstance(call.func, ast.Attribute) else None
    reader = method.attr if method else facts.callee(call)
    if reader in ("any", "all", "next"):
        same = facts.pure(
            node.elt, *(part for loop in node.generators for part in loop.ifs), *node.generators[1:]
        )
    elif method and reader in ("extend", "update", "tally"):
        growing = call.args[0] if facts.callee(call) else method.value
        same = not _names(ast.walk(growing)) & _names(facts.reach(node))
    else:
        same = reader in _READ_TO_THE_END
    if not same:
        return None
    start, end = facts.draft.span(node)
    listed: list[Part] = ["[", Span(start + 1, end - 1), "]"]
    if end == facts.draft.span(call).end:  # it shares the call's brackets
        listed = ["(", *listed, ")"]
    return facts.replace("generator expression", node, *listed)


def _collection(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite `chain` and `OrderedDict.fromkeys` as helpers, where the result is consumed at once."""
    if not isinstance(node, ast.Call) or not isinstance(call := facts.parent[node], ast.Call):
        return None
    reader = call.func.attr if isinstance(call.func, ast.Attribute) else facts.callee(call)
    name = ast.unparse(node.func).removeprefix("itertools.").removeprefix("collections.")
    if reader not in _READ_TO_THE_END or call.args != [node] or facts.bindings[name.partition(".")[0]]:
        return None
    helper = {"chain": "chain", "OrderedDict.fromkeys": "fromkeys"}.get(name)
    return facts.replace(name, node, *facts.helper(helper, *node.args)) if helper else None


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _comparison(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    match node:
        case ast.Compare(left=left, ops=[_, _, *_] as tests, comparators=rights) if facts.pure(*rights[:-1]):
            parts: list[Part] = []
            for one, test, other in zip([left, *rights], tests, rights, strict=False):
                parts += [" and ", *operand(one), f" {_COMPARISONS[type(test)]} ", *operand(other)]
            return facts.replace("chained comparison", node, "(", *parts[1:], ")")
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() as test], comparators=[right]):
            # In Starlark 1 is not equal to True, so `==` tells these apart exactly as `is` does.
            if ast.unparse(right) in ("None", "True", "False") or facts.callee(left) == "type":
                sign = " == " if isinstance(test, ast.Is) else " != "
                return facts.replace("is", node, *operand(left), sign, *operand(right))
    return None


def _type_name(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite `type(x) == dict`, which is always false in Starlark because `type` returns a string."""
    if (name := facts.builtin(node)) not in _TYPE_NAMES:
        return None
    holder = facts.parent[node]
    if isinstance(holder, ast.Tuple | ast.List):
        holder = facts.parent[holder]
    if isinstance(holder, ast.Compare) and "type" in map(facts.callee, [holder.left, *holder.comparators]):
        return facts.replace("type comparison", node, _quoted(_TYPE_NAMES[name]))
    return None


def _operator(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    match node:
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return facts.replace("power", node, *facts.helper("pow", left, right))
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            rewrite = facts.replace("% formatting", node, *facts.helper("percent", left, right))
            if not isinstance(left, ast.Constant):
                return None if isinstance(right, ast.Constant) else rewrite.only_if("string", left)
            if isinstance(left.value, str):
                return (
                    rewrite.only_if("interpolated", right)
                    if _PLAIN_PERCENT.fullmatch(left.value)
                    else rewrite
                )
        case ast.AugAssign(op=ast.Add(), value=ast.Compare() | ast.Call() as value):
            rewrite = facts.replace("bool as a number", value, "int(", value, ")")
            return None if facts.callee(value) == "int" else rewrite.only_if("bool", value)
    return None


def _starred(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    parts: list[Part] = []
    match node:
        case ast.List(elts=items, ctx=ast.Load()) if any(isinstance(item, ast.Starred) for item in items):
            for item in items:
                parts += (
                    [" + list(", item.value, ")"] if isinstance(item, ast.Starred) else [" + [", item, "]"]
                )
            return facts.replace("unpacking", node, "([]", *parts, ")")
        case ast.Dict(keys=keys, values=values) if None in keys:
            for key, value in zip(keys, values, strict=True):
                parts += [" | {", key, ": ", value, "}"] if key else [" | ", *operand(value)]
            return facts.replace("unpacking", node, "({}", *parts, ")")
    return None


RULES: tuple[Rule, ...] = (
    _literal,
    _f_string,
    _generator,
    _collection,
    _comparison,
    _type_name,
    _operator,
    _starred,
)
