"""A repair gives CPython's result or an error, and never another result."""

import contextlib
import io
import re
import warnings
from pathlib import Path

import pytest

from cgtui.model.services import Fault
from cgtui.programs.sandbox.interpreter import execute
from cgtui.programs.sandbox.protocol import Job
from tests.programs.samples import SAMPLES

_PIECES = re.split(r"(?m)^### (.*) \| (\w+)\n", Path(__file__).with_name("filters.txt").read_text("utf-8"))
FILTERS = {
    name: (program, SAMPLES[sample]) for name, sample, program in zip(*[iter(_PIECES[1:])] * 3, strict=True)
}


def run(program, text=""):
    return execute(Job(program, text)).run


def in_cpython(program, text=""):
    if "```" in program:
        program = program.split("```")[1].removeprefix("python")
    scope, printed = {"INPUT": text, "__name__": "__main__"}, io.StringIO()
    with contextlib.redirect_stdout(printed), warnings.catch_warnings(action="ignore"):
        exec(program, scope)
    return scope["OUTPUT"], scope.get("SUMMARY", ""), printed.getvalue()


def results(ran):
    return ran.output, ran.summary, ran.printed


def test_nine_in_ten_filters_run():
    runs = {name: run(*case) for name, case in FILTERS.items()}
    failed = {name: ran.message for name, ran in runs.items() if ran.fault}
    as_written = sum(not (ran.fault or ran.repairs) for ran in runs.values())
    print(f"{len(FILTERS) - len(failed)} of {len(FILTERS)} run, {as_written} as written; not: {failed}")
    assert len(FILTERS) >= 60
    assert len(failed) <= len(FILTERS) // 10, failed


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_gives_cpythons_result_or_says_where_it_fails(name):
    program, text = FILTERS[name]
    expected, ran = in_cpython(program, text), run(program, text)
    assert expected[0].strip()
    if ran.fault:
        assert ran.line and ran.column
        return
    assert results(ran) == expected
    applied = run(ran.repaired or program, text)
    assert (results(applied), applied.repairs) == (expected, ())
    assert execute(Job(program, text, steps=True)).steps[-1].variables["OUTPUT"]


@pytest.mark.parametrize(
    "expression",
    [
        'isinstance("a", (str, list))',
        "isinstance(None, (str, type(None)))",
        "isinstance(True, int)",
        "[isinstance(1, kinds) for kinds in [(str, int), (str,)]]",
        "type({}) == dict",
        'type("") != str',
        "type([]) in (list, tuple)",
        r'r"\"" + r"\d\'"',
        r'"\N{BULLET}" u"\a"',
        'str(["a", ("b",), {1: None}])',
        '"%s and %s" % (["a"], 1e8)',
        '"%r" % "a"',
        '"{} {x}".format(["a"], x=0.00001)',
        'repr("it\'s")',
        "list(map(str, [1e8, ['a']]))",
        r'"a\fb\u2028c".splitlines()',
        r'"\x1fa\x1fb".strip().split()',
        '"½".isdigit()',
        '{"a": 1, "b": 2}.popitem()',
        'json.loads(\'{"z": 1, "a": 123456789012345678901234567890}\')',
        "json.dumps({1: (2, 3.0)})",
        "1 is True, 0 is not False, None is None",
        "round(2.5), round(-0.125, 2), -2 ** 2, (-2) ** 2",
        'int(" 1_0 ") + float("2 ")',
        'sorted("bca"), list("ab"), "-".join("ab"), max("ab"), max("ab", "b")',
        "not 1 < 2 < 1, 3 > 2 == 2 in [2]",
        'list(filter(None, ["a", "", 0, None, []]))',
        're.search("(a)(?P<b>b)", "ab")["b"], re.match("(a)", "a")[1][0]',
        "string.punctuation + string.whitespace, math.ceil(7 / 2), math.floor(-0.5)",
        '[m.group() for word in ("a1", "b") if (m := re.search("[0-9]", word)) and m.start()]',
    ],
)
def test_what_starlark_would_answer_otherwise_is_mended(expression):
    program = f"import json, math, re, string\nvalue = {expression}\nOUTPUT = repr(value)"
    assert run(program).output == in_cpython(program)[0]


