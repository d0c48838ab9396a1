"""Runs one job inside the worker: repairs the program, runs it within its budget, and reports."""

import ast
import difflib
import re
import time
from collections.abc import Callable
from importlib.resources import files

import starlark
from msgspec.structs import replace

from cgtui.model.services import Fault, Run
from cgtui.programs.sandbox import host, patterns, protocol, tracer
from cgtui.programs.sandbox.draft import SourceEdits
from cgtui.programs.sandbox.protocol import Job, Trace
from cgtui.programs.sandbox.repair.fixes import fix_for, fix_for_syntax
from cgtui.programs.sandbox.repair.passes import RepairedProgram, repair

_Extension = starlark.LibraryExtension
_GLOBALS = starlark.Globals.extended_by(
    [_Extension.StructType, _Extension.Map, _Extension.Filter, _Extension.Typing]
)
_STEPS_PER_CHECK = 1_000  # how often the interpreter asks whether to stop
_MAX_PRINTED = 20_000

_MESSAGE = re.compile(r"^error: (.*?)(?:\n *--> ([\w.]+):(\d+):(\d+)\n *\|\n.*)?\Z", re.DOTALL | re.MULTILINE)
_FRAME = re.compile(r"^  \* program:(\d+), in .*\n ", re.MULTILINE)
_NOISE = re.compile(r"^(?:Parse error|StarlarkError|error): |, expected one of (?:.*, ){3}.*")
_GUESS = re.compile(r"`(\w+)`(?: not found)?(, did you mean `(\w+)`\?)")

# Starlark refuses half a surrogate pair, so each passes through it as a private-use character.
_SURROGATE = re.compile("[\ud800-\udfff]")
_HIDE = {code: code + 0x102000 for code in range(0xD800, 0xE000)}
_REVEAL = {hidden: code for code, hidden in _HIDE.items()}

_functions: dict[str, Callable[..., object]] = dict(host.FUNCTIONS)  # each attempt adds its own


def _parse(name: str, source: str) -> starlark.AstModule:
    return starlark.parse(name, source, starlark.Dialect.extended())


def _prelude() -> starlark.FrozenModule:
    module = starlark.Module()
    module.add_callable("_host", lambda name, /, *args, **options: _functions[name](*args, **options))
    module["_EXACT"], module["_FLAGS"] = list(host.EXACT), patterns.FLAGS
    module["_PREVIEW"] = protocol.PREVIEW_CHARACTERS
    source = files("cgtui.programs.sandbox").joinpath("prelude.star").read_text("utf-8")
    starlark.eval(module, _parse("prelude", source), _GLOBALS)
    return module.freeze()


_PRELUDE = _prelude()
_HIDDEN = '_py="py", _runtime_guard="runtime_guard", _step="step"'
_LOAD = _parse("load", f'load("", "re", "json", "print", "is_error", "py", {_HIDDEN})')


def execute(job: Job) -> Trace:
    deadline = time.monotonic() + protocol.MAX_SECONDS
    hides = bool(_SURROGATE.search(job.text) or _SURROGATE.search(job.program))
    program, text = (
        (job.program.translate(_HIDE), job.text.translate(_HIDE)) if hides else (job.program, job.text)
    )
    try:
        repaired, run = _repair_and_run(program, text, deadline)
    except (RecursionError, MemoryError):  # as Python's parser reports deep nesting
        return Trace(Run(fault=Fault.BUDGET, message=protocol.TOO_DEEP))
    run = replace(run, repairs=repaired.repairs, repaired=repaired.draft.text if repaired.repairs else "")
    if hides:
        run = replace(run, output=run.output.translate(_REVEAL))
    fix = fix_for_syntax(repaired.error, repaired.draft) if repaired.error else fix_for(run, repaired.draft)
    if not job.steps or run.fault is Fault.SYNTAX:
        return Trace(run, fix)

    def rerun(draft: SourceEdits, recorder: tracer.TraceRecorder) -> None:
        attempt = _Execution(draft, text, deadline)
        _functions.update(wants_step=recorder.wants, record_step=attempt.recording(recorder))
        attempt.run()

    return Trace(run, fix, tracer.record(repaired.draft, rerun))


def _repair_and_run(program: str, text: str, deadline: float) -> tuple[RepairedProgram, Run]:
    """Repair and run a program. Whenever a runtime guard fires, repair that construct and run again."""
    confirmed: frozenset[str] = frozenset()
    while True:
        repaired = repair(program, confirmed)
        if error := repaired.error:
            at = repaired.draft.offset(error.lineno or 1, error.offset or 1)
            return repaired, _failure(Fault.SYNTAX, error.msg, repaired.draft, at)
        attempt = _Execution(repaired.guarded, text, deadline)
        run = attempt.run()
        if run.fault is Fault.SYNTAX:
            return repaired, _unguarded_error(repaired.draft, text, deadline)
        if attempt.confirmed <= confirmed:
            return repaired, run
        confirmed |= attempt.confirmed


def _unguarded_error(draft: SourceEdits, text: str, deadline: float) -> Run:
    """The syntax error of a program, found without the runtime guards so that it quotes only its author."""
    nodes = list(ast.walk(draft.tree))
    if statement := next((node for node in nodes if isinstance(node, ast.Match)), None):
        return _failure(Fault.SYNTAX, "there is no `match` statement", draft, draft.span(statement).start)
    run = _Execution(draft, text, deadline).run()
    for node in nodes:
        if isinstance(node, ast.NamedExpr) and "unexpected symbol ':'" in run.message:
            return replace(run, message="there is no `:=` in this place")
        if isinstance(node, ast.Import | ast.ImportFrom) and re.search("`(import|from)`", run.message):
            names = {alias.asname or alias.name for alias in node.names}
            members = (each for each in nodes if isinstance(each, ast.Attribute))
            used = {ast.unparse(each) for each in members if ast.unparse(each.value) in names}
            lacking = names if isinstance(node, ast.ImportFrom) else used or names
            return replace(run, message=f"{run.message}: there is no {', '.join(sorted(lacking))}")
    return run


