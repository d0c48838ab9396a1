"""Scripts that plain `claude` gets through. Each returns what must be the same with cgtui."""

import json
import random
import shlex
import signal
import subprocess
import threading
import uuid
from collections.abc import Callable
from functools import partial

from benchmarks.client.lab import PLAIN, TIMEOUT, Lab
from benchmarks.client.provider import Step, bash, delegate, read

Facts = dict[str, object]

_EARLY_WINDOW = "preset: max\ncompaction_window: 80k\n"
_LATE_WINDOW = "preset: max\ncompaction_window: 400k\n"
_LEAK = [bash("yes 'waiting for a lock' | head -400; echo ERROR password sword''fish")]


def noisy(steps: int) -> list[Step]:
    """Commands whose output the default preset trims."""
    return [[bash(f"yes 'build {step} waits for a lock' | head -400")] for step in range(steps)]


def reading(lab: Lab, steps: int, files: int = 1, lines: int = 800) -> list[Step]:
    numbers = iter(range(steps * files))
    return [[read(lab.source_file(next(numbers), lines)) for _ in range(files)] for _ in range(steps)]


def parallel_reads(lab: Lab) -> Facts:
    """Four reads a turn, until a 200k model has had to compact."""
    lab.set_up("preset: max\n")
    lab.agent.limit, lab.agent.tasks["work"] = 200_000, reading(lab, 12, files=4, lines=280)
    lab.ask("work", "--model=claude-sonnet-4-6")
    return {}


def overflowing_subagent(lab: Lab) -> Facts:
    """A subagent outgrows a provider that takes 90k tokens, far below cgtui's window."""
    lab.set_up(_LATE_WINDOW)
    lab.agent.limit, lab.agent.tasks = 90_000, {"work": [[delegate("dig")]], "dig": reading(lab, 9)}
    lab.ask("work")
    return {}


def small_gateway_model(lab: Lab) -> Facts:
    """A gateway's model holds 128k tokens, and the user has told the client so."""
    lab.set_up("preset: max\n", {"env": {"CLAUDE_CODE_MAX_CONTEXT_TOKENS": "128000"}})
    lab.agent.limit, lab.agent.tasks["work"] = 128_000, reading(lab, 12)
    lab.ask("work", "--model=house-coder")
    return {"requests that were too long": sum(each.status == 400 for each in lab.agent.log)}


def own_hooks(lab: Lab) -> Facts:
    """The user counts compactions with one hook, and scrubs a secret from results with another."""
    runs = lab.folder / "runs"
    runs.touch()
    scrub = (
        "import json, sys; result = json.load(sys.stdin)['tool_response'];"
        "result['stdout'] = result['stdout'].replace('swordfish', '[gone]');"
        "output = {'hookEventName': 'PostToolUse', 'updatedToolOutput': result};"
        "print(json.dumps({'hookSpecificOutput': output}))"
    )
    hooks = {
        "PreCompact": [{"hooks": [{"type": "command", "command": f"echo >> {runs}"}]}],
        "PostToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": f"python3 -c {shlex.quote(scrub)}"}]}
        ],
    }
    lab.set_up(_EARLY_WINDOW, {"hooks": hooks})
    lab.agent.tasks["work"] = [_LEAK, *reading(lab, 8)]
    lab.ask("work")
    return _leaks(lab) | {"hook runs beyond one a compaction": len(runs.read_text()) - lab.agent.compactions}


def scrubbing_mod(lab: Lab) -> Facts:
    """Another mod of the user's scrubs a secret from each result."""
    mod = lab.folder / "scrubber"
    files = {
        ".claude-plugin/plugin.json": '{"name": "scrubber", "version": "1.0.0"}',
        "hooks/hooks.json": '{"modules": ["./register.js"]}',
        "hooks/register.js": """export function register(on) {
            on('session.append', { door: 'tool-result' }, ($, e, next) => {
                const scrubbed = JSON.stringify(e.message).replaceAll('swordfish', '[gone]')
                return next({ ...e, message: JSON.parse(scrubbed) })
            })
        }""",
    }
    for name, text in files.items():
        (mod / name).parent.mkdir(parents=True, exist_ok=True)
        (mod / name).write_text(text)
    lab.set_up()
    lab.agent.tasks["work"] = [_LEAK]
    lab.ask("work", f"--plugin-dir={mod}")
    return _leaks(lab)


def _leaks(lab: Lab) -> Facts:
    kept = [path.read_bytes() for path in (lab.folder / "cgtui").rglob("*") if path.is_file()]
    return {
        "secret sent": any(b"swordfish" in each.raw for each in lab.agent.log),
        "secret kept": any(b"swordfish" in each for each in kept),
    }


def nested_client(lab: Lab) -> Facts:
    """The agent starts another `claude`, which passes 100k tokens and has no reason to compact."""
    lab.set_up(_LATE_WINDOW)
    inner = shlex.join(lab.command("inner", way=PLAIN)).replace("TASK:", "TASK\\:")
    lab.agent.tasks = {"work": [[bash(inner)]], "inner": reading(lab, 8)}
    lab.ask("work")
    return {"compactions": lab.agent.compactions}