@pytest.mark.parametrize(
    "program",
    [
        "out = []\nout.extend(x for x in [1, 1, 2] if x not in out)",
        "out = []\nany(out.append(x) or x for x in [0, 1, 2])",
        "out = []\ndef note(x):\n    out.append(x)\n    return x\nnext(note(x) for x in [1, 2])",
        "out = []\nput = out.append\nall(put(x) for x in [1, 2])",
        "g = (x for x in [1, 2])\nout = [list(g), list(g)]",
        "out = [1, 2, 3]\n0 < out.pop() < 9",
        "out = [1] is [1]",
        "out = [1, 2]\nout = f'{out} {out.pop()}'",
        "out = [1, 2]\nout = f'{out.pop()} {out.pop()} {out}'",
        "out = []\ntry:\n    out.append(1)\n    int('x')\nexcept ValueError:\n    out.append(2)",
        "out = ['x', '1']\ntry:\n    int(out.pop())\nexcept ValueError:\n    pass",
        "try:\n    out = 0 and int('x')\nexcept ValueError:\n    out = 2",
        "out = []\ntry:\n    a = [out.append(1), int('x')]\nexcept ValueError:\n    pass",
        "try:\n    out = int('1')\n    [][0]\nexcept Exception:\n    out = 2",
        "try:\n    out = float('nan')\nexcept ValueError:\n    out = 2",
        "import json\nout = json.loads('[NaN, 1e999]')",
        "from collections import Counter\nout = Counter('aab')",
        "from collections import Counter\nc = Counter('a')\nd = c\nd.update({'a': 2})\nout = c['a']",
        "from collections import Counter\nc = Counter('a')\nc['z']\nc.update('ab')\nout = dict(c)",
        "from collections import defaultdict\nd = defaultdict(int)\nd['z']\nd['a'] += len(d)\nout = dict(d)",
        "from collections import defaultdict\nd = defaultdict(int)\nall(d[k] for k in 'ab')\nout = len(d)",
        "s = set()\ns.update([(1, 2)])\nout = sorted(s)",
        "s = {1}\nt = s\nt |= {2}\nout = sorted(s)",
        "s = {1, 2}\nt = s\nt -= {2}\nout = sorted(s)",
        "out = {1} <= {1, 2}, {1} < {2}",
        "s = {1}\nout = isinstance(s, dict)",
        "s = set()\nout = f'{s}'",
        "def sum(x):\n    return 0\nout = sum([1])",
        "a = b = []\na.append(1)\nout = b",
        "n = 0\ndef f(n):\n    return n\ndef g():\n    global n\n    n += 1\ng()\nout = f(5), n",
        "n = 0\ndef g():\n    global n\n    n += 1\ng()\nout = [n for n in [7]], n",
        "out = []\nn = 0\nwhile n < 3:\n    n += 1\n    if n == 2: continue\n"
        "    out.append(n)\nelse:\n    out.append(0)",
        "if 0:\n    pass\nelif (out := 2):\n    pass",
        "out = 1\nif 0 and (out := 2):\n    pass",
        "def f():\n\treturn '''a\n\tb'''\nout = f()",
        "out = '''\n```\nx\n```\n'''",
        "out = []\nfor a in (0, 1):\n    for b in (0, 1):\n        if b > a: break\n"
        "    else:\n        break\n    out.append(a)\nelse:\n    out = 9",
        "from itertools import chain\nc = chain([1], [2])\nout = list(c), list(c)",
        "from collections import OrderedDict\nout = OrderedDict.fromkeys('ab')",
        "try:\n    out = 'ab'.index('c') + 1\nexcept ValueError:\n    out = -1",
        "m = 0\nkept = [n for n in [1, 2] if (m := m + n)]\nout = kept, m",
        "kept = [n for n in [1, 2] if (m := n)]\nout = m",
        "out = [1, 2, 3]\nout[len(out) - 1:] = [out.pop()]",
        "m = [1]\nout = m[0]\nimport re\nm = re.match('a', 'a')\nout = out, m[0]",
        "out = [1]\ndef f():\n    out.append(2)\n    return 3\nout = [*out, f()]",
    ],
)
def test_a_trap_is_refused_or_gives_cpythons_result(program):
    program += "\nOUTPUT = repr(out)"
    scope = {}
    exec(program, scope)
    ran = run(program)
    assert ran.fault or ran.output == scope["OUTPUT"]


