"""Whatever the output, each component keeps the promises that the audit checks on real sessions."""

import json
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.audit_forms import GAP, decodes, line_faults, rebuilt
from cgtui.engine.components.failed_run import FailedRun
from cgtui.engine.components.format import Format
from cgtui.engine.components.mask import Mask
from cgtui.engine.components.registry import COMPONENTS
from cgtui.engine.components.smartcrush import SmartCrush
from cgtui.engine.components.toon import Toon
from tests.engine.components.samples import OUTPUTS, captured, default, form, output_of, read, source, swept
from tests.support import exchange, run

REAL = [output_of(captured(path.stem)).split("\n") for path in sorted(OUTPUTS.glob("*.txt"))]
ODD = [
    "",
    "\x1b[31merror: no\x1b[0m",
    "5%\r9%",
    "warning: old",
    "日本語 \u2028 😀",
    "half \ud83d",
    "fatal: gone",
]


def jumble(seed):
    """Pieces of real runs, repeated and shuffled, with awkward lines among them."""
    chance, lines = random.Random(seed), ["start"]
    for _ in range(8):
        output = chance.choice(REAL)
        start = chance.randrange(len(output))
        lines += [*output[start : start + chance.randrange(30)] * chance.randint(1, 3), chance.choice(ODD)]
    return "\n".join([*lines, "end"])


@pytest.mark.parametrize("name", ["dedup", "cmdfilter", "extract", "collapse"])
def test_lines_go_whole_and_counted_and_no_error_goes(name):
    results = Counter()
    for seed in range(30):
        text = jumble(seed)
        copies = [exchange(text, "./ci") for _ in range(1 + (name == "dedup"))]
        trail = run([COMPONENTS[name](min_tokens=1)], *copies)
        results[trail.steps[0].result] += 1
        if trail.form.text:
            assert list(line_faults(trail.form.text.rpartition("\n")[0], text, {name})) == []
    assert results["acted"] >= 15
    assert not results["reverted"]


ROWS = [
    "{a}  downloading  {b}%",
    "Downloading part.tar {b}%",
    "bucket {a} [{bar:<10}] {b}%",
    "Epoch {a}: 100%|██████████| 50/50 [00:03<00:00, 15.2it/s, loss=0.{b}]",
    "{a}/{b}/2026,paid\r{b}/{a}/2026,due",
    "step {a} 50%\rstep {b} 100%",
    "  runAsUser: {a}",
    "retrying the connection to the queue, attempt {a}",
]


def rebuilt_from_its_markers(text):
    lines = []
    for line in text.split("\n"):
        if gap := GAP.fullmatch(line):
            for step in range(int(gap[1])):
                lines.append(lines[int(gap[3]) - 1 + step])
        else:
            lines.append(line)
    return "\n".join(lines)


def test_the_default_form_of_unknown_output_tells_all_that_the_output_did():
    """A form that can be rebuilt from its own text is the form of no other output."""
    acted = 0
    for seed in range(80):
        chance, lines = random.Random(seed), ["start"]
        for _ in range(12):
            row, start = chance.choice(ROWS), chance.randrange(len(lines))
            steps = sorted(chance.sample(range(10, 101), chance.randint(1, 8)))
            rows = [row.format(a=chance.randint(1, 3), b=b, bar="#" * (b // 10)) for b in steps]
            lines += chance.choice(
                [rows, lines[start : start + chance.randint(1, 30)] * chance.randint(1, 4)]
            )
        text = "\n".join(lines)
        if shown := run(default(), exchange(text, "./report")).form.text:
            acted += 1
            assert rebuilt_from_its_markers(shown.rpartition("\n")[0]) == text
    assert acted > 40


@pytest.mark.parametrize("seed", range(10))
def test_swept_forms_hold_only_whole_lines_and_true_counts(seed):
    text = jumble(seed)
    runs = exchange(text, "./ci", is_error=True), exchange("fine", "./ci")
    superseded = swept([FailedRun()], *runs)[0].form.text.split("\n")[1:-1]
    assert list(line_faults("\n".join(superseded), text, set())) == []
    masked = swept([Mask(keep_last=1)], *runs)[0].form.text.rpartition("\n")[0]
    assert all(fault.startswith("dropped") for fault in line_faults(masked, text, set()))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
SCALARS |= st.text(max_size=8) | st.sampled_from(["1.10", "null", "a,b", " a", "- a", "a: b", '"'])
VALUES = st.recursive(
    SCALARS,
    lambda v: st.lists(v, max_size=3) | st.dictionaries(st.text(max_size=3), v, max_size=3),
    max_leaves=6,
)
RECORDS = st.lists(st.fixed_dictionaries({"name": SCALARS, "the value": SCALARS}), min_size=4, max_size=8)


@pytest.mark.parametrize("component", [Format(min_tokens=1), Toon(min_tokens=1)], ids=["format", "toon"])
@given(RECORDS, VALUES, st.booleans())
def test_json_decodes_to_its_original(component, records, other, wrapped):
    text = json.dumps({"records": records, "other": other}, indent=4)
    text = json.dumps({"stdout": text}) if wrapped else text
    assert decodes(form(component, exchange(text)), text, {component.name})


@given(st.lists(VALUES, min_size=1, max_size=4), st.integers(0, 99))
def test_items_go_whole_and_counted(odd, at):
    items = [{"name": f"item {n}"} for n in range(100)]
    items[at:at] = [{"odd": value} for value in odd]
    position = 0
    for item in json.loads(form(SmartCrush(min_tokens=1), exchange(json.dumps(items)))):
        if isinstance(item, str):
            position += int(item.split()[1])
        else:
            assert item == items[position]
            position += 1
    assert position == len(items)


def test_the_audit_finds_each_kind_of_fault():
    assert list(line_faults("b", "a\rb", set())) == ["line 1 is not the original's: b"]
    assert list(line_faults("a\n[… 1 line omitted: 2, the same as line 1]", "a\nb", set()))
    assert list(line_faults("a\n[… 1 line omitted: 2]", "a\na", {"extract"}))
    assert list(line_faults("a\n[… 1 line omitted: 2]", "a\nError: b", set())) == ["dropped: Error: b"]
    assert list(line_faults("a", "a\nb", set())) == ["its gaps do not add up"]
    assert list(line_faults("a b", "a\nb", set())) == ["line 1 is not the original's: a b"]
    assert not decodes("[1.1]", "[1.10]", {"format"})
    assert not decodes("[a.py]\n1:x", "a.py:2:x", {"searchfold"})
    text = output_of(read(source(3)))
    assert rebuilt("[… 3 lines omitted: 1-3, the same as lines 2-4 in an earlier read]", text, text) != text