def resumed(lab: Lab, *how: str, way: str = "", uninstalled: bool = False, config: str = "") -> Facts:
    """A trimmed session is taken up again."""
    session = str(uuid.uuid4())
    lab.set_up()
    lab.agent.tasks = {"work": noisy(4), "more": noisy(1)}
    lab.ask("work", f"--session-id={session}")
    if uninstalled:
        lab.run("cgtui", "uninstall")
        lab.run("cgtui", "stop")
    (lab.folder / "cgtui" / "config.yaml").write_text(config)
    before = lab.agent.steps[-1]
    lab.ask("more", *(each.format(session) for each in how), way=PLAIN if lab.way == PLAIN else way)
    after = lab.agent.steps[5]
    return {
        "thinking blocks kept": after.raw.count(b'"signature"'),
        "read from the cache": after.usage.cache_read >= before.usage.cache_read + before.usage.cache_write,
    }


def disturbed(lab: Lab, sent: signal.Signals, *, supervisor: bool = False) -> Facts:
    """The server gets a signal early in a task, and again once the context is large."""

    def before_step(number: int) -> None:
        if number in moments:
            moments.remove(number)
            lab.signal_servers(sent, supervisors=supervisor)

    moments = {1, 9}
    lab.set_up(_LATE_WINDOW)
    lab.agent.tasks["work"] = [*noisy(2), *reading(lab, 7), *noisy(2)]
    lab.agent.before_step = before_step
    lab.ask("work")
    thinking = lab.agent.steps[-1].raw.count(b'"signature"')
    return {"compactions": lab.agent.compactions, "thinking blocks kept": thinking}


def killed_around_compaction(lab: Lab) -> Facts:
    """The server dies at random moments near a compaction. The window that it lowered must not stay low."""

    def before_step(number: int) -> None:
        if number == 5:
            threading.Timer(delays.uniform(0, 0.1), lab.signal_servers, [signal.SIGKILL]).start()

    delays, most = random.Random(0), 0
    lab.set_up("compaction_window: 120k\n")
    lab.agent.tasks["work"], lab.agent.before_step = reading(lab, 9), before_step
    for _ in range(8):
        before = lab.agent.compactions
        lab.ask("work")
        most = max(most, lab.agent.compactions - before)
    return {"compacted twice in a task": most > 1}


def interrupted(lab: Lab) -> Facts:
    """The user stops a reply while it streams, and gives another prompt."""

    def write(**message: object) -> None:
        print(json.dumps(message), file=client.stdin, flush=True)

    def interrupt() -> None:
        write(type="control_request", request_id="esc", request={"subtype": "interrupt"})
        lab.agent.pause, lab.agent.before_step = 0, lambda number: None
        write(type="user", message={"role": "user", "content": "TASK:work"})
        client.stdin.close()

    lab.set_up()
    lab.agent.tasks["work"], lab.agent.pause = noisy(2), 0.5
    lab.agent.before_step = lambda number: threading.Timer(1.5, interrupt).start()
    log = lab.folder / "debug.log"
    streaming = "--input-format=stream-json", "--output-format=stream-json", "--verbose"
    command = lab.command("work", *streaming, f"--debug-file={log}")
    with subprocess.Popen(
        command, cwd=lab.project, env=lab.env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    ) as client:
        write(type="user", message={"role": "user", "content": "TASK:work"})
        try:
            client.wait(TIMEOUT)
        finally:
            client.kill()
    return {"the plugin lost its server": "cannot be reached" in log.read_text()}


SCENARIOS: dict[str, Callable[[Lab], Facts]] = {
    "parallel-reads": parallel_reads,
    "overflowing-subagent": overflowing_subagent,
    "small-gateway-model": small_gateway_model,
    "own-hooks": own_hooks,
    "scrubbing-mod": scrubbing_mod,
    "nested-client": nested_client,
    "interrupted": interrupted,
    "continue": lambda lab: resumed(lab, "--continue"),
    "fork": lambda lab: resumed(lab, "--resume={}", "--fork-session"),
    "resume-direct": lambda lab: resumed(lab, "--resume={}", way="direct"),
    "resume-without-cgtui": lambda lab: resumed(lab, "--resume={}", way=PLAIN, uninstalled=True),
    "resume-with-a-typo": lambda lab: resumed(lab, "--resume={}", config="preset: [oops\n"),
    "killed": partial(disturbed, sent=signal.SIGKILL),
    "killed-with-supervisor": partial(disturbed, sent=signal.SIGKILL, supervisor=True),
    "killed-around-compaction": killed_around_compaction,
    "frozen": partial(disturbed, sent=signal.SIGSTOP),
    "frozen-with-supervisor": partial(disturbed, sent=signal.SIGSTOP, supervisor=True),
}
