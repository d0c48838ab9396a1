"""Results, and programs of the kinds that models write for them."""

ACCEPTED = """\
kept = [line for line in INPUT.split("\\n") if " PASSED" not in line]
OUTPUT = "\\n".join(kept)
SUMMARY = "dropped passing tests"
"""
REPAIRED = """\
noise = (" PASSED", " SKIPPED")
lines = INPUT.splitlines()
kept = [line for line in lines if not any(word in line for word in noise)]
OUTPUT = "\\n".join(kept)
SUMMARY = f"dropped {len(lines) - len(kept)} passing tests"
"""
REJECTED = """\
kept = []
for line in INPUT.splitlines():
    try:
        outcome = line.split()[1]
    except IndexError:
        outcome = ""
    if outcome != "PASSED":
        kept.append(line)
OUTPUT = "\\n".join(kept)
"""


def fenced(program):
    return f"Here is the filter:\n\n```python\n{program}```\n"


def pytest_log(tests=200, name="cart"):
    """Its one failure is at line 102, if it has that many."""
    lines = [
        f"tests/test_{name}.py::test_case_{n} {'FAILED' if n == 100 else 'PASSED'}" for n in range(tests)
    ]
    return "\n".join([f"collected {tests} items", *lines, "=== done in 2.1s ==="])