def test_a_slice_is_assigned_and_deleted_as_in_python():
    program = """out = []
for start in (None, -9, -1, 0, 2, 9):
    for end in (None, -9, -1, 0, 2, 9):
        one, other = [1, 2, 3], [1, 2, 3]
        one[start:end] = "ab"
        del other[start:end]
        out += [one, other]
OUTPUT = repr(out)"""
    assert run(program).output == in_cpython(program)[0]


def test_a_bool_is_added_as_a_number():
    assert run("n = 0\nfor c in str(101):\n    n += c.startswith('1')\nOUTPUT = str(n)").output == "2"


def test_starlark_is_left_as_it_is():
    ran = run(*FILTERS["plain Starlark"])
    assert (ran.fault, ran.repairs, ran.repaired) == (None, (), "")


def test_a_repair_is_shown_and_keeps_comments_and_layout():
    ran = run("import re\n# why\nn  = sum(1 for c in INPUT)  # how many\nOUTPUT = f'{n} in all'\n", "abc")
    assert (
        ran.repaired
        == '# why\nn  = py.sum([1 for c in py.iter(INPUT)])  # how many\nOUTPUT = "{} in all".format(n)\n'
    )
    assert [(repair.line, repair.name) for repair in ran.repairs] == [
        (1, "import"),
        (3, "sum"),
        (3, "generator expression"),
        (3, "string iteration"),
        (4, "f-string"),
    ]
    assert (ran.repairs[-1].before, ran.repairs[-1].after) == ("f'{n} in all'", '"{} in all".format(n)')


@pytest.mark.parametrize(
    ("program", "fault"),
    [
        (
            "import re\nimport json\nwhile True:\n    x = 'é' + f'{sum(n for n in [1])}' + ‸[][0]",
            Fault.RUNTIME,
        ),
        ("Here:\n```python\nif True:\n\tx: int = ‸missing\n```", Fault.SYNTAX),
        ("\ufeffx = 1\r\n\r\ny = f'a {x} {‸nowhere}'\r\n", Fault.SYNTAX),
        ("x = {1, 2}\n‸class A:\n    pass", Fault.SYNTAX),
        ("import re\n‸import os\nOUTPUT = os.getcwd()", Fault.SYNTAX),
        ("x = any(c for c in 'a')\ny = 'é' + ‸(1", Fault.SYNTAX),
        ("import re\ndef f():\n    return [1, ‸re.search('(', INPUT)]\nf()", Fault.RUNTIME),
        ("import json\nx = len(‸json.loads('{'))", Fault.RUNTIME),
        ("import re\n‸x = re.escape('a') + re.sub('(', '', '')", Fault.RUNTIME),
        ("import re\n‸OUTPUT = [f'{1}']", Fault.NOT_A_STRING),
    ],
)
def test_an_error_points_at_the_program_as_written(program, fault):
    before = program.partition("‸")[0].split("\n")
    ran = run(program.replace("‸", ""))
    assert (ran.fault, ran.line, ran.column) == (fault, len(before), len(before[-1]) + 1)
