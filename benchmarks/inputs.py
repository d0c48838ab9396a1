"""The inputs of the benchmarks: copies of a history, in three sizes, each in a scratch user's home."""

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cgtui.history.corpus import Corpus
from cgtui.model.session.session import Session
from cgtui.paths import Home

UUID_END = re.compile(rb"(?<=-[0-9a-f]{4}-[0-9a-f]{4}-)[0-9a-f]{6}(?=[0-9a-f]{6})")
YEAR = re.compile(rb'(?<="timestamp":")\d{4}')
FILTER = "# applies to: go test*\nOUTPUT = INPUT.splitlines()[-1]\n"


class Input(NamedTuple):
    """One size of everything that a feature reads."""

    home: Path
    history: Path  # a folder of transcripts
    session: Path  # one transcript, outside that folder
    output: Path  # of a command
    wide: Path  # a transcript with one very long line
    program: Path


def renamed(data: bytes, copy: int) -> bytes:
    data = re.sub(rb'"(msg|req|resp|toolu)_', rb'"\1_%d_' % copy, data)
    return UUID_END.sub(b"%06x" % copy, data)


def fill(folder: Path, source: Path, size: int, files: int) -> None:
    """Copy the transcripts until there are `size` bytes. For so many `files`, only their starts."""
    originals = {path.relative_to(source): path.read_bytes() for path in sorted(source.rglob("*.jsonl"))}
    if files:
        originals = {
            name: data[: data.find(b"\n", size // files) + 1] or data for name, data in originals.items()
        }
    copies = ((copy, *original) for copy in itertools.count() for original in originals.items())
    for count, (copy, name, data) in enumerate(copies, 1):
        target = folder / renamed(os.fsencode(name), copy).decode()
        target = target.with_stem(f"{target.stem}-{copy}") if target.exists() else target
        target.parent.mkdir(parents=True, exist_ok=True)
        size -= target.write_bytes(renamed(data, copy))
        if count == files or (size <= 0 and not files):
            return


def _repeated(transcript: Path, times: int) -> bytes:
    """A session that is gone through so many times, each a year after the one before."""
    data = transcript.read_bytes().rstrip() + b"\n"
    copies = (renamed(data, copy) for copy in range(times))
    return b"".join(YEAR.sub(b"%d" % (2026 - times + at), copy) for at, copy in enumerate(copies))


def _with_long_line(characters: int) -> str:
    call = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "cat app.min.js"}}
    words = " ".join(f"word{number:07}" for number in range(characters // 12))
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": f"DB_PASSWORD=made-up-1 {words}"}
    reply = {"role": "assistant", "model": "claude-opus-5-6", "usage": {"input_tokens": 9}}
    messages = [
        {"role": "user", "content": "Why is the page blank?"},
        reply | {"id": "msg_1", "content": [call]},
        {"role": "user", "content": [result]},
        reply | {"id": "msg_2", "content": "It is minified twice."},
    ]
    rows = (
        {
            "type": each["role"],
            "uuid": f"u{at}",
            "parentUuid": f"u{at - 1}",
            "sessionId": "s",
            "message": each,
        }
        for at, each in enumerate(messages)
    )
    return "".join(f"{json.dumps(row)}\n" for row in rows)


@contextmanager
def three_sizes(transcripts: Path) -> Iterator[list[Input]]:
    """A small input, a usual one and ten times that. The usual is all of `transcripts`, and the largest."""
    files = sorted(transcripts.rglob("*.jsonl"), key=lambda file: file.stat().st_size)
    total, median = sum(file.stat().st_size for file in files), files[len(files) // 2]
    with TemporaryDirectory() as folder:
        inputs = []
        for scale, session, times in ((0.1, median, 1), (1, files[-1], 1), (10, files[-1], 10)):
            home = Path(folder, f"x{scale}")
            names = (".claude/projects", "one/session.jsonl", "output.txt", "wide/wide.jsonl", "filter.star")
            inputs.append(each := Input(home, *(home / name for name in names)))
            fill(each.history, transcripts, int(total * scale), 0)
            for file in (each.session, each.wide):
                file.parent.mkdir()
            each.session.write_bytes(_repeated(session, times))
            tests = (f"=== RUN   Test{n}\n--- PASS: Test{n} (0.00s)\n" for n in range(int(1500 * scale)))
            each.output.write_text("".join(tests))
            each.wide.write_text(_with_long_line(int(5_000_000 * scale)))
            each.program.write_text(FILTER)
        yield inputs


def read_sessions(paths: Sequence[Path]) -> Iterator[Session]:
    """The sessions at these paths, one at a time."""
    return Corpus.at(Home.locate(), paths).map(lambda session: session, workers=1)
