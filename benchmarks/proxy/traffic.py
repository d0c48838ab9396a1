"""A seeded conversation that grows, shaped as Claude Code sends it."""

import json
import random
from collections.abc import Iterator
from itertools import islice

MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
_WORDS = "account batch cache cursor entry index ledger offset parser queue record session token".split()


class Conversation:
    """Results rotate through a failing build, `pytest -v`, indented JSON and a file read."""

    def __init__(self, name: str, lines: int = 180, *, only_reads: bool = False) -> None:
        self.name, self._lines = name, lines
        self._kinds = [self._file] if only_reads else [self._build, self._tests, self._records, self._file]
        self._random = random.Random(name)
        tools = [
            {"name": f"Tool{number}", "description": self._prose(380), "input_schema": {"type": "object"}}
            for number in range(12)
        ]
        system = [{"type": "text", "text": self._prose(words), **MARK} for words in (10, 1400)]
        self._rest = _json({"system": system, "tools": tools, "max_tokens": 32000, "stream": True})[1:]
        self._messages = [_json({"role": "user", "content": f"Fix the build of {name}."})]

    def requests(self) -> Iterator[bytes]:
        while True:
            turn = len(self._messages) // 2
            tool, arguments, output = self._kinds[turn % len(self._kinds)]()
            call = {"type": "tool_use", "id": f"toolu_{self.name}_{turn}", "name": tool, "input": arguments}
            result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
            self._messages.append(_json({"role": "assistant", "content": [call]}))
            yield self._request({"role": "user", "content": [result | MARK]})
            self._messages.append(_json({"role": "user", "content": [result]}))

    def search(self, size: int) -> bytes:
        """A first request that carries about `size` bytes of matches."""
        hits = (
            f"{path}.py:{at}:    {self._name()} = {self._name()}"
            for path in iter(self._path, "")
            for at in range(9)
        )
        grep = {"command": "grep -rn = ."}
        call = {"type": "tool_use", "id": f"toolu_{self.name}", "name": "Bash", "input": grep}
        result = {
            "type": "tool_result",
            "tool_use_id": call["id"],
            "content": "\n".join(islice(hits, size // 75)),
        }
        return self._request(
            {"role": "assistant", "content": [call]}, {"role": "user", "content": [result | MARK]}
        )

    def _request(self, *latest: object) -> bytes:
        messages = b",".join([*self._messages, *map(_json, latest)])
        return b'{"model":"claude-sonnet-4-6","messages":[%s],%s' % (messages, self._rest)

    def _build(self) -> tuple[str, dict[str, str], str]:
        lines = [f"[{at * 100 // self._lines:3}%] Building C object {self._path()}.c.o" for at in self._rows]
        lines += [f"{self._path()}.c:41:9: error: '{self._name()}' undeclared", "make: *** [all] Error 2"]
        return "Bash", {"command": "make"}, "\n".join(lines)

    def _tests(self) -> tuple[str, dict[str, str], str]:
        lines = [f"{self._path()}.py::test_{self._name()} PASSED [{at % 100:3}%]" for at in self._rows]
        lines += [
            f"FAILED {self._path()}.py::test_total",
            f"==== 1 failed, {self._lines} passed in 2.1s ====",
        ]
        return "Bash", {"command": "pytest -v"}, "\n".join(lines)

    def _records(self) -> tuple[str, dict[str, str], str]:
        rows = [
            {"id": at, "name": self._name(), "state": "ready"} for at in self._rows[: self._lines * 3 // 4]
        ]
        return "Bash", {"command": "./list --json"}, json.dumps(rows, indent=2)

    def _file(self) -> tuple[str, dict[str, str], str]:
        lines = [f"{at + 1}\t    {self._name()} = {self._name()}({self._name()})" for at in self._rows]
        return "Read", {"file_path": f"/{self._path()}.py"}, "\n".join(lines)

    @property
    def _rows(self) -> range:
        return range(self._lines)

    def _name(self) -> str:
        return f"{'_'.join(self._random.sample(_WORDS, 2))}_{self._random.randrange(999)}"

    def _path(self) -> str:
        return f"src/{self._random.choice(_WORDS)}/{self._name()}"

    def _prose(self, words: int) -> str:
        return " ".join(self._random.choices(_WORDS, k=words))


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
