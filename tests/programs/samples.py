"""Tool results for programs to read."""

import json

_PASSES = [f"tests/test_{'auth' if n < 30 else 'api'}.py::test_case_{n} PASSED [{n:>3}%]" for n in range(60)]
PYTEST = "\n".join(
    [
        "============ test session starts ============",
        "collected 62 items",
        "",
        *_PASSES[:30],
        "tests/test_auth.py::test_login PASSED [ 30%]",
        "tests/test_auth.py::test_refresh FAILED [ 31%]",
        *_PASSES[30:],
        "",
        "================= FAILURES ==================",
        "_______________ test_refresh ________________",
        "    def test_refresh():",
        ">       assert refresh(token).status == 200",
        "E       assert 401 == 200",
        "---------------------------------------------",
        "========== short test summary info ==========",
        "FAILED tests/test_auth.py::test_refresh - assert 401 == 200",
        "======== 1 failed, 61 passed in 2.31s =======",
    ]
)
_MESSAGES = (
    "INFO  health check took {n}.25ms",
    "INFO  cache hit",
    "DEBUG cache miss",
    'INFO  "GET /static/app.js" took 1{n}.5ms',
    "WARN  \x1b[33mretry {n}\x1b[0m after Timeout",
    "ERROR Échec de connexion à 数据库",
)
LOG = "".join(f"2026-03-01T10:00:{n:02}.000 {_MESSAGES[n * n % 7 % 6].format(n=n)}\n" for n in range(40))
LOG += f"2026-03-01T10:01:00.000 {_MESSAGES[5]}\n2026-03-01T10:01:01.000 {_MESSAGES[3].format(n=0)}\n"
LOG += '{"z": 1, "a": 2}\n'
_ITEMS = [
    {
        "name": f"tâche-{n * 7}",
        "id": 10**25 + n,
        "status": "failed" if n % 5 == 3 else "ok",
        "score": n * 7 % 11 / 4,
        "active": n % 2 == 0,
        "tags": ["build", f"shard{n}"][: n % 3],
        "error": "it's gone" if n % 5 == 3 else None,
    }
    for n in range(12)
]
JSON = json.dumps({"total": 12, "items": _ITEMS, "cursor": ""}, indent=2)
_PATHS = ("src/Zone.py", "src/api/auth.py", "vendor/lib.js", "node_modules/x/index.js")
GREP = "\n".join(f"{path}:{n * 13}:    def load_{n}(a: int):" for path in _PATHS for n in range(1, 7))
DIFF = "".join(
    f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -{n},3 +{n + 1},3 @@\n"
    f" keep\n keep\n-limit = {n}\n+limit = {n * 2}\n" + "+more\n" * n
    for n, name in enumerate(("app.py", "uv.lock", "README.md"), 1)
)
SAMPLES = {"pytest": PYTEST, "log": LOG, "json": JSON, "grep": GREP, "diff": DIFF}
