"""Record a program's variables at each line, by adding calls to it and running it again.

Each scope keeps a dict of its variables, updated after every assignment. The dict holds the values
themselves, so a list that is changed through another name still shows as it is.
"""

import ast
from collections.abc import Callable, Iterator

from cgtui.programs.sandbox.draft import Edit, SourceEdits, Span
from cgtui.programs.sandbox.protocol import TraceStep

FIRST_STEPS = 2_000
LAST_STEPS = 500  # kept as well as the first, since a failure is at the end


class TraceRecorder:
    """Counts every step, and keeps those whose number is `wanted`."""

    def __init__(self, wanted: range) -> None:
        self.count = 0
        self.steps: list[TraceStep] = []
        self._wanted = wanted

    def wants(self) -> bool:
        self.count += 1
        return self.count in self._wanted

    def add(self, line: int, scope: str, shown: list[tuple[str, str]], printed: int) -> None:
        variables: dict[str, str] = {}
        for name, preview in shown:
            variables.setdefault(name, preview)  # a local hides a global
        self.steps.append(TraceStep(self.count, line, scope, variables, printed))


def record(draft: SourceEdits, run: Callable[[SourceEdits, TraceRecorder], None]) -> tuple[TraceStep, ...]:
    """The first and last steps of a run. A program is deterministic, so a second run can fetch the last."""
    if not draft.tree.body:
        return ()
    traced = _instrumented(draft)
    run(traced, first := TraceRecorder(range(FIRST_STEPS + 1)))
    if first.count <= FIRST_STEPS:
        return tuple(first.steps)
    run(traced, last := TraceRecorder(range(max(FIRST_STEPS, first.count - LAST_STEPS) + 1, first.count + 1)))
    return (*first.steps, *last.steps)


def _instrumented(draft: SourceEdits) -> SourceEdits:
    body, end = draft.tree.body, len(draft.text)
    last_line, _ = draft.as_written(draft.span(body[-1]).end - 1)
    return draft.edited(
        [
            draft.before(body[0], '_globals = {"INPUT": INPUT}'),
            *_block(draft, body, ""),
            Edit(Span(end, end), [f"\n{_step(last_line, '')}\n"]),
        ]
    )


def _block(draft: SourceEdits, body: list[ast.stmt], scope: str) -> Iterator[Edit]:
    for node in body:
        start, end = draft.span(node)
        step = _step(draft.as_written(start)[0], scope)
        if isinstance(node, ast.If):  # nothing can stand before an `elif`
            yield from draft.around(node.test, f"({step} or (", "))")
            yield from _block(draft, node.body + node.orelse, scope)
        elif isinstance(node, ast.For):
            yield draft.before(node.body[0], f"{_remember(_assigned(node.target), scope)}; {step}")
            yield from _block(draft, node.body, scope)
        elif isinstance(node, ast.FunctionDef):
            parameters = [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
            yield draft.before(node.body[0], f"_locals = {{}}; {_remember(parameters, node.name)}")
            yield from _block(draft, node.body, node.name)
        else:
            yield draft.before(node, step)
            yield from _comprehensions(draft, node, scope)
            if isinstance(node, ast.Assign | ast.AugAssign):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                yield Edit(Span(end, end), [f"; {_remember(_assigned(*targets), scope)}"])


def _comprehensions(draft: SourceEdits, node: ast.AST, scope: str) -> Iterator[Edit]:
    """Edits that record a step for each item of a comprehension. Nested comprehensions get none."""
    if not isinstance(node, ast.ListComp | ast.DictComp):
        for child in ast.iter_child_nodes(node):
            yield from _comprehensions(draft, child, scope)
        return
    loop = node.generators[0]
    own = ", ".join(f'"{name}": {name}' for name in dict.fromkeys(_assigned(loop.target)) if name[0] != "_")
    step = _step(draft.as_written(draft.span(node).start)[0], scope, f"{{{own}}}, ")
    if loop.ifs:
        yield from draft.around(loop.ifs[0], f"({step} or (", "))")
    else:
        end = draft.span(node).end - 1
        yield Edit(Span(end, end), [f" if not {step}"])


def _assigned(*targets: ast.expr) -> list[str]:
    nodes = (node for target in targets for node in ast.walk(target))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def _remember(names: list[str], scope: str) -> str:
    pairs = ", ".join(f"{name} = {name}" for name in dict.fromkeys(names) if not name.startswith("_"))
    return f"{'_locals' if scope else '_globals'}.update({pairs})"


def _step(line: int, scope: str, innermost: str = "") -> str:
    return f'_step({line}, "{scope}", {innermost}{"_locals, " if scope else ""}_globals)'
