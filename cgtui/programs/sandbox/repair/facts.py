"""The facts about a program that repair rules use, and the `Rewrite` that they return."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cgtui.programs.sandbox.draft import Edit, Part, SourceEdits, Span

_MUTATORS = frozenset(
    "add append clear discard ensure extend insert pop popitem remove reverse "
    "setdefault sort tally update".split()
)
_ATOMS = (ast.Name, ast.Constant, ast.Call, ast.Attribute, ast.Subscript, ast.List, ast.Dict, ast.ListComp)


@dataclass(frozen=True)
class Rewrite:
    """One repair, as the edits that are made together. The first is the one that is shown."""

    name: str
    edits: Sequence[Edit]
    # If set, the repair is made only when an operand turns out to be of this kind at run time.
    runtime_guard: str = ""
    operands: Sequence[ast.expr] = ()

    def only_if(self, runtime_guard: str, *operands: ast.expr) -> "Rewrite":
        return Rewrite(self.name, self.edits, runtime_guard, operands)


class ProgramFacts:
    """A program's syntax tree, with where each name is bound and used."""

    def __init__(self, draft: SourceEdits) -> None:
        self.draft = draft
        self.nodes = list(_outside_f_strings(draft.tree))
        everything = list(ast.walk(draft.tree))
        self.parent = {child: node for node in everything for child in ast.iter_child_nodes(node)}
        self.bindings: dict[str, list[ast.AST]] = defaultdict(list)
        self.uses: dict[str, list[ast.Name]] = defaultdict(list)
        for node in everything:
            match node:
                case ast.Name(id=name, ctx=ast.Load()):
                    self.uses[name].append(node)
                case ast.Name(id=name) | ast.arg(arg=name) | ast.FunctionDef(name=name):
                    self.bindings[name].append(node)
        self.py = "_py" if self.bindings["py"] else "py"

    def replace(self, name: str, old: ast.AST | Span, *new: Part) -> Rewrite:
        return Rewrite(name, [Edit(self.draft.span(old), new)])

    def helper(self, name: str, *arguments: Part) -> list[Part]:
        """A call of one of the prelude's `py` functions."""
        return [f"{self.py}.{name}(", *self.listed(arguments), ")"]

    def listed(self, items: Sequence[Part]) -> list[Part]:
        parts: list[Part] = []
        for item in items:
            bare = isinstance(item, ast.Tuple | ast.NamedExpr)
            parts += [", ", "(", item, ")"] if bare else [", ", item]
        return parts[1:]

    def builtin(self, node: ast.AST) -> str:
        """The name of the built-in that `node` refers to; empty if the program rebinds that name."""
        return node.id if isinstance(node, ast.Name) and not self.bindings[node.id] else ""

    def callee(self, node: ast.AST) -> str:
        """The built-in or helper that `node` calls, whether or not the call was repaired yet."""
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=self.py), attr=name)):
                return name
            case ast.Call(func=ast.Attribute(value=ast.Name(id="collections"), attr=name)):
                return name
            case ast.Call(func=function):
                return self.builtin(function)
        return ""

    def values_of(self, name: str) -> list[ast.expr | None]:
        """The value that each binding assigns to a name; None where it is not a simple assignment."""
        parents = [self.parent[binding] for binding in self.bindings[name]]
        return [node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None for node in parents]

    def reach(self, *nodes: ast.AST) -> Iterator[ast.AST]:
        """Every node that evaluating these nodes may reach, including the program's own functions."""
        pending, seen = list(nodes), set()
        while pending:
            for each in ast.walk(pending.pop()):
                yield each
                if isinstance(each, ast.Name) and each.id not in seen:
                    seen.add(each.id)
                    pending += [node for node in self.bindings[each.id] if isinstance(node, ast.FunctionDef)]
                    pending += [node for node in self.values_of(each.id) if isinstance(node, ast.Lambda)]

    def pure(self, *nodes: ast.AST) -> bool:
        """Whether these nodes have no side effects, so they can be evaluated earlier or more often."""
        return not any(self._has_effect(each) for each in self.reach(*nodes))

    def scope(self, node: ast.AST) -> ast.FunctionDef | ast.Module:
        node = self.parent[node]
        return node if isinstance(node, ast.FunctionDef | ast.Module) else self.scope(node)

    def _has_effect(self, node: ast.AST) -> bool:
        match node:
            case ast.Attribute(attr=name):
                return name in _MUTATORS
            case ast.Call(func=ast.Name(id=name)) if self.bindings[name]:  # it could be any function
                known = zip(self.bindings[name], self.values_of(name), strict=True)
                return not all(
                    isinstance(at, ast.FunctionDef) or isinstance(to, ast.Lambda) for at, to in known
                )
            case ast.Subscript(ctx=ast.Load(), value=ast.Name(id=name)):  # reading may add the key
                return any(value and self.callee(value) == "defaultdict" for value in self.values_of(name))
            case ast.Subscript(ctx=context):
                return not isinstance(context, ast.Load)
        return isinstance(node, ast.NamedExpr | ast.Global | ast.Nonlocal | ast.AugAssign)


Rule = Callable[[ast.AST, ProgramFacts], Rewrite | None]


def operand(node: ast.expr) -> list[Part]:
    """The node's text, in brackets if an operator beside it would need them."""
    return [node] if isinstance(node, _ATOMS) and node.lineno == node.end_lineno else ["(", node, ")"]


def _outside_f_strings(node: ast.AST) -> Iterator[ast.AST]:
    """Every node outside f-strings, outer ones first. Positions inside an f-string are unreliable."""
    yield node
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _outside_f_strings(child)
