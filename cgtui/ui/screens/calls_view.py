"""One model call, as lines: its verdict and price, its program, its reply and its prompt."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text

from cgtui.components.extract_llm.gates import BY_NAME
from cgtui.components.services import ModelCall
from cgtui.sandbox.explain import explain
from cgtui.ui.highlight import highlighted
from cgtui.ui.text import counted, dollars, duration, fit, lines, model_name, net, one_line, plain, safe
from cgtui.ui.wrapping import wrap

ACCEPTED, REPAIRED = "accepted", "accepted_after_repair"
_MEANINGS = {
    ACCEPTED: "The program ran as written, and its output passed every check.",
    REPAIRED: "The program was Python, which was mended at no cost. Its output passed every check.",
}


def reason_of(call: ModelCall) -> str:
    return call.reason or (REPAIRED if call.run and call.run.repairs else ACCEPTED)


def meaning_of(reason: str) -> str:
    return BY_NAME[reason].meaning if reason in BY_NAME else _MEANINGS.get(reason, "")


def verdict(reason: str) -> Text:
    return plain(f"✓ {reason}", "good") if reason in _MEANINGS else plain(f"✗ {reason}", "bad")


def call_lines(call: ModelCall, width: int) -> Iterator[Text]:
    yield Text.assemble(verdict(reason_of(call)), plain("  on the retry" if call.retry else "", "muted"))
    yield from lines(call.detail or (call.run.summary if call.run else "") or meaning_of(reason_of(call)))
    for label, value in _facts(call):
        yield from wrap(value, width, plain(f"{label:7}", "muted"))
    if call.program:
        yield _rule("Program", width)
        yield from _program(call, width)
    if call.run and call.run.repairs:
        yield _rule("Mended at no cost", width)
        for repair in call.run.repairs:
            yield one_line(f"line {repair.line}: {repair.name}", "muted")
            yield from wrap(one_line(repair.before), width, plain("  − ", "dropped"))
            yield from wrap(one_line(repair.after), width, plain("  + ", "good"))
    if call.completion.text:
        yield _rule("Reply", width)
        yield from lines(call.completion.text)
    yield _rule(f"Prompt {call.prompt_version}, {call.aggressiveness} aggressiveness", width)
    for part in filter(None, (call.prompt.instructions, call.prompt.context, call.prompt.task)):
        yield from lines(part + "\n", "" if part is call.prompt.task else "muted")


def _facts(call: ModelCall) -> Iterator[tuple[str, Text]]:
    cost = f"{dollars(call.cost)} · {duration(call.completion.seconds)} · {model_name(call.model)}"
    if usage := call.completion.usage:
        cached = f" ({usage.cache_read:,} from cache)" if usage.cache_read else ""
        cost += f" · {usage.prompt:,} in{cached}, {usage.output:,} out"
        cost += " (estimated)" if usage.incomplete else ""
    yield "cost", plain(cost)
    saved = plain(counted(call.saved_tokens, "token") if call.saved_tokens else "nothing")
    if call.token_worth or not call.saved_tokens:
        outcome = net(call.saved_tokens * call.token_worth - call.cost)
        saved = Text.assemble(saved, " · expected net " if call.saved_tokens else " · net ", outcome)
    yield "saved", saved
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


def _rule(title: str, width: int) -> Text:
    start = Text.assemble(("── ", "faint"), one_line(title, "heading"), " ")
    return Text.assemble(start, ("─" * max(width - start.cell_len, 0), "faint"))
