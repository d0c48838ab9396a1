"""The compaction window: the size of context at which the client summarises it."""

import re
from typing import Literal

Window = int | Literal["auto"]

# Claude Code compacts about this far below its own setting, which it takes from 100k to 1M.
_CLIENT_RESERVE = 33_000
SMALLEST, LARGEST = 100_000 - _CLIENT_RESERVE, 1_000_000 - _CLIENT_RESERVE


def parse_window(value: object) -> Window:
    """Read `auto`, `200k` or `200000`. Raises `ValueError` for anything else."""
    text = str(value).strip().lower()
    if text == "auto":
        return "auto"
    number = re.fullmatch(r"(\d{1,9})(k?)", text)
    if number is None:
        raise ValueError(f"expected `auto` or a number of tokens such as 200k, not `{value}`")
    tokens = int(number[1]) * (1000 if number[2] else 1)
    if not SMALLEST <= tokens <= LARGEST:
        raise ValueError(
            f"the client compacts from {SMALLEST // 1000}k to {LARGEST // 1000}k, not at {value}"
        )
    return tokens


def client_window(tokens: int) -> int:
    """The client's own setting that makes it compact at `tokens`."""
    return tokens + _CLIENT_RESERVE
