import json

import pytest

from cgtui.components.anchors import SparesAnchors, anchor_in
from cgtui.components.extract import Extract
from cgtui.components.registry import COMPONENTS
from cgtui.wire.message import ToolCall
from tests.components.samples import captured, form, output_of, tasks
from tests.support import exchange, noisy_log, run

FILTERS = ["format", "toon", "smartcrush", "cmdfilter", "extract", "collapse", "searchfold"]


def bash(command):
    return ToolCall("", "Bash", {"command": command})


@pytest.mark.parametrize(
    "command",
    [
        "cat a.py",
        "cd x && sed -n '1,80p' a.py",
        "go test; head -50 a.go | nl",
        "tail -n +20 a.py",
        "awk 'NR>10' a.py",
        "git -C x diff HEAD~1",
        "git show main:a.py",
        "grep -n -A20 'def f' a.py",
        "find . -name '*.py' -exec cat {} +",
        "git ls-files | xargs cat",
        "gh api repos/o/r/contents/a.py",
    ],
)
def test_a_file_is_an_anchor_however_it_was_read(command):
    assert anchor_in(bash(command), "text")


@pytest.mark.parametrize(
    "command",
    [
        "pytest | tail -20",
        "cat > a.py <<END\nx\nEND\nmake",
        "sed -i s/a/b/ f; make",
        "git diff --stat",
        "grep -rn x .",
    ],
)
def test_other_output_is_not(command):
    assert not anchor_in(bash(command), "text")


def test_an_anchor_is_also_known_by_its_tool_or_its_shape():
    for tool in ("Read", "Edit", "mcp__fs__read_text_file"):
        assert anchor_in(ToolCall("", tool, {}), "text")
    assert anchor_in(bash("gh pr diff 1"), "--- a\n+++ b\n@@ -1,2 +1,2 @@\n-a\n+b")
    assert anchor_in(bash("./show"), "     1→a\n     2→b\n     3→c\n     4→d")


@pytest.mark.parametrize("name", FILTERS)
def test_no_filter_changes_a_file(name):
    assert issubclass(COMPONENTS[name], SparesAnchors)
    paths = "\n".join(f"src/shop/cart/item_{n}.py" for n in range(500))
    for text in (json.dumps(tasks(99), indent=2), noisy_log(), paths, output_of(captured("pytest-pass"))):
        [step] = run([COMPONENTS[name](min_tokens=1)], exchange(text, "cat file")).steps
        assert step.gate in ("skip_file_reads", "not_json_shaped")


def test_the_setting_lets_a_filter_at_files():
    assert "omitted" in form(Extract(skip_file_reads=False), exchange(noisy_log(), "cat build.log"))
