"""Rules for statements that Starlark lacks."""

import ast
import re
from collections.abc import Iterable, Iterator

from cgtui.programs.sandbox.draft import Edit, Part, Span
from cgtui.programs.sandbox.repair.facts import ProgramFacts, Rewrite, Rule, operand

_PROVIDED = ("re", "json")
_CATCHES_VALUE_ERROR = {"BaseException", "Exception", "ValueError"}
_REST_OF_LINE = re.compile(r" *(?:\n|(?=#))")
_ELSE = re.compile(r"^ *(else)\b", re.MULTILINE)
_CONDITIONAL = (ast.BoolOp, ast.IfExp, ast.Lambda, ast.comprehension, ast.JoinedStr)


def _import(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Remove an import of a module that the sandbox provides, or whose names are no longer used."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return None
    aliases = []
    for alias in node.names:
        path = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        name = alias.asname or alias.name.partition(".")[0]
        if name == "*" or (facts.uses[name] and path.partition(".")[0] not in _PROVIDED):
            return None
        if facts.uses[name] and name != path:
            aliases.append(f"{name} = {path}")
    if aliases:
        return facts.replace("import", node, "; ".join(aliases))
    return Rewrite("import", [_removal(node, facts)])


def _removal(node: ast.stmt, facts: ProgramFacts) -> Edit:
    start, end = facts.draft.span(node)
    if not facts.draft.lead(node) and (rest := _REST_OF_LINE.match(facts.draft.text, end)):
        return Edit(Span(start, rest.end()), [])
    return Edit(Span(start, end), ["pass"])


def _annotation(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Remove type annotations, which Starlark would enforce without knowing most Python types."""
    draft = facts.draft
    match node:
        case ast.AnnAssign(value=None):
            return Rewrite("annotation", [_removal(node, facts)])
        case ast.AnnAssign(target=target, annotation=annotation):
            start = draft.span(node).start
            end = draft.text.index("=", draft.span(annotation).end)
            return facts.replace("annotation", Span(start, end), target, " ")
        case ast.arg(arg=name, annotation=ast.expr()):
            return facts.replace("annotation", node, name)
        case ast.FunctionDef(returns=ast.expr() as returns):
            start, end = draft.span(returns)
            arrow = len(draft.text[: draft.text.rindex("->", 0, start)].rstrip())
            return facts.replace("annotation", Span(arrow, draft.text.index(":", end)))
    return None


def _header(node: ast.stmt | ast.ExceptHandler, last: ast.AST | None, facts: ProgramFacts) -> Span:
    """The span from a compound statement's keyword to its colon, which follows the expression `last`."""
    start = facts.draft.span(node).start
    return Span(start, facts.draft.text.index(":", facts.draft.span(last).end if last else start) + 1)


def _while(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    if not isinstance(node, ast.While) or node.orelse:
        return None
    header, first = _header(node, node.test, facts), node.body[0]
    loop: list[Part] = ["for _pass in range(1 << 30):"]  # the step budget runs out long before this ends
    if isinstance(node.test, ast.Constant) and node.test.value:
        return facts.replace("while", header, *loop)
    indent = facts.draft.lead(first)
    if shares_line := bool(indent.strip()):
        indent = facts.draft.lead(node) + "    "
    loop += [f"\n{indent}if not ", *operand(node.test), ": break"]
    if shares_line:
        return facts.replace("while", Span(header.start, facts.draft.span(first).start), *loop, f"\n{indent}")
    return facts.replace("while", header, *loop)


def _loop_else(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    if not isinstance(node, ast.For | ast.While) or not node.orelse:
        return None
    draft = facts.draft
    keyword = _ELSE.search(draft.text, draft.span(node.body[-1]).end)
    assert keyword is not None
    flag = f"_finished{draft.as_written(draft.span(node).start)[0]}"
    edits = [Edit(Span(*keyword.span(1)), [f"if {flag}"]), draft.before(node, f"{flag} = True")]
    return Rewrite(
        "loop else", edits + [draft.before(each, f"{flag} = False") for each in _breaks(node.body)]
    )


def _breaks(block: Iterable[ast.AST]) -> Iterator[ast.Break]:
    """The `break` statements that leave the loop with this body."""
    for node in block:
        if isinstance(node, ast.Break):
            yield node
        yield from _breaks(
            node.orelse if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node)
        )


def _try(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite a `try` as an `if` that checks whether the text parses or the item exists."""
    match node:
        case ast.Try(body=[first, *_], handlers=[handler], orelse=[], finalbody=[]):
            call = _parser_call(first, facts)
        case _:
            return None
    if call is None or (handler.name and facts.uses[handler.name]):
        return None
    parser = call.func.attr if isinstance(call.func, ast.Attribute) else facts.callee(call)
    catches = _CATCHES_VALUE_ERROR | ({"JSONDecodeError"} if parser == "loads" else set())
    caught = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    if not any(kind is None or ast.unparse(kind).rpartition(".")[2] in catches for kind in caught):
        return None
    text = call.args[0]
    test: list[Part]
    match call.func:
        case ast.Attribute(value=items, attr="index"):
            test = [*operand(text), " in ", *operand(items)]
        case ast.Attribute():
            test = ["json.valid(", text, ")"]
        case _:
            test = facts.helper("parses", f'"{parser}"', text)
    header, otherwise = _header(node, None, facts), _header(handler, handler.type, facts)
    return Rewrite("try", [Edit(header, ["if ", *test, ":"]), Edit(otherwise, ["else:"])])


def _parser_call(node: ast.stmt, facts: ProgramFacts) -> ast.Call | None:
    """The call of `json.loads`, `int`, `float` or `.index` in a statement, if no side effect precedes it."""
    if not isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.Return) or node.value is None:
        return None
    parts = list(ast.walk(node.value))
    inner = list(ast.iter_child_nodes(node.value))
    if isinstance(node.value, ast.Call) and isinstance(method := node.value.func, ast.Attribute):
        inner = [method.value, *inner[1:]]  # the outermost call comes last, so it may have an effect
    if any(isinstance(part, _CONDITIONAL) for part in parts) or not facts.pure(*inner):
        return None
    for part in parts:
        match part:
            case ast.Call(func=ast.Attribute(attr="index"), args=[_], keywords=[]):
                return part
            case ast.Call(func=parser, args=[_], keywords=[]):
                if facts.builtin(parser) in ("int", "float") or ast.unparse(parser) == "json.loads":
                    return part
    return None


def _global(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite an outer variable that a function assigns as a one-item list, which it may change."""
    if not isinstance(node, ast.Global | ast.Nonlocal):
        return None
    if any(isinstance(each, ast.JoinedStr | ast.AnnAssign) for each in facts.nodes):
        return None  # these are repaired first
    declarations = [each for each in facts.nodes if isinstance(each, ast.Global | ast.Nonlocal)]
    edits = [_removal(each, facts) for each in declarations]
    for name in dict.fromkeys(name for each in declarations for name in each.names):
        boxed = _boxed(name, [each for each in declarations if name in each.names], facts)
        if boxed is None:
            return None
        edits += boxed
    return Rewrite(type(node).__name__.lower(), edits)


def _boxed(
    name: str, declarations: list[ast.Global | ast.Nonlocal], facts: ProgramFacts
) -> list[Edit] | None:
    bindings, draft = facts.bindings[name], facts.draft
    sharers = {facts.scope(each) for each in declarations}
    binders = {facts.scope(each) for each in bindings}
    owners = binders - sharers
    if any(isinstance(each, ast.Global) for each in declarations):
        owners.add(draft.tree)
    if len(owners) != 1:
        return None
    if not (binders & sharers) - {draft.tree}:
        return []  # it is only read or changed in place
    owner = owners.pop()
    mentions = [*bindings, *facts.uses[name]]
    own = {
        each for loop in facts.nodes if isinstance(loop, ast.comprehension) for each in ast.walk(loop.target)
    }
    inside = set(ast.walk(owner)) - own
    if name == "INPUT" or not all(isinstance(each, ast.Name) and each in inside for each in mentions):
        return None
    edits = [draft.before(owner.body[0], f"{name} = [None]")]
    edits += [Edit(draft.span(each), [each, "[0]"]) for each in mentions]
    if name in ("OUTPUT", "SUMMARY") and owner is draft.tree:
        edits.append(Edit(Span(len(draft.text), len(draft.text)), [f"\n{name} = {name}[0]\n"]))
    return edits


def _assignment(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    match node:
        case ast.Assign(targets=[ast.Name() as first, second, *more], value=value):
            copies = [part for target in (second, *more) for part in ("; ", target, " = ", first)]
            if first.id not in {
                each.id for at in (second, *more) for each in ast.walk(at) if isinstance(each, ast.Name)
            }:
                return facts.replace("chained assignment", node, first, " = ", *operand(value), *copies)
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value):
            for at, target in enumerate(targets):
                if isinstance(target, ast.Starred):
                    names = facts.listed([*targets[:at], target.value, *targets[at + 1 :]])
                    pieces = facts.helper("unpack", value, str(at), str(len(targets) - at - 1))
                    return facts.replace("starred assignment", node, "[", *names, "] = ", *pieces)
    return None


def _splice(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Rewrite `lines[a:b] = new` and `del lines[a:b]`."""
    match node:
        case (
            ast.Assign(targets=[ast.Subscript(value=items, slice=ast.Slice(step=None) as part)])
            | ast.Delete(targets=[ast.Subscript(value=items, slice=ast.Slice(step=None) as part)])
        ) if facts.pure(items, part, *list(ast.iter_child_nodes(node))[1:]):
            new: Part = node.value if isinstance(node, ast.Assign) else "[]"
            call = facts.helper("splice", items, part.lower or "None", part.upper or "None", new)
            return facts.replace("slice assignment", node, *call)
    return None


def _walrus(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    """Move a `:=` that is evaluated first into a statement of its own, or a loop in its comprehension."""
    draft = facts.draft
    match node:
        case ast.If(test=test) | ast.Assign(value=test) | ast.Return(value=ast.expr() as test) if (
            first := _first_named(test)
        ) and not draft.source(node).startswith("elif"):
            hoisted = draft.before(node, first.target, " = ", *operand(first.value))
        case ast.comprehension(ifs=[test, *_]) if (first := _first_named(test)) and _is_local(first, facts):
            at = draft.text.rindex("if", 0, draft.span(test).start)
            hoisted = Edit(Span(at, at), ["for ", first.target, " in [", first.value, "] "])
        case _:
            return None
    return Rewrite("assignment expression", [Edit(draft.span(first), [first.target]), hoisted])


def _first_named(test: ast.AST) -> ast.NamedExpr | None:
    while isinstance(test, ast.BoolOp | ast.Compare | ast.UnaryOp):
        test = next(child for child in ast.iter_child_nodes(test) if isinstance(child, ast.expr))
    return test if isinstance(test, ast.NamedExpr) else None


def _is_local(named: ast.NamedExpr, facts: ProgramFacts) -> bool:
    """Whether the name of a `:=` is used only in its comprehension, and only after it is set."""
    loop: ast.AST = named
    while not isinstance(loop, ast.comprehension):
        loop = facts.parent[loop]
    after = set(ast.walk(facts.parent[loop])) - set(ast.walk(loop.iter)) - set(ast.walk(named))
    name = named.target.id
    return (
        len(facts.bindings[name]) == 1
        and name not in ("OUTPUT", "SUMMARY")
        and after.issuperset(facts.uses[name])
    )


def _simple(node: ast.AST, facts: ProgramFacts) -> Rewrite | None:
    match node:
        case ast.Delete(targets=[ast.Subscript(value=holder, slice=key)]) if not isinstance(key, ast.Slice):
            return facts.replace("del", node, *operand(holder), ".pop(", *facts.listed([key]), ")")
        case ast.Assert(test=test):
            return facts.replace("assert", node, *operand(test), ' or fail("assertion failed")')
        case ast.Raise(exc=ast.Call(args=arguments)) if not any(
            isinstance(at, ast.Try) for at in facts.nodes
        ):
            return facts.replace("raise", node, "fail(", *facts.listed(arguments), ")")
    return None


RULES: tuple[Rule, ...] = (
    _import,
    _annotation,
    _while,
    _loop_else,
    _try,
    _global,
    _assignment,
    _splice,
    _walrus,
    _simple,
)
