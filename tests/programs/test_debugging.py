"""The trace, the explanations and the offered fixes."""

import re

import pytest

from cgtui.programs.sandbox import explain, tracer
from cgtui.programs.sandbox.interpreter import execute
from cgtui.programs.sandbox.protocol import Job


def traced(program, text=""):
    return execute(Job(program, text, steps=True))


def test_the_trace_follows_the_lines_as_written_with_their_variables():
    program = """import re
kept = []
def note(line, into):
    into.append(line.upper())
for line in INPUT.split():
    if line == "a": continue
    elif line is not None:
        note(line, kept)
print(kept)
OUTPUT = f"{len(kept)}"
"""
    steps = traced(program, "a b").steps
    assert [step.line for step in steps] == [2, 5, 6, 6, 5, 6, 7, 8, 4, 9, 10, 10]
    inside, last = steps[8], steps[-1]
    assert (inside.scope, inside.variables["into"], inside.printed) == ("note", "[]", 0)
    assert last.variables == {"INPUT": '"a b"', "kept": '["B"]', "line": '"b"', "OUTPUT": '"1"'}
    assert last.printed == len("['B']\n")


@pytest.mark.parametrize(
    "kept",
    [
        "[line for line in lines if any([word in line for word in ['a', 'c']])]",
        "list(line.upper() for line in (lines))",
        "{line: at for at, line in enumerate(lines)}",
    ],
)
def test_a_comprehension_takes_a_step_for_each_item(kept):
    steps = traced(f"lines = INPUT.split()\nkept = {kept}\nOUTPUT = ' '.join(kept)", "a b c").steps
    assert [step.variables.get("line") for step in steps] == [None, None, '"a"', '"b"', '"c"', None, None]


def test_a_comprehension_shows_the_item_that_it_failed_on():
    trace = traced("kept = [line for line in INPUT.split() if line.split('=')[1]]", "a=1 b c=3")
    assert (trace.run.line, trace.steps[-1].variables["line"]) == (1, '"b"')


def test_a_long_trace_keeps_its_start_and_the_failure_at_its_end():
    trace = traced("rows = []\nfor n in range(5000):\n    rows.append(1 // (4000 - n))")
    assert len(trace.steps) == tracer.FIRST_STEPS + tracer.LAST_STEPS
    last = trace.steps[-1]
    assert (last.number, last.line, trace.run.line) == (8003, 3, 3)
    assert (last.variables["n"], last.variables["rows"]) == ("4000", "[… 3996 more, 0, 0, 0, 1]")


EXPLAINED = {
    "try:\n    x = [][0]\nexcept IndexError:\n    pass": "no exceptions",
    "import os\nos.getcwd()": "no modules",
    "class A:\n    pass": "no classes",
    "def f():\n    yield 1": "no generators",
    "open('a')": "nothing but the string INPUT",
    "n = 0\ndef f():\n    n += 1\nf()": "cannot assign a variable outside",
    "print({1, 2})": "A set is repaired",
    "[] is []": "no identity",
    "x = [1]\ndel x[::2]": "without those items",
    "g = (x for x in [])": "no generator expressions",
    "iter([])": "no iterators",
    "nowhere": "Nothing has this name",
    "re.search('a', '').group(1)": "did not match",
    "[re.search('', '')][0][0]": "cannot be indexed",
    "[].lower()": "no such method",
    "[][0]": "shorter than that",
    "{}['a']": "no such key",
    "x = [1]\nfor n in x:\n    x.append(n)": "cannot change while",
    "json.decode('{')": "not JSON",
    "int('x')": "not a number",
    "re.compile('(')": "malformed",
    "'a' + 1": "types that go together",
    "def f():\n    f()\nf()": "calls itself",
    "x = = 1": "cannot be read",
    "x = 1": "the string in OUTPUT",
}


@pytest.mark.parametrize("program", EXPLAINED)
def test_each_error_has_its_own_explanation(program):
    assert EXPLAINED[program] in explain.explain(execute(Job(program, "")).run).plain


def test_the_starlark_way_is_starlark():
    names = "line, word, key, one, other = ['a'] * 5\nstart, end, number = 0, 0, 0\n"
    names += "lines, kept, names, parts = [], [], [], []\ncounts, groups, record = {}, {}, {}\n"
    names += "match = re.search('()', '')\n"
    for _, way in (*explain._BY_MESSAGE.values(), *explain._BY_FAULT.values(), *explain.BY_CHECK.values()):
        ran = execute(Job(f"{names}{way}{' pass' * way.endswith(':')}\nOUTPUT = INPUT", "")).run
        assert not ran.repairs and (not ran.fault or way.startswith("fail(")), (way, ran)


def test_a_wild_guess_at_a_name_is_left_out():
    assert execute(Job("x = iter", "")).run.message == "Variable `iter` not found"


@pytest.mark.parametrize(
    "program",
    [
        "if True:\n    try:\n        for n in [1]:\n            x = INPUT[0]\n"
        "    except IndexError:\n        x = ''\n    finally:\n        OUTPUT = f'{x}'",
        "letters = (c for c in INPUT)\nOUTPUT = ''.join(letters)",
        "lines = INPUT\nOUTPUT = linse",
        "OUTPUT = INPUT if INPUT is not INPUT.upper() else ''",
        "OUTPUT = INPUT.splitlines()",
        "kept = [line for line in [INPUT] if not any([word in line for word in ['é']]))]\nOUTPUT = kept[0]",
        "def drop_noise(text):\n    return ''\noutput = INPUT",
        "import re\n\ndef drop_noise(text):\n    return text.strip()",
        "def drop_noise(text):\n    return text.strip()\nprint(drop_noise(INPUT))",
    ],
)
def test_an_offered_fix_makes_the_program_run(program):
    failed = execute(Job(program, "a"))
    assert failed.run.fault
    assert execute(Job(failed.fix.program, "a")).run.output == "a"


@pytest.mark.parametrize(
    "program",
    [
        'p = re.compile("(a)")\nOUTPUT = "".join([l for l in ["a", "b"] if (m := p.match(l)) and m[1]])',
        'OUTPUT = (m := re.match("(a)", "ab")) and m[1]',
        'OUTPUT = "".join([m[0] for m in re.finditer("a", "aba")])',
        'OUTPUT = str(12345678.0) + f" {0.1 + 0.2} {1e22}" + " %s" % 1234567.891 + str([1 / 3])',
    ],
)
def test_matches_and_floats_give_what_python_gives(program):
    python = {"re": re}
    exec(program, python)
    assert execute(Job(program, "")).run.output == python["OUTPUT"]


@pytest.mark.parametrize(
    ("program", "message", "advice"),
    [
        ("match INPUT.strip():\n    case _:\n        OUTPUT = INPUT", "no `match` statement", "cases"),
        ("OUTPUT = [(n := len(x)) and n for x in INPUT.split()]", "no `:=`", "Assign the name first"),
        ("from collections import deque\nOUTPUT = deque()", "there is no deque", "work of a deque"),
        ("import collections\nOUTPUT = collections.deque()", "no collections.deque", "work of a deque"),
    ],
)
def test_an_error_speaks_of_what_the_program_wrote(program, message, advice):
    run = execute(Job(program, "")).run
    assert message in run.message and run.line == 1 and advice in explain.explain(run).plain
