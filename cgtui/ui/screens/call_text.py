"""Model calls as text, for the calls screen, the inspector's Program tab and the workbench."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from cgtui.model.services import ModelCall, Repair
from cgtui.model.text import (
    counted,
    dollars,
    duration,
    fit,
    lines,
    model_name,
    net,
    one_line,
    plain,
    rule,
    safe,
    tokens,
)
from cgtui.programs.sandbox.explain import explain
from cgtui.report.table import Table
from cgtui.report.wrapping import wrap
from cgtui.ui.highlight import highlighted


def reason_of(call: ModelCall) -> str:
    return call.reason or ("accepted_after_repair" if call.run and call.run.repairs else "accepted")


def _verdict(call: ModelCall) -> Text:
    return plain(f"✗ {call.reason}", "bad") if call.reason else plain(f"✓ {reason_of(call)}", "good")


def _net(call: ModelCall) -> Text:
    """What the call is expected to save, less its cost."""
    is_priced = call.token_worth or not call.saved_tokens
    return net(call.saved_tokens * call.token_worth - call.cost) if is_priced else plain("unpriced")


def calls_table(calls: Sequence[ModelCall], names: Sequence[str]) -> Table:
    headings = ["<", "<verdict", "saved", "cost", "gain", "<model", "<removal", "<prompt", "<command"]
    table = Table("Model calls", headings, narrowest=24)
    for call, name in zip(calls, names, strict=True):
        table.add(
            plain(f"{name} retry" if call.retry else name, "muted"),
            _verdict(call),
            f"{tokens(call.saved_tokens)} tok",
            plain(dollars(call.cost), "warn" if call.against_advice else ""),
            _net(call),
            model_name(call.model),
            call.aggressiveness,
            call.prompt_version,
            call.program_input.subject,
        )
    return table


def call_lines(call: ModelCall, width: int) -> Iterator[Text]:
    yield Text.assemble(_verdict(call), plain("  on the retry" if call.retry else "", "muted"))
    yield from lines(call.detail or (call.run and call.run.summary) or "The output passed every check.")
    for label, value in _facts(call):
        yield from wrap(value, width, plain(f"{label:7}", "muted"))
    if call.program:
        yield rule(one_line("Program", "heading"), width)
        yield from _program(call, width)
    if call.run and call.run.repairs:
        yield rule(one_line("Repaired at no cost", "heading"), width)
        for repair in call.run.repairs:
            yield from repair_lines(repair, width)
    if call.completion.text:
        yield rule(one_line("Reply", "heading"), width)
        yield from lines(call.completion.text)
    yield rule(
        one_line(f"Prompt {call.prompt_version}, {call.aggressiveness} aggressiveness", "heading"), width
    )
    for part in filter(None, (call.prompt.instructions, call.prompt.context, call.prompt.task)):
        yield from lines(part + "\n", "" if part is call.prompt.task else "muted")


def _facts(call: ModelCall) -> Iterator[tuple[str, Text]]:
    cost = f"{dollars(call.cost)} · {duration(call.completion.seconds)} · {model_name(call.model)}"
    if usage := call.completion.usage:
        cached = f" ({usage.cache_read:,} from cache)" if usage.cache_read else ""
        cost += f" · {usage.prompt:,} in{cached}, {usage.output:,} out"
        cost += " (estimated)" if usage.incomplete else ""
    yield "cost", plain(cost)
    saved = (
        f"{counted(call.saved_tokens, 'token')} · expected gain " if call.saved_tokens else "nothing · gain "
    )
    yield "saved", plain(saved) + _net(call)
    if call.against_advice:
        yield "gate", plain(f"made against its advice: {call.advice}", "warn")
    elif call.advice:
        yield "gate", plain(call.advice, "muted")


def _program(call: ModelCall, width: int) -> Iterator[Text]:
    run, source = call.run, call.program.split("\n")
    for number, line in enumerate(highlighted(call.program, "python"), 1):
        if not (run and run.fault and run.line == number):
            yield from wrap(line, width, plain(f" {number:3} ", "faint"))
            continue
        for row in wrap(line, width, plain(f"▶{number:3} ", "bad")):
            flagged = fit(row, width)
            flagged.stylize("flagged")
            yield flagged
        indent = 5 + cell_len(safe(source[number - 1][: (run.column or 1) - 1]))
        yield plain(" " * indent + "^" if indent < width else "", "bad")
    if run and run.fault:
        explanation = explain(run)
        yield from lines(explanation.plain, "warn")
        if explanation.starlark_way:
            yield from lines(explanation.starlark_way, "good")


def repair_lines(repair: Repair, width: int) -> Iterator[Text]:
    before, after = one_line(repair.before, "muted"), one_line(repair.after)
    label = Text.assemble((f"{repair.line:>4} ", "faint"), (f"{repair.name:<21}", "accent"))
    change = [before, (" → ", "faint"), after or ("removed", "faint")] if before else [after]
    row = Text.assemble(label, *change)
    if row.cell_len <= width or not after:
        yield fit(row, width)
    else:
        yield fit(label + before, width)
        yield fit(Text.assemble(" " * (label.cell_len - 2), ("→ ", "faint"), after), width)
