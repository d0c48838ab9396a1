"""Rules for functions and methods that Starlark lacks, or that answer differently in it."""

import ast
import re
import string

from cgtui.programs.sandbox.host import STRING_METHODS
from cgtui.programs.sandbox.repair.facts import ProgramFacts, Rewrite, Rule

# Python's name, and the helper that stands for it.
_FUNCTIONS = {name: name for name in ("divmod", "pow", "repr", "round", "sum")} | {"format": "format_value"}
_MISSING_METHODS = frozenset(
    "add copy difference discard intersection isdisjoint issubset most_common popitem reverse sort "
    "symmetric_difference union".split()
)
# Methods that Starlark has, each with the guard that detects when it would differ from Python's.
_GUARDED_METHODS = {"count": "sequence", "isdigit": "isdigit", "splitlines": "splitlines"} | dict.fromkeys(
    ("isspace", "lstrip", "rsplit", "rstrip", "split", "strip"), "separators"
)
_ITERATING = frozenset("all any enumerate filter list map max min reversed sorted tuple zip".split())
_NEVER_STRINGS = (ast.List, ast.ListComp, ast.Tuple, ast.Dict, ast.GeneratorExp, ast.Lambda, ast.Starred)
_ALPHABETS = "ascii_letters ascii_lowercase ascii_uppercase digits hexdigits punctuation whitespace".split()
_PLAIN_FORMAT = re.compile(r"(?:[^{}]|\{\{|\}\}|\{\w*\})*")


def _function(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    name = facts.builtin(node)
    if name in _FUNCTIONS and not isinstance(facts.parent[node], ast.Call):
        return facts.replace(name, node, f"{facts.py}.{_FUNCTIONS[name]}")
    if not isinstance(node, ast.Call) or not (name := facts.builtin(node.func)):
        return None
    rewrite = facts.replace(name, node, *facts.helper(_FUNCTIONS.get(name, name), *node.args, *node.keywords))
    match name, node.args:
        case _ if name in _FUNCTIONS:
            return rewrite
        case "max" | "min", [_] if any(keyword.arg == "default" for keyword in node.keywords):
            return rewrite
        case "next", [ast.GeneratorExp(), *_]:
            return rewrite
        case "next", [ast.Call(args=[items]) as made, *default] if facts.callee(made) == "iter":
            return facts.replace(name, node, *facts.helper(name, items, *default))
        # Starlark's `filter(None, ...)` drops only None.
        case "filter", [ast.Constant(value=None) as test, _]:
            return facts.replace("filter(None)", test, "bool")
        case "isinstance", [_, ast.Tuple()]:
            return facts.replace("tuple isinstance", node, *rewrite.edits[0].parts)
        case "isinstance", [value, kinds] if facts.builtin(kinds) in ("", "int"):
            return rewrite.only_if("bool or kinds", value, kinds)
        case "str" | "int" | "float", [value] if not isinstance(value, ast.Starred):
            return rewrite.only_if("printed" if name == "str" else "padded", value)
    return None


def _as_value(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Wrap `str` or one of its methods in a lambda, as in `key=str.lower` and `map(str, rows)`."""
    holder = facts.parent.get(node)
    match node:
        case ast.Attribute(value=owner, attr=method) if facts.builtin(owner) == "str":
            return facts.replace("unbound method", node, f"(lambda text, *args: text.{method}(*args))")
        case ast.Name(id="str") if holder and facts.callee(holder) == "map" and facts.builtin(node):
            return facts.replace("str", node, "lambda value: str(value)")
    return None


def _module_member(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    match node:
        case ast.Attribute(value=module, attr=name, ctx=ast.Load()):
            if facts.builtin(module) == "string" and name in _ALPHABETS:
                return facts.replace(f"string.{name}", node, repr(getattr(string, name)))
            if facts.builtin(module) == "math" and name in ("ceil", "floor"):
                return facts.replace(f"math.{name}", node, f"{facts.py}.{name}")
    return None


def _group(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite `match[1]` as `match.group(1)`."""
    match node:
        case ast.Subscript(value=found, slice=group, ctx=ast.Load()) if not isinstance(group, ast.Slice):
            values = facts.values_of(found.id) if isinstance(found, ast.Name) else [found]
            # The value of a loop variable or a parameter is unknown, so it may be a match too.
            if any(map(_finds, facts.nodes if None in values else values)):
                rewrite = facts.replace("match[group]", node, found, ".group(", *facts.listed([group]), ")")
                return rewrite.only_if("match", found)
    return None


def _finds(node: ast.AST | None) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr="search" | "match" | "fullmatch" | "finditer")):
            return True
    return False


def _method(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    match node:
        case ast.Call(func=ast.Attribute(value=receiver, attr=name), args=arguments, keywords=keywords):
            owner = facts.builtin(receiver)
        case _:
            return None
    if (owner, name) == ("dict", "fromkeys"):
        return facts.replace("dict.fromkeys", node, *facts.helper(name, *arguments))
    if owner not in ("", "INPUT"):  # a module
        return None
    rewrite = facts.replace(f".{name}()", node, *facts.helper(name, receiver, *arguments, *keywords))
    if name == "format":
        return _format(rewrite, receiver, [*arguments, *(keyword.value for keyword in keywords)])
    if name == "pop" and len(arguments) == 1 and not isinstance(arguments[0], ast.Constant | ast.Starred):
        return rewrite.only_if("negative", arguments[0])
    if name in STRING_METHODS and (keywords or (name.endswith("swith") and len(arguments) > 1)):
        return rewrite.only_if("string", receiver)
    if name in _GUARDED_METHODS:
        by_default = not arguments or ast.unparse(arguments[0]) == "None" or name in ("count", "splitlines")
        return rewrite.only_if(_GUARDED_METHODS[name], receiver) if by_default else None
    missing = name in _MISSING_METHODS or (name in STRING_METHODS and not name.endswith("swith"))
    return rewrite if missing else None


def _format(rewrite: Rewrite, template: ast.expr, values: list[ast.expr]) -> Rewrite:
    plain = isinstance(template, ast.Constant) and _PLAIN_FORMAT.fullmatch(str(template.value))
    if plain and not any(isinstance(value, ast.Starred) for value in values):
        return rewrite.only_if("printed", *values)
    return rewrite


def _iteration(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite iteration over a string, which Starlark does not allow."""
    if (
        not isinstance(node, ast.expr)
        or isinstance(node, _NEVER_STRINGS)
        or facts.callee(node) not in ("", "str")
    ):
        return None
    match facts.parent[node]:
        case ast.For(iter=iterated) | ast.comprehension(iter=iterated) if iterated is node:
            pass
        case ast.Call(args=arguments) as call if node in arguments and facts.callee(call) in _ITERATING:
            if len(arguments) > 1 and facts.callee(call) in ("max", "min"):
                return None
        case ast.Call(func=ast.Attribute(attr="join" | "extend"), args=[iterated]) if iterated is node:
            pass
        case _:
            return None
    return facts.replace("string iteration", node, *facts.helper("iter", node)).only_if("string", node)


RULES: tuple[Rule, ...] = (_function, _as_value, _module_member, _group, _method, _iteration)
