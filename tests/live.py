"""Sessions that are going on, and a plan that they use."""

import json
import os
import time
from contextlib import closing

from cgtui.model.limits import LimitReading
from cgtui.paths import claude_dir
from cgtui.store.launched import LaunchedSessions
from tests.history.scribe import Scribe


def live(name, idle, status, *blocks, waiting_for=None, pid=None, **reply):
    """A session whose client, which is this process, last spoke so many seconds ago."""
    session = Scribe(name, at=time.time() - idle)
    session.user(f"ask {name}")
    session.reply(name, *blocks, **{"usage": {"cache_creation_input_tokens": 200_000}} | reply)
    session.save(claude_dir() / f"projects/shop/{name}.jsonl")
    if status:
        tell(name, status, waiting_for, pid)
    return session


def tell(name, status, waiting_for=None, pid=None):
    (claude_dir() / "sessions").mkdir(exist_ok=True)
    client = {"pid": pid or os.getpid(), "sessionId": name, "status": status, "waitingFor": waiting_for}
    (claude_dir() / f"sessions/{name}.json").write_text(json.dumps(client))


def costing(dollars):
    """The arguments of a reply whose output alone costs that much."""
    return {"output": round(dollars * 50_000), "usage": {"input_tokens": 0}}


def read_limit(home, resets_at, *points, window="5h"):
    with closing(LaunchedSessions(home)) as log:
        log.keep_limits(LimitReading(at, window, percent, resets_at) for at, percent in points)


def configure(home, text):
    home.create()
    home.config_file.write_text(text)
