"""The line under Claude Code's prompt: context, the cache's countdown, cost and saving.

The client starts a process for it every few seconds, so it imports only the standard library.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

_TAIL_BYTES = 1_000_000
_SOON_SECONDS = 120
_NEARLY_FULL = 0.9
_PROMPT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class LaunchFigures(NamedTuple):
    """What `cgtui claude` knows of a session and the client does not. It keeps them in a file, by session."""

    spend: str = ""
    saved: str = ""
    window: int = 0  # at which the session compacts
    expires_at: float = 0
    cold_turn: str = ""


class StatusLine:
    """One line from the client's status JSON. A fact that cannot be had, for whatever reason, is left out."""

    def __init__(self, status: bytes, figures_file: Path | None, now: float) -> None:
        self._status: Any = {}
        self._figures, self._now = LaunchFigures(), now
        with suppress(Exception):
            self._status = dict(json.loads(status))
            if figures_file:
                by_session = json.loads(figures_file.read_bytes())
                self._figures = LaunchFigures(*by_session[self._status["session_id"]])

    def __str__(self) -> str:
        facts = []
        for fact in (self._context, self._cache, self._spend, self._saved):
            with suppress(Exception):
                facts.append(fact())
        return " · ".join(filter(None, facts))

    def _context(self) -> str:
        used = self._tokens
        limit = self._field("context_window", "context_window_size")
        window = min(filter(None, (self._figures.window, limit)), default=0)
        if not (used and window):
            return f"ctx {_thousands(used)}" if used else ""
        return _warning(f"ctx {_thousands(used)} of {_thousands(window)}", used >= window * _NEARLY_FULL)

    def _cache(self) -> str:
        # The figures lag by a moment, and the client knows nothing of pings or of a lever's longer cache.
        theirs = self._field("prompt_cache", "expires_at") or self._expiry_in_transcript()
        if not (expiry := max(theirs, self._figures.expires_at)):
            return ""
        left, cold_turn = expiry - self._now, self._figures.cold_turn
        if left > _SOON_SECONDS:
            return f"cache warm {round(left / 60)} min"
        state = f"cache cold in {ceil(left / 60)} min" if left > 0 else "cache cold"
        stake = f"{cold_turn} to rewrite" if cold_turn else ""
        return _warning(", ".join(filter(None, (state, stake))), True)

    def _spend(self) -> str:
        if self._figures.spend:
            return self._figures.spend
        spend = self._field("cost", "total_cost_usd")
        is_subscription = self._field("rate_limits", "five_hour") or self._field("rate_limits", "seven_day")
        return f"${spend:,.2f}{' API-equivalent' * bool(is_subscription)}" if spend else ""

    def _saved(self) -> str:
        return self._figures.saved

    def _field(self, section: str, name: str) -> Any:
        found = self._status.get(section)
        return found.get(name) if isinstance(found, dict) else None

    @property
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
            return list(_last_replies(Path(self._status.get("transcript_path"))))
        return []


def _last_replies(transcript: Path) -> Iterator[tuple[float, Any]]:
    if not transcript.is_file():  # a pipe would be waited on for ever
        return
    with transcript.open("rb") as file:
        file.seek(max(transcript.stat().st_size - _TAIL_BYTES, 0))
        lines = file.read().split(b"\n")
    for line in reversed(lines):
        with suppress(ValueError, KeyError, TypeError):  # the first and the last may be parts of lines
            row = json.loads(line) if b'"usage"' in line else {}
            usage = row["message"]["usage"]
            if not row.get("isSidechain") and any(usage.get(name) for name in _PROMPT_TOKENS):
                yield datetime.fromisoformat(row["timestamp"]).timestamp(), usage


def _thousands(tokens: int) -> str:
    return f"{tokens / 1e6:.3g}M" if tokens >= 999_500 else f"{tokens / 1000:.0f}k"


def _warning(text: str, applies: bool) -> str:
    return f"\x1b[33m{text}\x1b[0m" if applies and not os.environ.get("NO_COLOR") else text
