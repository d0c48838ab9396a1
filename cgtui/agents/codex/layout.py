"""Where Codex keeps its history.

Each thread has one file, a rollout: `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`. Archiving moves it to
`archived_sessions/`, and an old one may be packed as `.jsonl.zst`. Titles are in `session_index.jsonl`.
"""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cgtui.agents.agent import Header
from cgtui.model.jsonl import LONGEST_LINE, JsonlFile, open_jsonl, trimmed
from cgtui.model.wire.jsontext import loads
from cgtui.paths import files_under

TITLES = "session_index.jsonl"
FOLDERS = ("sessions", "archived_sessions")
_NAME = re.compile(r"rollout-.{19}-(.+?)\.jsonl")


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def rollout_beside(path: Path, thread: str) -> Path | None:
    """Another thread's rollout, in the history that holds `path`."""
    return next((each for id, each in rollouts(folders_around(path)) if id == thread), None)


def folders_around(path: Path) -> list[Path]:
    """The folders of the history that holds a rollout, or else just the one that it is in."""
    home = _home_of(path.parent)
    return [home / name for name in FOLDERS] if home else [path.parent]


def titles_around(path: Path) -> dict[str, str]:
    """The titles, by thread, of the history that holds a rollout."""
    with suppress(OSError):
        if home := _home_of(path.parent):
            stat = (file := home / TITLES).stat()
            return _titles(file, stat.st_size, stat.st_mtime_ns)
    return {}


@lru_cache(maxsize=4)
def _titles(file: Path, size: int, changed: int) -> dict[str, str]:
    titles = {}

    def take(line: bytes) -> None:
        match loads(line):
            case {"id": str(thread), "thread_name": str(title)}:
                titles[thread] = title

    JsonlFile(file).feed(take)
    return titles


@lru_cache(maxsize=1024)
def _home_of(folder: Path) -> Path | None:
    folders = folder.absolute(), *folder.absolute().parents[:3]
    return next((each.parent for each in folders if each.name in FOLDERS), None)


def rollouts(folders: list[Path]) -> list[tuple[str, Path]]:
    """Each rollout in these folders, after its thread's id."""
    found = (path for folder in folders for path in files_under(folder, "rollout-*"))
    return [(id, path) for path in found if (id := id_in(path))]


def id_in(path: Path) -> str:
    return found[1] if (found := _NAME.match(path.name)) else ""


def header_of(path: Path) -> Header | None:
    with suppress(OSError, ValueError):
        return _written_header(path, path.stat().st_ino)
    return None


@lru_cache(maxsize=1 << 16)
def _written_header(path: Path, inode: int) -> Header:
    """A rollout's first line never changes. Until it is written this raises, so that nothing is cached."""
    from cgtui.agents.codex.header import header_in

    with open_jsonl(path) as file:
        return header_in(trimmed(file.readline(LONGEST_LINE)))
