"""Whatever happens to a history's files, a run with the index prints what a run without it does."""

import json
import os
import shutil
from random import Random

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.history import index
from tests.history.scribe import chat
from tests.history.test_load import forked
from tests.rollouts import Rollout

COMMANDS = (["usage", "--by", "session,model"], ["report"])


def history(folder):
    forked(folder)
    chat("z", "m6", isSidechain=True, agentId="x").save(folder / "z/subagents/agent-x.jsonl")
    for records in (True, False):
        parent = (
            Rollout(records=records).prompt("Hello").run("ls", "src", 9000).answer("Hi.", 9900, cached=8000)
        )
        for subagent in (True, False):
            parent.fork(subagent=subagent).prompt("Look").answer("Seen.", 12_000).save(folder)
        parent.compact(10_000).prompt("Go on").answer("Done.", 5000).save(folder)


def changed(whole, now, random):
    lines = now.splitlines(keepends=True) or [b""]
    at = random.randrange(len(lines))
    return random.choice(
        [
            whole,
            whole[: random.randrange(len(whole))],
            now + whole[len(now) :][: random.randrange(2000)],
            now.replace(b'tokens": 9', b'tokens": 7').replace(b'tokens":9', b'tokens":7'),  # of the same size
            b"".join(lines[:at] + lines[at + 1 :]),
            b"".join([*lines[:at], b"x" + lines[at][1:], *lines[at + 1 :]]),
            None,
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_warm_run_equals_a_cold_one(tmp_path, seed, monkeypatch):
    def printed(home):
        runs = ([*command, str(folder), "--json"] for command in COMMANDS)
        return [
            json.loads(CliRunner().invoke(main, each, env={"CGTUI_HOME": str(home)}).stdout) for each in runs
        ]

    monkeypatch.setattr(index, "_FINE_TICK", 0)  # so that a file is trusted as soon as it is written
    history(folder := tmp_path / "history")
    random, originals = Random(seed), {path: path.read_bytes() for path in sorted(folder.rglob("*.jsonl"))}
    paths = random.sample(list(originals), 4)
    for _ in range(14):
        assert printed(tmp_path / "warm") == printed(tmp_path / "cold")
        shutil.rmtree(tmp_path / "cold")
        path = random.choice(paths)
        if (content := changed(originals[path], path.read_bytes() if path.exists() else b"", random)) is None:
            path.unlink(missing_ok=True)
        else:
            path.write_bytes(content)
            os.utime(path, (1e9, 1e9))
