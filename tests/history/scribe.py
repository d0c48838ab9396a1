"""Writes transcripts row by row, as Claude Code does."""

import itertools
import json
from datetime import UTC, datetime

from cgtui.history.reader import read_session

START = 1_780_000_000
USAGE = {"input_tokens": 3, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 100}
_serial = itertools.count(1)


def text(words):
    return {"type": "text", "text": words}


def call(name, tool="Bash", **arguments):
    return {"type": "tool_use", "id": name, "name": tool, "input": arguments or {"command": "make"}}


def result(name, output="ok"):
    return {"type": "tool_result", "tool_use_id": name, "content": output}


class Scribe:
    def __init__(self, session="s1", at=START, **on_every_row):
        self.rows, self.tip, self.at = [], None, at
        self._common = {"sessionId": session, "cwd": "/home/dev/shop", **on_every_row}

    def row(self, kind, **fields):
        self.at += 1
        stamp = datetime.fromtimestamp(self.at, UTC).isoformat().replace("+00:00", "Z")
        row = {"type": kind, "uuid": f"u{next(_serial)}", "parentUuid": self.tip, "timestamp": stamp}
        self.rows.append(row | self._common | fields)
        self.tip = self.rows[-1]["uuid"]
        return self.tip

    def user(self, *content, **fields):
        said = content[0] if isinstance(content[0], str) else list(content)
        return self.row("user", message={"role": "user", "content": said}, **fields)

    def reply(
        self, name, *blocks, output=20, stop="end_turn", usage=USAGE, model="claude-opus-5-6", **fields
    ):
        for block in blocks or [text(f"reply {name}")]:
            said = {"id": name, "model": model, "content": [block], "stop_reason": stop}
            self.row("assistant", message=said | {"usage": usage | {"output_tokens": output}}, **fields)
        return self.tip

    def bytes(self):
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in self.rows)
        return lines.encode("utf-8", "backslashreplace")

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.bytes())
        return path

    def read(self, folder):
        return read_session(self.save(folder / "s1.jsonl"))


def chat(session, *replies, **options):
    scribe = Scribe(session, **options)
    for name in replies:
        scribe.user(f"ask {name}")
        scribe.reply(name)
    return scribe


def sent(turn):
    return [(message.role, message.content) for message in turn.request.history]


def ids(session):
    return [turn.record.id for turn in session.turns]
