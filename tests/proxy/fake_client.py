"""Stands in for `claude`: prints what it was given, and sends one turn where its settings point."""

import json
import os
import shutil
import sys
import time
import urllib.request
from pathlib import Path

arguments = sys.argv[1:]
if arguments == ["--version"]:
    print(os.environ.get("FAKE_VERSION", "2.1.358"), "(Claude Code)")
    sys.exit()
if arguments[1:] == ["--help"]:
    own_page = arguments[0] in ("attach", "daemon", "not-invented-yet")
    print(f"Usage: claude {arguments[0]}" if own_page else "Usage: claude [options] [command] [prompt]")
    sys.exit()
if arguments[:1] == ["plugin"]:
    file = Path.home() / ".claude" / "settings.json"
    found = json.loads(file.read_text("utf-8-sig")) if file.exists() else {}
    plugins, markets = found.setdefault("enabledPlugins", {}), found.setdefault("extraKnownMarketplaces", {})
    match arguments[1:]:
        case ["marketplace", "add", folder]:
            markets["cgtui"] = {"source": {"source": "directory", "path": folder}}
        case ["marketplace", "remove", name]:
            del markets[name]
        case ["install" | "enable", name]:
            plugins[name] = True
        case ["uninstall", name]:
            del plugins[name]
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(found))
    sys.exit()
if "get_settings" in (sys.stdin.read() if "--input-format=stream-json" in arguments else ""):
    files = [Path.home() / ".claude" / "settings.json", Path(".claude/settings.local.json")]
    said = {"sources": [], "errors": []}
    for file in filter(Path.exists, files):
        found = json.loads(file.read_text("utf-8-sig"))
        if isinstance(found.get("model", ""), str):
            said["sources"].append({"source": "userSettings", "settings": found})
        else:  # one wrong value, and the whole file is skipped
            said["errors"].append({"file": str(file)})
    own = json.loads(arguments[arguments.index("--settings") + 1])
    said["sources"].append({"source": "flagSettings", "settings": own})
    print(json.dumps({"type": "system"}), json.dumps({"response": {"response": said}}), sep="\n")
    sys.exit()

settings = {}
if arguments[:1] == ["--settings"]:
    given, arguments = arguments[1], arguments[2:]
    settings = json.loads(given if given.startswith("{") else Path(given).read_text())
own = [each for each in arguments[:2] if each.startswith(("--plugin-dir=", "--session-id="))]
arguments = arguments[len(own) :]
base = settings.get("env", {}).get("ANTHROPIC_BASE_URL")


def send():
    body = {"model": "claude-opus-5-6", "messages": [{"role": "user", "content": "Hello."}]}
    body["tools"] = [{"name": "Bash", "input_schema": {}}]
    request = urllib.request.Request(
        f"{base}/v1/messages", json.dumps(body).encode(), {"x-claude-code-session-id": "launched"}
    )
    for _ in range(600):
        try:
            return urllib.request.urlopen(request).read()
        except urllib.error.HTTPError as refusal:
            return refusal.read()
        except OSError:
            time.sleep(0.1)
    sys.exit(99)


if base:
    send()
if "--kill-the-proxy" in arguments:
    health = json.load(urllib.request.urlopen(base.partition("/launch")[0] + "/healthz"))
    os.kill(health["pid"], 9)
    send()
if "--change-the-gateway" in arguments:
    (Path.home() / ".claude/settings.json").write_text(
        '{"env": {"ANTHROPIC_BASE_URL": "http://new.invalid"}}'
    )
    print(send().decode(), file=sys.stderr)
if "--remove-the-folder" in arguments:
    shutil.rmtree(Path.cwd())
print(json.dumps({"settings": settings, "arguments": arguments, "own": own, "argv": sys.argv[1:]}))
sys.exit(7)
