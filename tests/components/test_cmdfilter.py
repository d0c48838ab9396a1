import pytest

from benchmarks.audit_forms import line_faults
from cgtui.components.cmdfilter import CmdFilter
from cgtui.components.filter_spec import bundled_filters, parse_filter
from cgtui.errors import UserError
from tests.components.samples import OUTPUTS, captured, form, gate, output_of
from tests.support import exchange, run

FILTER = CmdFilter(min_tokens=1)
# For each tool that was really run: its noise, and what a passing and a failing run must still say.
RUNS = {
    "pytest": ("test_total_bulk", ["SKIPPED", "use total()", "17 passed"], ["no database", "pair PASSED\n"]),
    "go": ("TestTotal_bulk", ["RUN   TestLogs\n", "SKIP", "ok  "], ["TestTax/standard\n    tax_test.go:7"]),
    "cargo": ("Compiling ledger", ["unused variable", "10 passed"], ["tax ... FAILED", " right: 4"]),
    "jest": ("a bulk order", ["skipped is saved", "10 passed"], ["Received: 120", "tax.test.js:2:15"]),
    "vitest": ("a bulk order", ["is saved", "10 passed"], ["expected 120 to be 121", "tax.test.js:2:15"]),
    "tsc": ("stock/tsconfig.json' is", ["* cart/tsconfig.json"], ["error TS2322"]),
    "cmake": ("coupon.c.o", ["unused variable", "Built target shop"], ["undeclared", "Error 2"]),
    "make": ("-o coupon.o", ["main.o main.c\nmain.c: In"], ["single.o single.c\nsingle.c: In", "Error 2"]),
    "pip": ("━━━", ["Successfully installed"], ["The user requested httpcore==0.17.0"]),
    "uv": ("Downloading numpy", ["+ numpy==", "Installed 12"], ["unsatisfiable"]),
    "npm": ("http fetch", ["added 13 packages"], ["Cannot find module", "npm error code 1"]),
    "pnpm": ("resolved 1,", ["+ glob 7.2.3", "Done in"], ["Cannot find module", "ELIFECYCLE"]),
    "yarn": ("Fetching packages", ["Saved lockfile"], ["Cannot find module", "exit code 1"]),
    "git": ("Compressing objects", ["Cloning into"], ["main is protected", "remote rejected"]),
}


@pytest.mark.parametrize("spec", bundled_filters(), ids=lambda spec: spec.name)
def test_a_filter_drops_what_its_examples_mark(spec):
    assert spec.examples
    for example in spec.examples:
        chosen, noise = FILTER.noise_in(example.command, [line for _, line in example.marked])
        assert spec in chosen
        assert [(at in noise, line) for at, (_, line) in enumerate(example.marked)] == example.marked


@pytest.mark.parametrize("name", sorted(path.stem for path in OUTPUTS.glob("*.txt")))
def test_real_output_loses_its_noise_and_nothing_else(name):
    pair, (tool, outcome) = captured(name), name.split("-")
    noise, passing, failing = RUNS[tool]
    lines = output_of(pair).split("\n")
    chosen, dropped = FILTER.noise_in(pair[0]["content"][0]["input"]["command"], lines)
    left = "\n".join(line for at, line in enumerate(lines) if at not in dropped)
    assert chosen
    assert noise not in left
    assert noise in output_of(pair) or name == "uv-fail"
    assert [text for text in (passing if outcome == "pass" else failing) if text not in left] == []
    assert list(line_faults(form(FILTER, pair) or output_of(pair), output_of(pair), set())) == []


@pytest.mark.parametrize(
    "command", ["cd x && uv run pytest -v | tail -99", "just test", "make check", "./ci", ""]
)
def test_a_filter_is_chosen_by_the_command_or_the_shape(command):
    text = form(FILTER, exchange(output_of(captured("pytest-pass")), command))
    assert "[… 16 lines omitted: 7-22]" in text


def test_lines_that_the_agent_picked_stay():
    output = output_of(captured("go-pass"))
    assert gate(FILTER, exchange(output, "go test -v | grep -E 'PASS|RUN'")) == "lines_asked_for"
    assert form(FILTER, exchange(output, "go test -v | grep -v vendor"))


def test_an_unknown_error_is_never_taken_for_success():
    assert gate(FILTER, exchange("stat ./nowhere: no go files", "go build ./nowhere")) == "no_known_noise"


def test_an_unmatched_command_is_named():
    [step] = run([FILTER], exchange("src/a.py:1: unused import", "cd x && uv run ruff check")).steps
    assert (step.gate, step.detail) == ("no_filter_match", "ruff")


def test_a_filter_can_be_disabled_or_replaced():
    own = parse_filter("commands = ['pytest']\ndrop = ['nothing']", "pytest", "pytest.toml")
    assert gate(CmdFilter(disable=("pytest",)), captured("pytest-pass")) == "no_filter_match"
    assert gate(CmdFilter(filters=(own,)), captured("pytest-pass")) == "no_known_noise"


def test_not_even_a_users_filter_drops_an_error():
    own = parse_filter("commands = ['deploy']\ndrop = ['.*']", "deploy", "deploy.toml")
    output = "uploading a file\n" * 40 + "error: quota"
    assert (
        form(CmdFilter(filters=(own,)), exchange(output, "deploy"))
        == "[… 40 lines omitted: 1-40]\nerror: quota"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("drop = [", "not valid TOML"),
        ("commands = ['a']\ndrop = ['(']", "drop: not an RE2 pattern"),
        ("commands = ['a']\ndrop = 'x'", "drop: expected a list"),
        ("commands = ['a']\ndorp = ['x']", "dorp: unknown key"),
        ("drop = ['x']", "needs `commands` or `shapes`"),
        ("commands = ['a']\ndrop = ['x']\n[[examples]]\ncommand = 'a'\noutput = '- y'", "example 1.*'y'"),
    ],
)
def test_a_bad_filter_names_its_file_and_the_cause(text, cause):
    with pytest.raises(UserError, match=f"^own.toml: .*{cause}"):
        parse_filter(text, "own", "own.toml")
