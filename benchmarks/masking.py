"""How much of real sessions an export masks.

python -m benchmarks.masking EXPORT...    # files from `cgtui export --no-mask`
"""

import json
import sys
from pathlib import Path

from cgtui.engine.components.anchors import strings_in
from cgtui.history.export import read_export
from cgtui.history.masking.session import masked
from cgtui.model.session.parts import session_messages
from cgtui.model.session.session import Session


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


if __name__ == "__main__":
    print_share([Path(each) for each in sys.argv[1:]])