class _Execution:
    """One evaluation, in a module of its own."""

    def __init__(self, draft: SourceEdits, text: str, deadline: float) -> None:
        self.confirmed: set[str] = set()
        self._draft = draft
        self._deadline = deadline
        self._steps = 0
        self._printed = ""
        self._module = starlark.Module()
        self._module["INPUT"] = text
        _functions.update(confirm=self.confirmed.add, print=self._print)

    def run(self) -> Run:
        try:
            program = _parse("program", self._draft.text)
        except starlark.StarlarkError as error:
            return self._failed(Fault.SYNTAX, str(error))
        try:
            starlark.eval(self._module, _LOAD, _GLOBALS, starlark.FileLoader(lambda _: _PRELUDE))
            options = starlark.EvalOptions(check_cancelled=self._spend, max_callstack_size=200)
            starlark.eval_with(options, self._module, program, _GLOBALS)
            run = self._result()
        except starlark.StarlarkError as error:
            run = self._failed(Fault.RUNTIME, str(error))
        except BaseException as error:  # a Rust panic, which is no `Exception`
            run = Run(fault=Fault.BUDGET, message=f"the interpreter gave up: {error}")
        return replace(run, printed=self._printed)

    def recording(self, recorder: tracer.TraceRecorder) -> Callable[..., None]:
        return lambda line, scope, shown: recorder.add(line, scope, shown, len(self._printed))

    def _print(self, text: str) -> None:
        self._printed += text[: _MAX_PRINTED - len(self._printed)]

    def _spend(self) -> bool:
        self._steps += _STEPS_PER_CHECK
        return self._steps > protocol.MAX_STEPS or time.monotonic() > self._deadline

    def _type_of(self, name: str) -> str:
        try:
            return str(starlark.eval(self._module, _parse("type", f"type({name})"), _GLOBALS))
        except starlark.StarlarkError:
            return "unset"

    def _result(self) -> Run:
        kind = self._type_of("OUTPUT")
        if kind != "string":
            message = "OUTPUT was never set" if kind == "unset" else f"OUTPUT is of type {kind}, not a string"
            targets = [node for node in ast.walk(self._draft.tree) if _sets_output(node)]
            at = max((self._draft.span(node).start for node in targets), default=None)
            return _failure(Fault.NOT_A_STRING, message, self._draft, at)
        output = str(self._module["OUTPUT"])
        if len(output) > protocol.MAX_OUTPUT_CHARACTERS:
            limit = protocol.MAX_OUTPUT_CHARACTERS
            return Run(fault=Fault.BUDGET, message=f"OUTPUT has more than {limit:,} characters")
        summary = str(self._module["SUMMARY"]) if self._type_of("SUMMARY") == "string" else ""
        return Run(output=output, summary=summary.strip().partition("\n")[0][:200])

    def _failed(self, fault: Fault, report: str) -> Run:
        found = _MESSAGE.search(report)
        message = _NOISE.sub("", found[1] if found else report).strip()[:400]
        at = None
        if found and found[2] == "program":
            at = self._draft.offset(int(found[3]), int(found[4]))
        elif frames := _FRAME.findall(report):  # it failed inside a helper, so blame the call
            at = self._call_at(int(frames[-1]))
        if message == "Evaluation cancelled":
            spent = self._steps > protocol.MAX_STEPS
            fault, message = Fault.BUDGET, protocol.OUT_OF_STEPS if spent else protocol.OUT_OF_TIME
        elif "call stack overflow" in message or message.startswith("RecursionError"):
            fault, message = Fault.BUDGET, protocol.TOO_DEEP
        elif message.startswith("MemoryError"):
            fault, message = Fault.BUDGET, protocol.OUT_OF_MEMORY
        elif re.match(r"Variable `\w+` not found", message):  # names are resolved before anything runs
            fault = Fault.SYNTAX
        return _failure(fault, _without_wild_guess(message), self._draft, at)

    def _call_at(self, line: int) -> int:
        """A likely column, since tracebacks have none: the line's only helper call, or the first word."""
        text = self._draft.lines[line - 1]
        calls = [call.start() for call in re.finditer(r"\b(?:_?py|re|json)\.\w+\(", text)]
        return self._draft.offset(line, 1 + (calls[0] if len(calls) == 1 else len(text) - len(text.lstrip())))


def _sets_output(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "OUTPUT" and isinstance(node.ctx, ast.Store)


def _without_wild_guess(message: str) -> str:
    """The message without a far-fetched "did you mean", such as `int` for `set` or `pop` for `copy`."""
    guess = _GUESS.search(message)
    if not guess:
        return message
    written, offer, offered = guess.groups()
    close = abs(len(written) - len(offered)) < 2 and difflib.get_close_matches(written, [offered], cutoff=0.7)
    return message if close else message.replace(offer, "")


def _failure(fault: Fault, message: str, draft: SourceEdits, at: int | None) -> Run:
    line, column = (None, None) if at is None else draft.as_written(at)
    return Run(fault=fault, message=message, line=line, column=column)
