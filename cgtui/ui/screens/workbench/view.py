"""The text of the workbench's panes."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.services import ModelCall
from cgtui.model.text import counted, fit, lines, model_name, net, one_line, plain, share
from cgtui.programs.sandbox.explain import BY_CHECK, explain
from cgtui.report.wrapping import wrap
from cgtui.ui.highlight import highlighted
from cgtui.ui.model.workbench import Evaluation, Stepper
from cgtui.ui.screens.call_text import calls_table, repair_lines

_EXAMPLE_MODEL = "claude-sonnet-5-6"  # prices a saving that belongs to no conversation
_MARKS = {True: ("✓ ", "good"), False: ("✗ ", "bad"), None: ("· ", "faint")}
# The styles of a mark and its line: unmarked, kept, dropped, put back, and dropped though the agent used it.
_LINE_STYLES = {
    " ": ("", ""),
    "+": ("good", ""),
    "−": ("dropped", "muted"),
    "!": ("warn",) * 2,
    "✗": ("bad",) * 2,
}


def headline(evaluation: Evaluation, worth: Money) -> Text:
    found = evaluation.found
    if not found.accepted:
        return Text.assemble(("✗ rejected  ", "bad"), (found.reason, "muted"))
    sizes = f"{found.tokens:,} → {found.tokens_after:,} tok  −{share(found.saved_tokens, found.tokens)}"
    money = Text.assemble("  ", net(found.saved_tokens * worth)) if worth else ""
    return Text.assemble(("✓ accepted  ", "good"), sizes, money)


def verdict(evaluation: Evaluation, repair_key: str, save_key: str, width: int) -> Iterator[Text]:
    run, found = evaluation.run, evaluation.found
    if found.gate is None:
        yield Text.assemble(
            _MARKS[True],
            ("Accepted. ", "good"),
            (save_key, "heading"),
            " backtests it, and saves it as a filter.",
        )
        yield from [Text.assemble("  ", one_line(run.summary))] if run.summary else ()
    else:
        yield from wrap(one_line(found.detail, "bad"), width, plain(*_MARKS[False]))
        plainly, starlark_way = explain(run) if run.fault else BY_CHECK[found.gate]
        yield from wrap(plain(plainly), width, Text("  "))
        if evaluation.fix:
            yield from wrap(
                plain(f"will {evaluation.fix.does}."), width, plain(f"  {repair_key} ", "heading")
            )
        if starlark_way:
            yield plain("  The Starlark way", "muted")
            for line in highlighted(starlark_way, "python"):
                yield from wrap(line, width, Text("    "))
    if found.accepted and found.restored:
        said = f"cgtui put back {len(found.restored):,} that must stay. The first:"
        yield from wrap(plain(said, "warn"), width, plain("! ", "warn"))
        yield fit(Text.assemble("  ", one_line(found.restored[0].text, "muted")), width)
    if run.repairs:
        title = (f"{counted(len(run.repairs), 'repair')}, at no cost. ", "warn")
        yield Text()
        yield Text.assemble(title, (repair_key, "heading"), " writes them into the program.")
        for repair in run.repairs:
            yield from repair_lines(repair, width)


def checks(evaluation: Evaluation, worth: Money, width: int) -> Iterator[Text]:
    found = evaluation.found
    for label, passed, detail in found.checks:
        yield from wrap(plain(label, "faint" if passed is None else ""), width, plain(*_MARKS[passed]))
        if detail and detail != found.detail:  # the verdict gives the deciding one
            yield from wrap(one_line(detail, "muted"), width, Text("  "))
    if not (saved := found.saved_tokens):
        return
    yield Text()
    yield Text.assemble("Saves ", (f"{saved:,}", "good"), f" of {found.tokens:,} tokens, by estimate")
    if worth:
        yield Text.assemble(net(saved * worth), (" over the turns that carry it", "muted"))
    elif rates := PriceBook({}).rates(_EXAMPLE_MODEL):
        yield Text.assemble(net(saved * rates.cache_write_5m), (" when it is first sent, and", "muted"))
        later = f" a turn after that, on {model_name(_EXAMPLE_MODEL)}"
        yield Text.assemble(net(saved * rates.cache_read), (later, "muted"))


def input_row(text: str, number: int, total: int, mark: str, width: int) -> Text:
    """A numbered line after one of the marks in `_LINE_STYLES`."""
    mark_style, style = _LINE_STYLES[mark]
    gutter = Text.assemble((f"{number:>{len(str(total))}} ", "faint"), (mark, mark_style), " ")
    return fit(gutter + plain(text[:width], style), width)


def form_lines(form: str) -> Iterator[Text]:
    for line in lines(form):
        line.highlight_regex(r"\[… [^\]]* omitted[^\]]*\]", "whatif")
        yield line


def output(evaluation: Evaluation, width: int) -> Iterator[Text]:
    """The program's output, with its gap markers if it is made of the input's lines."""
    if evaluation.run.fault:
        yield plain("None: the result would go as it is.", "muted")
        return
    selection = evaluation.found.selection
    for line in form_lines(selection.form if selection else evaluation.run.output):
        yield line if evaluation.kept is None else fit(line, width)  # as the input shows them


def trace(stepper: Stepper, evaluation: Evaluation, width: int) -> Iterator[Text]:
    step, last = stepper.step, stepper.steps[-1]
    place = f"before line {step.line}" + (f" in {step.scope}()" if step.scope else "")
    if step is last:
        place = (
            f"{place}, which fails"
            if evaluation.run.fault and evaluation.run.line == step.line
            else "at the end"
        )
    head = Text.assemble((f"Step {step.number:,}", "heading"), (f" of {last.number:,}  ", "muted"), place)
    if unrecorded := last.number - len(stepper.steps):
        head.append(f"  ({unrecorded:,} steps in the middle were not recorded)", "muted")
    yield fit(head, width)
    changed = stepper.changed(stepper.at)
    room = min(max(map(len, step.variables), default=0), 20)
    for name in sorted(step.variables, key=lambda name: (name not in changed, name == "INPUT")):
        mark, style = ("● ", "warn") if name in changed else ("  ", "muted")
        yield fit(Text.assemble(plain(f"{mark}{name:<{room}}  ", style), plain(step.variables[name])), width)
    if printed := evaluation.run.printed[: step.printed].rstrip("\n"):
        yield fit(Text.assemble(("  printed  ", "faint"), one_line(printed.rpartition("\n")[2])), width)


def printed(evaluation: Evaluation) -> Iterator[Text]:
    if evaluation.run.printed:
        return lines(evaluation.run.printed.removesuffix("\n"))
    return lines("Whatever the program passes to print() shows here.", "muted")


def attempts(calls: Sequence[ModelCall], shown: int, width: int) -> Iterator[Text]:
    names = [f"{'▸' if at == shown else ' '}{at + 1}" for at in range(len(calls))]
    yield from calls_table(calls, names).lines(width)
    if not calls[shown].run:  # no program came of it, so no other pane says why
        yield one_line(calls[shown].detail, "bad")
