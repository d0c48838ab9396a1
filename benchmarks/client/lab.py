"""One run of the real client: a scratch home, a small project, a stand-in, and one way of starting it."""

import json
import os
import random
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import cgtui
from benchmarks.client.provider import ScriptedAgent
from cgtui.demo.loopback import serving
from cgtui.paths import Home
from cgtui.proxy.running import RunFile, run_files

PLAIN, INSTALLED = "plain", "installed"
WAYS = {
    PLAIN: ["claude"],
    INSTALLED: ["claude"],
    "launched": ["cgtui", "claude"],
    "direct": ["cgtui", "claude", "--direct"],
}
_KEY = "made-up-key-for-the-stand-in"
_ALLOWED = ["--allowedTools=Bash,Read,Agent", "--permission-mode=default"]
TIMEOUT = 180
_WORDS = "account batch cache cursor entry index ledger offset parser queue record session token".split()


class CannotInstall(Exception):
    """`cgtui install` has refused this client, which then runs as plain `claude`."""


@dataclass
class Lab:
    folder: Path
    way: str
    agent: ScriptedAgent
    env: dict[str, str]
    _frozen: list[int] = field(default_factory=list)

    @property
    def project(self) -> Path:
        return self.folder / "project"

    @property
    def servers(self) -> list[RunFile]:
        home = Home.at(Path(self.env["CGTUI_HOME"]))
        return [each for each in run_files(home).values() if each.alive]

    def set_up(self, config: str = "", settings: dict | None = None) -> None:
        """Write cgtui's config and the user's own settings, and install the plugin if that is the way."""
        (self.folder / "cgtui" / "config.yaml").write_text(config)
        (self.folder / ".claude" / "settings.json").write_text(json.dumps(settings or {}))
        if self.way == INSTALLED and (done := self.run("cgtui", "install", "--yes")).returncode:
            raise CannotInstall(done.stderr.strip())

    def ask(self, task: str, *arguments: str, way: str = "") -> subprocess.CompletedProcess[str]:
        return self.run(*self.command(task, *arguments, way=way))

    def command(self, task: str, *arguments: str, way: str = "") -> list[str]:
        return [*WAYS[way or self.way], "-p", f"TASK:{task}", *_ALLOWED, *arguments]

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )

    def source_file(self, number: int, lines: int) -> Path:
        """A file that no component trims."""
        words, path = random.Random(number), self.project / f"part{number}.py"
        rows = (" = ".join("_".join(words.sample(_WORDS, 3)) for _ in "ab") for _ in range(lines))
        path.write_text("\n".join(rows))
        return path

    def signal_servers(self, sent: signal.Signals, *, supervisors: bool = False) -> None:
        for server in self.servers:
            for pid in filter(None, [server.supervisor if supervisors else 0, server.pid]):
                with suppress(ProcessLookupError):
                    os.kill(pid, sent)
                self._frozen += [pid] if sent == signal.SIGSTOP else []

    def end_servers(self) -> None:
        for pid in self._frozen:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.signal_servers(signal.SIGKILL, supervisors=True)


@contextmanager
def laboratory(client: Path, way: str) -> Iterator[Lab]:
    """The client gets none of this process's variables, and a key that opens nothing."""
    agent = ScriptedAgent()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, serving(agent) as url:
        folder = Path(scratch).resolve()
        for name in ("bin", "project", "tmp", "cgtui", ".claude"):
            (folder / name).mkdir()
        (folder / "bin" / "claude").symlink_to(client)
        script = folder / "bin" / "cgtui"
        script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m cgtui "$@"\n')
        script.chmod(0o700)
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [_KEY[-20:]], "rejected": []},
            "projects": {str(folder / "project"): {"hasTrustDialogAccepted": True}},
        }
        (folder / ".claude.json").write_text(json.dumps(state))
        env = {
            "PATH": f"{folder / 'bin'}:/usr/bin:/bin",
            "PYTHONPATH": str(Path(cgtui.__file__).parents[1]),
            "HOME": str(folder),
            "CGTUI_HOME": str(folder / "cgtui"),
            "TMPDIR": str(folder / "tmp"),
            "CLAUDE_CODE_TMPDIR": str(folder / "tmp"),
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "ANTHROPIC_API_KEY": _KEY,
            "ANTHROPIC_BASE_URL": url,
        }
        lab = Lab(folder, way, agent, env)
        try:
            yield lab
        finally:
            lab.end_servers()
