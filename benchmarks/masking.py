"""How much of real sessions an export masks, and how long masking takes on one huge line.

python benchmarks/masking.py [EXPORT...]    # files from `cgtui export --no-mask`
"""

import json
import random
import sys
import time
from base64 import b64encode
from pathlib import Path

from cgtui.engine.components.anchors import strings_in
from cgtui.history.export import read_export
from cgtui.history.masking.masker import Masker
from cgtui.history.masking.patterns import secrets_in
from cgtui.history.masking.session import masked
from cgtui.model.session.parts import session_messages
from cgtui.model.session.session import Session

LINE = 50_000_000  # characters


def lines_of(session: Session) -> list[str]:
    texts = (text for message in session_messages(session) for text in strings_in(json.loads(message.raw)))
    return [line for text in texts for line in text.split("\n")]


def print_share(paths: list[Path]) -> None:
    total = changed = 0
    for session in map(read_export, paths):
        lines = lines_of(masked(session)[0])
        total += len(lines)
        changed += sum("MASKED_" in line for line in lines)
    print(f"{len(paths)} sessions: {changed:,} of {total:,} lines have a mask ({changed / total:.2%})")


def print_times() -> None:
    pieces = {
        "words": "the build of src/main.py gave error 1234 ",
        "JSON": '{"id": 7, "name": "fox", "key": "dog", "state": "open"}, ',
        "Base64": b64encode(random.Random(1).randbytes(750_000)).decode(),
    }
    for name, piece in pieces.items():
        line, started = "DB_PASSWORD=made-up-1 " + piece * (LINE // len(piece)), time.process_time()
        Masker(secrets_in(line)).mask(line)
        print(f"50 MB of {name}: {time.process_time() - started:.1f} s of CPU")


if __name__ == "__main__":
    if paths := [Path(each) for each in sys.argv[1:]]:
        print_share(paths)
    print_times()
