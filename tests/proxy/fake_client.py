"""Stands in for `claude`: prints what it was given, and sends one turn where its settings point."""

import json
import os
import sys
import time
import urllib.request
from pathlib import Path

arguments = sys.argv[1:]
settings = {}
if arguments[:1] == ["--settings"]:
    given, arguments = arguments[1], arguments[2:]
    settings = json.loads(given if given.startswith("{") else Path(given).read_text())
base = settings.get("env", {}).get("ANTHROPIC_BASE_URL")


def send():
    body = {"model": "claude-opus-5-6", "messages": [{"role": "user", "content": "Hello."}]}
    request = urllib.request.Request(
        f"{base}/v1/messages", json.dumps(body).encode(), {"x-claude-code-session-id": "launched"}
    )
    for _ in range(600):
        try:
            return urllib.request.urlopen(request).read()
        except OSError:
            time.sleep(0.1)
    sys.exit(99)


if base:
    send()
if "--kill-the-proxy" in arguments:
    health = json.load(urllib.request.urlopen(base.partition("/launch")[0] + "/healthz"))
    os.kill(health["pid"], 9)
    send()
print(json.dumps({"settings": settings, "arguments": arguments, "argv": sys.argv[1:]}))
sys.exit(7)
