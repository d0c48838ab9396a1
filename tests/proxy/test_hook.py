"""The PostToolUse hook, run as the client runs it: a shell command with JSON on standard input."""

import json
import subprocess
from pathlib import Path

import pytest

from cgtui.cli.client.hooks import hook_settings
from tests.proxy.raw import NOWHERE
from tests.proxying import Agent, launched, recorded
from tests.standin import standing_in
from tests.support import exchange, noisy_log, prose, results_of, user


def hook(proxy, call_id, response, tool="Bash", url=None):
    (entry,) = hook_settings(proxy.home, url or proxy.url)["hooks"]["PostToolUse"]
    event = {"hook_event_name": "PostToolUse", "session_id": "hooked", "tool_use_id": call_id}
    event |= {"tool_name": tool, "tool_input": {"command": "make"}, "tool_response": response}
    done = subprocess.run(
        entry["hooks"][0]["command"], shell=True, input=json.dumps(event), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout or "{}").get("hookSpecificOutput", {}).get("updatedToolOutput")


def bash(stdout, **more):
    return {"stdout": stdout, "stderr": "", "interrupted": False, **more}


def test_a_hooks_form_is_credited_once_seen_and_the_proxy_changes_nothing(shared_proxy):
    updated = hook(shared_proxy, "toolu_seen", bash(noisy_log(1)))
    hook(shared_proxy, "toolu_overruled", bash(noisy_log(2)))
    assert updated == bash(updated["stdout"])
    assert Path(updated["stdout"].rpartition(" in ")[2].rstrip("]")).read_text() == noisy_log(1)
    theirs = [updated["stdout"] + "\nShell cwd was reset", noisy_log(2), noisy_log(3)]
    with standing_in() as provider:
        agent = Agent(launched(shared_proxy, provider.url, hooked=True), provider, "hooked")
        agent.messages = [user("With the hook.")]
        for call_id, text in zip(("toolu_seen", "toolu_overruled", "toolu_failed"), theirs, strict=True):
            agent.send(*exchange(text, call_id=call_id))
    assert results_of(provider.log[-1].raw) == theirs
    seen, overruled, failed = (turn.record.decision for turn in recorded(shared_proxy, "hooked").turns)
    saved = seen.trails[0].tokens - seen.trails[0].tokens_after
    assert [each.removed["extract"].first for each in (seen, overruled, failed)] == [saved, 0, 0]
    assert (seen.trails[0].hook_original, failed.removed_tokens) == (noisy_log(1), saved)
    assert "hook_overruled" in [step.gate for step in overruled.trails[0].steps]
    assert {step.gate for step in failed.trails[0].steps} == {"hook_in_charge"}


@pytest.mark.parametrize(
    ("tool", "shape"),
    [
        ("Grep", lambda text: {"mode": "content", "content": text, "numLines": 402}),
        ("mcp__logs__tail", lambda text: [{"type": "text", "text": text}]),
        ("mcp__logs__tail", lambda text: text),
    ],
)
def test_the_answer_has_the_tools_own_shape(shared_proxy, tool, shape):
    records = [{"id": number, "state": "ready"} for number in range(60)]
    updated = hook(shared_proxy, "toolu_shape", shape(json.dumps(records, indent=2)), tool)
    form = (
        updated if isinstance(updated, str) else updated[0]["text"] if "mcp" in tool else updated["content"]
    )
    assert (updated, form.count("state")) == (shape(form), 1)


@pytest.mark.parametrize(
    "response",
    [bash(prose(1)), bash(noisy_log(), persistedOutputPath="/x"), bash(noisy_log(repeats=900)), None],
    ids=["nothing to remove", "saved to a file", "about to be saved to a file", "unknown shape"],
)
def test_output_that_it_cannot_better_is_left_alone(shared_proxy, response):
    assert hook(shared_proxy, "toolu_alone", response) is None


def test_with_the_proxy_down_it_is_silent(shared_proxy):
    assert hook(shared_proxy, "toolu_down", bash(noisy_log()), url=NOWHERE) is None
