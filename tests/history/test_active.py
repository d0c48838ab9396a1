import json
import os
import time

import pytest

from cgtui import posix
from cgtui.history.active import active_sessions
from cgtui.paths import claude_dir
from cgtui.store.launched import LaunchedSessions
from tests.history.scribe import Scribe, call, result, text


def client(session, **fields):
    """Put a session in the history, with this process as its client."""
    name = session.rows[0]["sessionId"]
    session.save(claude_dir() / f"projects/shop/{name}.jsonl")
    (claude_dir() / "sessions").mkdir(exist_ok=True)
    listed = {"pid": os.getpid(), "sessionId": name, **fields}
    (claude_dir() / f"sessions/{name}.json").write_text(json.dumps(listed))


def replying(*blocks, name="s1"):
    session = Scribe(name, at=time.time() - 30)
    session.user(f"ask {name}")
    session.reply(f"m{name}", *blocks)
    return session


def state(home):
    (found,) = active_sessions(home, LaunchedSessions(home), time.time())
    return found.activity, found.doing


@pytest.mark.parametrize(
    ("block", "status", "waiting_for", "expected"),
    [
        (call("a"), "waiting", "permission prompt", ("permission", "Bash: make")),
        (call("a", "Edit", file_path="/src/a.py"), "waiting", "approve Edit", ("permission", "Edit: a.py")),
        (
            call("a", "Ask", questions=[{"question": "Which?"}]),
            "waiting",
            "input needed",
            ("question", "Which?"),
        ),
        ({"type": "thinking", "thinking": ""}, "waiting", "input needed", ("question", "input needed")),
        (call("a"), "busy", None, ("working", "Bash: make")),
        (call("a"), "", None, ("working", "Bash: make")),
        (text("I fixed it.\nAll pass.\n"), "idle", None, ("done", "All pass.")),
        (text("Done."), "waiting", "dialog open", ("question", "dialog open")),
    ],
)
def test_a_session_says_what_it_does_or_waits_for(home, block, status, waiting_for, expected):
    client(replying(block), status=status, waitingFor=waiting_for)
    assert state(home) == expected


def test_permission_is_for_the_first_open_call_even_a_subagents(home):
    session = replying(call("a"), call("b", command="rm x"), call("c", "Agent", description="Ship"))
    session.user(result("a"))
    client(session, status="waiting", waitingFor="permission prompt")
    assert state(home) == ("permission", "Bash: rm x")
    session.user(result("b"))
    replying(call("d", command="deploy")).save(claude_dir() / "projects/shop/s1/subagents/agent-1.jsonl")
    client(session, status="waiting", waitingFor="permission prompt")
    assert state(home) == ("permission", "Bash: deploy")


def test_a_killed_client_whose_pid_was_reused_has_ended(home):
    now = time.time() * 1000
    client(replying(), status="idle", procStart=posix.start_ticks(os.getpid()), startedAt=now)
    assert state(home)[0] == "done"
    client(replying(), status="idle", startedAt=now)
    assert state(home)[0] == "done"
    for older in {"procStart": "1"}, {}:
        client(replying(), status="idle", startedAt=now - 86_400_000, **older)
        assert state(home)[0] == "ended"
