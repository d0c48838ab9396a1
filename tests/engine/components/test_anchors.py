import json

import pytest

from cgtui.engine.components.anchors import SkipsFileReads, anchor_in
from cgtui.engine.components.extract import Extract
from cgtui.engine.components.registry import COMPONENTS
from cgtui.model.wire.message import ToolCall
from tests.engine.components.samples import captured, default, form, output_of, tasks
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
        "ssh -p 22 box cat routes",
        "ssh box 'cd /srv && docker exec api sh -c \"head -50 routes\"'",
        "docker compose exec -T api /bin/cat routes",
        "kubectl exec -n shop api-0 -- cat routes",
        "adb shell cat routes",
        "wsl.exe -d Ubuntu -- git show main:routes",
        "jq . routes",
        "yq -o json routes",
        "python3 -m json.tool routes",
        'python -c "print(open(f).read())"',
        "python - <<END\nprint(Path(f).read_text())\nEND",
        "node -p 'fs.readFileSync(f, \"utf8\")'",
        "Get-Content routes",
        'pwsh -Command "(gc routes) -join 1"',
        "grep . routes",
        "perl -ne print routes",
        "fd routes -x cat",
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
    for tool in (
        "Read",
        "Edit",
        "mcp__fs__read_text_file",
        "mcp__ide__view_file",
        "mcp__git__getFileContents",
    ):
        assert anchor_in(ToolCall("", tool, {}), "text")
    assert anchor_in(bash("gh pr diff 1"), "--- a\n+++ b\n@@ -1,2 +1,2 @@\n-a\n+b")
    assert anchor_in(bash("./show"), "     1→a\n     2→b\n     3→c\n     4→d")


@pytest.mark.parametrize("name", FILTERS)
def test_no_filter_changes_a_file(name):
    assert issubclass(COMPONENTS[name], SkipsFileReads)
    paths = "\n".join(f"src/shop/cart/item_{n}.py" for n in range(500))
    for text in (json.dumps(tasks(99), indent=2), noisy_log(), paths, output_of(captured("pytest-pass"))):
        [step] = run([COMPONENTS[name](min_tokens=1)], exchange(text, "cat file")).steps
        assert step.gate in ("skip_file_reads", "not_json_shaped")


@pytest.mark.parametrize(
    "call",
    [
        {"command": "prettier src/routes.json"},
        {"command": "aws s3 cp s3://shop/routes.json -"},
        {"command": "unzip -p site.zip routes"},
        {"command": "curl -s https://example.com/static/routes.json?v=2"},
        {"command": "./show --from=routes.json"},
        {"command": "python show.py Dockerfile"},
        {"command": "ssh box './show /etc/routes'"},
        {"command": "./show < routes"},
        {"command": "grep -v '^ *//' routes.jsonc | jq ."},
        {"command": "./refresh | jq . routes.json"},
        {"command": "cp routes /dev/stdout"},
        {"command": 'echo "$(cat routes)"'},
        {"command": "for f in *; do ./show $f; done"},
        {"command": "ls | xargs ./show"},
        {"tool": "mcp__ide__open", "relativePath": "routes"},
        {"tool": "mcp__drive__get", "item": {"name": "routes.json"}},
        {"tool": "mcp__box__run", "command": "cat routes"},
        {"tool": "mcp__kernel__execute", "code": "print(open(f).read())"},
        {"tool": "WebFetch", "url": "https://example.com/routes.json"},
    ],
    ids=str,
)
def test_the_default_leaves_whatever_could_be_a_file(call):
    call = {"tool": "Bash", **call}
    for text in (json.dumps(tasks(30), indent=2), noisy_log(), output_of(captured("pytest-pass"))):
        pair = exchange(text, tool=call["tool"])
        pair[0]["content"][0]["input"] = {key: value for key, value in call.items() if key != "tool"}
        assert run(default(), pair).form.text is None


@pytest.mark.parametrize(
    "command",
    [
        "curl -s https://api.example.com/v1/tasks | jq .data.items",
        "python scripts/tasks.py",
        "ssh box kubectl get pods -o json",
    ],
)
def test_json_that_comes_from_no_file_is_still_recoded(command):
    assert "toon" in run(default(), exchange(json.dumps(tasks(30), indent=2), command)).form.removed


def test_the_setting_lets_a_filter_at_files():
    assert "omitted" in form(Extract(skip_file_reads=False), exchange(noisy_log(), "cat build.log"))
