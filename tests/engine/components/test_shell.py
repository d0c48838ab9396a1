import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgtui.model.shell import headline, invocations


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("cd shop && uv run --with rich pytest -q 2>&1 | tail -5", ["cd shop", "pytest -q", "tail -5"]),
        ("CI=1 timeout 60s npx -y jest", ["jest"]),
        (".venv/bin/python3.12 -m pytest", ["pytest"]),
        ("git -C shop --no-pager diff", ["git diff"]),
        ("bash -c 'go vet; go test'", ["go vet", "go test"]),
        ("ROOT=$(go env GOPATH | head -1) && ls \\\n  -l # cat it", ["ls -l"]),
        ('grep "a|b; c" f', ["grep a|b; c f"]),
        ("python - <<'END'\ncat it's\nEND\nmake", ["python -", "make"]),
        ("for f in a b; do (make $f); done", ["for f in a b", "make $f"]),
        ("", []),
    ],
)
def test_a_command_is_read_into_what_it_runs(command, runs):
    assert [str(run) for run in invocations(command)] == runs


def test_pipes_and_redirections_are_told_from_arguments():
    found = invocations("make >log 2>&1; cat log 2>/dev/null | head; ls | xargs cat")
    assert [(run.name, run.piped, run.redirected) for run in found] == [
        ("make", False, True),
        ("cat", False, False),
        ("head", True, False),
        ("ls", False, False),
        ("cat", False, False),
    ]


def test_commands_are_grouped_by_the_program_that_does_the_work():
    assert headline("cd x && echo == && go vet ./... | head") == "go vet"
    assert headline("ruff check .") == "ruff"


@given(st.text("ab '\"\\$()|&;<>#\n=-1"))
def test_any_text_gives_named_programs(command):
    assert all(run.name for run in invocations(command))
