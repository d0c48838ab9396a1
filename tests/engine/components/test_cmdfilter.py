import pytest

from benchmarks.audit_forms import line_faults
from cgtui.engine.components.cmdfilter import CmdFilter, bundled_filters, parse_filter
from cgtui.errors import UserError
from tests.engine.components.samples import OUTPUTS, captured, form, gate, output_of
from tests.support import exchange, run

FILTER = CmdFilter(min_tokens=1)
# For each tool that was really run: its noise, and what a passing and a failing run must still say.
RUNS = {
    "pytest": ("test_total_bulk", ["SKIPPED", "use total()", "17 passed"], ["no database", "pair PASSED\n"]),
    "go": ("TestTotal_bulk", ["RUN   TestLogs\n", "SKIP", "ok  "], ["TestTax/standard\n    tax_test.go:7"]),
    "cargo": ("Compiling ledger", ["unused variable", "10 passed"], ["tax ... FAILED", " right: 4"]),
    "jest": ("a bulk order", ["skipped is saved", "10 passed"], ["Received: 120", "tax.test.js:2:15"]),
    "vitest": ("a bulk order", ["is saved", "10 passed"], ["expected 120 to be 121", "tax.test.js:2:15"]),
    "tsc": ("Building project", ["* cart/tsconfig.json", "is out of date because"], ["error TS2322"]),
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


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("go-pass", "go test -v -run 'TestTotal' ./... | tail -40"),
        ("go-pass", "go test -cover -v ./..."),
        ("go-pass", "go test -v ./... | sort"),
        ("go-pass", "go test -v ./... | awk '/PASS/'"),
        ("go-pass", "ssh ci 'go test -v ./... | grep PASS'"),
        ("pytest-pass", "pytest -v -k total"),
        ("pytest-pass", "pytest -v tests/test_cart.py::test_quantity"),
        ("pytest-pass", "pytest -rA"),
        ("jest-pass", "npm test -- -t total"),
        ("cargo-pass", "cargo test total"),
        ("make-pass", "make -n"),
        ("make-pass", "make V=1"),
        ("npm-pass", "npm install --loglevel http"),
        ("pip-pass", "pip download httpx"),
    ],
)
def test_lines_that_the_command_asks_for_stay(name, command):
    assert gate(FILTER, exchange(output_of(captured(name)), command)) == "lines_asked_for"


@pytest.mark.parametrize(
    "command", ["npx jest && ./checklist", "./checklist; npx jest", "npm test || ./report"]
)
def test_output_that_may_be_another_programs_stays(command):
    assert gate(FILTER, exchange(output_of(captured("jest-pass")), command)) == "mixed_output"


def test_programs_that_filters_know_may_be_chained():
    assert form(
        FILTER, exchange(output_of(captured("go-pass")), "cd x && go build ./... && go test -v ./...")
    )


TICKS = [f"  ✓ migrated table number {n} with {n * 37} rows" for n in range(20)]
SUITE = ["PASS ./cart.test.js", "Test Suites: 1 passed, 1 total"]


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("npm test", [*TICKS, *SUITE]),
        ("npm test", [*SUITE, *TICKS]),
        ("npx jest", [SUITE[0], "  console.log", *TICKS, SUITE[1]]),
        ("npx vitest run", TICKS),
        ("pytest -s", [f"benchmark: {n * 311} requests a second" for n in range(20)]),
        ("pytest -sv", [f"tests/a.py::test_{n} took {n * 7} queries PASSED" for n in range(20)]),
        ("cargo test", [f"test of the link to host {n} ... ok" for n in range(20)]),
        ("docker build .", [f"#{n} DONE {n * 11}.5s" for n in range(1, 40)]),
        ("cmake -B build", [f"-- Looking for header_{n}.h - found" for n in range(20)]),
        ("pip install a", [f"Requirement already satisfied: p{n} in /v (from a) (1.{n})" for n in range(20)]),
        ("uv sync", [f"record {n} of the ledger\r Downloaded numpy" for n in range(20)]),
    ],
)
def test_a_fact_that_looks_like_noise_stays(command, lines):
    assert form(FILTER, exchange("\n".join(lines), command)) is None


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
