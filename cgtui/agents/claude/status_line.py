"""The line under Claude Code's prompt: context, the cache's countdown, cost and saving.

The client starts a process for it every few seconds, so it imports as little as it can: `typing` and
`pathlib` alone would add a third to its time.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from math import ceil
from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Reading = tuple[float, str, float, float | None, str]  # the fields of a `LimitReading`

_TAIL_BYTES = 1_000_000
_SOON_SECONDS = 120
_NEARLY_FULL = 0.9
LIMIT_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}
_PROMPT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Figures(SimpleNamespace):
    """What the line shows. Whatever is unknown is left out."""

    spend: str = ""
    saved: str = ""
    context: int = 0
    window: int = 0  # at which the session compacts
    expires_at: float = 0
    cold_turn: str = ""  # the price of a turn once the cache has expired

    def line(self, now: float, *, coloured: bool = False) -> str:
        facts = (self._context(), self._cache(now), (self.spend, False), (self.saved, False))
        return " · ".join(_yellow(text) if warns and coloured else text for text, warns in facts if text)

    def _context(self) -> tuple[str, bool]:
        if not (self.context and self.window):
            return f"ctx {_thousands(self.context)}" if self.context else "", False
        text = f"ctx {_thousands(self.context)} of {_thousands(self.window)}"
        return text, self.context >= self.window * _NEARLY_FULL

    def _cache(self, now: float) -> tuple[str, bool]:
        left = self.expires_at - now
        if not self.expires_at or left > _SOON_SECONDS:
            return f"cache warm {round(left / 60)} min" if self.expires_at else "", False
        state = f"cache cold in {ceil(left / 60)} min" if left > 0 else "cache cold"
        return f"{state}, {self.cold_turn} to rewrite" if self.cold_turn else state, True


class SharedFigures:
    """Files that hand the server's figures to `cgtui statusline`, and tell the server that it shows them."""

    def __init__(self, folder: str, session: str) -> None:
        name = os.path.join(folder, session.encode().hex())
        self._folder, self._figures, self._shown = folder, f"{name}.json", f"{name}.shown"

    def write(self, figures: Figures) -> None:
        with suppress(OSError):
            os.makedirs(self._folder, exist_ok=True)
            with open(self._figures, "w") as file:
                json.dump(vars(figures), file)

    def are_shown(self) -> bool:
        return os.path.exists(self._shown)

    def take(self) -> Figures:
        """The figures, which the caller will show. They are empty if the server has none."""
        with suppress(OSError, ValueError, TypeError), open(self._figures) as file, open(self._shown, "w"):
            return Figures(**json.load(file))
        return Figures()

    def remove(self) -> None:
        for path in (self._figures, self._shown):
            with suppress(OSError):
                os.unlink(path)


class StatusLine:
    """The line for the client's status JSON. A fact that cannot be had, for whatever reason, is left out."""

    def __init__(self, status: bytes, folder: str, now: float) -> None:
        self._status: Any = {}
        self._figures, self._now = Figures(), now
        with suppress(Exception):
            self._status = dict(json.loads(status))
            if folder:
                self._figures = SharedFigures(folder, self._status["session_id"]).take()

    def __str__(self) -> str:
        figures = Figures(**vars(self._figures))
        facts = {
            "context": self._tokens,
            "window": self._window,
            "expires_at": self._expiry,
            "spend": self._spend,
        }
        for name, fact in facts.items():
            with suppress(Exception):
                setattr(figures, name, fact())
        return figures.line(self._now, coloured=True)

    def limits(self) -> list[Reading]:
        """The plan's limits, which are as old as the last reply."""
        found = []
        for field, window in LIMIT_WINDOWS.items():
            with suppress(Exception):
                limit = self._status["rate_limits"][field]
                at, _ = next(_last_replies(os.fspath(self._status["transcript_path"])))
                resets_at = float(limit.get("resets_at") or 0) or None
                session = str(self._status["session_id"])
                found.append((at, window, round(float(limit["used_percentage"]), 2), resets_at, session))
        return found

    def _window(self) -> int:
        limit = self._field("context_window", "context_window_size")
        return int(min(filter(None, (self._figures.window, limit)), default=0))

    def _expiry(self) -> float:
        # The figures lag by a moment, and the client knows nothing of pings.
        theirs = self._field("prompt_cache", "expires_at") or self._expiry_in_transcript()
        return float(max(theirs, self._figures.expires_at))

    def _spend(self) -> str:
        spend = self._field("cost", "total_cost_usd")
        if self._figures.spend or not spend:
            return self._figures.spend
        is_subscription = self._field("rate_limits", "five_hour") or self._field("rate_limits", "seven_day")
        return f"${spend:,.2f} API-equivalent" if is_subscription else f"${spend:,.2f}"

    def _field(self, section: str, name: str) -> Any:
        found = self._status.get(section)
        return found.get(name) if isinstance(found, dict) else None

    def _tokens(self) -> int:
        usage = self._field("context_window", "current_usage")
        if "current_usage" not in (self._status.get("context_window") or ()):  # null follows a compaction
            usage = self._replies[0][1] if self._replies else None
        return sum(int(usage.get(name) or 0) for name in _PROMPT_TOKENS) if usage else 0

    def _expiry_in_transcript(self) -> float:
        """The last reply renewed the cache, for as long as the last write asked."""
        for _, usage in self._replies:
            if usage.get("cache_creation_input_tokens"):
                is_long = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")
                return self._replies[0][0] + (3600 if is_long else 300)
        return 0

    @cached_property
    def _replies(self) -> list[tuple[float, Any]]:
        """The time and usage of the main thread's last replies, the newest first."""
        with suppress(OSError, TypeError, ValueError):
            return list(_last_replies(os.fspath(self._status.get("transcript_path"))))
        return []


def print_line() -> list[Reading]:
    """Returns the plan's limits, unless the plugin reports them."""
    with suppress(Exception):  # whatever is printed stands under the user's prompt
        folder = os.environ.get("CGTUI_STATUS", "")  # set by the plugin
        line = StatusLine(sys.stdin.buffer.read(), folder, time.time())
        os.write(1, f"{line}\n".encode())
        return [] if folder else line.limits()
    return []


def _last_replies(transcript: str) -> Iterator[tuple[float, Any]]:
    from datetime import datetime

    if not os.path.isfile(transcript):  # a pipe would be waited on for ever
        return
    with open(transcript, "rb") as file:
        file.seek(max(os.path.getsize(transcript) - _TAIL_BYTES, 0))
        lines = file.read().split(b"\n")
    for line in reversed(lines):
        with suppress(ValueError, KeyError, TypeError):  # the first and the last may be parts of lines
            row = json.loads(line) if b'"usage"' in line else {}
            usage = row["message"]["usage"]
            if not row.get("isSidechain") and any(usage.get(name) for name in _PROMPT_TOKENS):
                yield datetime.fromisoformat(row["timestamp"]).timestamp(), usage


def _thousands(tokens: int) -> str:
    return f"{tokens / 1e6:.3g}M" if tokens >= 999_500 else f"{tokens / 1000:.0f}k"


def _yellow(text: str) -> str:
    return text if os.environ.get("NO_COLOR") else f"\x1b[33m{text}\x1b[0m"
