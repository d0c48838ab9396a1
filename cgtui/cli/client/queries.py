"""Questions that only Claude Code can answer. Each starts it for a moment, and none calls a model."""

import re
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from cgtui.agents.claude.files import Layer
from cgtui.model.wire.jsontext import dumps, loads

_TIMEOUT = 20  # seconds
# Nothing can listen on port 0, so a client that is only being asked sends its key to nobody.
_OFFLINE = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "ANTHROPIC_BASE_URL": "http://127.0.0.1:0",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}


class Loaded(NamedTuple):
    """The settings as the client reads them."""

    files: list[Layer]  # the one that counts most first
    provider: str
    refused: list[str]  # the files in which it found a mistake


def is_command(client: str, word: str) -> bool:
    """A command has a help page of its own, and any other word gets the main one."""
    return b"[prompt]" not in _answer([client, word, "--help"]).lstrip().partition(b"\n")[0]


def version_of(client: str) -> tuple[int, ...]:
    """The client's version; empty if it does not say."""
    return tuple(map(int, re.findall(rb"\d+", _answer([client, "--version"]))[:3]))


def plugin_reply(client: str) -> str:
    """What the client prints for the plugin's own command, with its complaints."""
    command = [client, "-p", "/bill", "--no-session-persistence", "--strict-mcp-config", *_offline()]
    return _answer(command, errors=subprocess.STDOUT).decode(errors="replace").strip()


def loaded_settings(client: str, sources: Collection[str]) -> Loaded | None:
    """None if the client does not say. It applies the `sources` as trusted, but runs no hook."""
    command = [client, "-p", "--bare", "--verbose", "--no-session-persistence", "--strict-mcp-config"]
    command += ["--input-format=stream-json", "--output-format=stream-json"]
    command += _offline()
    question = {"type": "control_request", "request_id": "cgtui", "request": {"subtype": "get_settings"}}
    answer = _answer([*command, f"--setting-sources={','.join(sources)}"], dumps(question) + b"\n")
    for line in answer.splitlines():
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # any other line
            said = loads(line)["response"]["response"]
            layers = (Layer(each["source"], each["settings"]) for each in reversed(said["sources"]))
            return Loaded(
                [layer for layer in layers if layer.source != "flagSettings"],
                said.get("applied", {}).get("apiProvider", "firstParty"),
                [str(error["file"]) for error in said.get("errors", ()) if "file" in error],
            )
    return None


def _offline() -> list[str]:
    return ["--settings", dumps({"env": _OFFLINE}).decode()]


def _answer(command: Sequence[str], question: bytes = b"", errors: int = subprocess.DEVNULL) -> bytes:
    try:
        done = subprocess.run(
            command, input=question, stdout=subprocess.PIPE, stderr=errors, timeout=_TIMEOUT, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return b""
    return done.stdout
