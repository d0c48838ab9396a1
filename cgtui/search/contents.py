"""The sessions that the index covers, and how a search tells cheaply that none of them has changed."""

from contextlib import suppress
from pathlib import Path

import msgspec
from xxhash import xxh3_64_intdigest

from cgtui.agents.agent import SearchText
from cgtui.agents.registry import AGENTS, history_folders
from cgtui.history.index import stamp_of
from cgtui.model.wire.jsontext import dumps, loads, utf8
from cgtui.paths import Home, files_under, write_private
from cgtui.store.shards import sessions_file, shards


class IndexedSession(msgspec.Struct, array_like=True, frozen=True):
    """A session as a hit shows it."""

    name: str  # of its `Place`
    id: str
    agent: str
    title: str
    project: str
    at: float  # when it was last active
    latest: str  # the name of the session that it was last resumed as, or else its own


class Contents(msgspec.Struct):
    """What was indexed last."""

    stamp: str = ""  # of the history, from before it was read
    shards: list[str] = []
    sessions: list[IndexedSession] = []  # oldest first

    @classmethod
    def read(cls, home: Home) -> "Contents":
        with suppress(OSError, ValueError):
            return msgspec.convert(loads(sessions_file(home).read_bytes()), cls)
        return cls()

    def save(self, home: Home) -> None:
        write_private(sessions_file(home), dumps(self))

    def is_current(self, home: Home, stamp: str) -> bool:
        return (self.stamp, self.shards) == (stamp, [shard.name for shard in shards(home) if shard.exists])


def history_stamp(home: Home) -> str:
    """A version that changes with any transcript, any capture or the config."""
    files = [file for folder in history_folders() for file in files_under(folder, "*.jsonl*")]
    files += [file for agent in AGENTS.values() for file in agent.title_files()]
    files += [home.captures_file, home.config_file]
    with suppress(OSError):  # even a reader makes the log, but leaves it empty
        files += [log] if (log := Path(f"{home.captures_file}-wal")).stat().st_size else []
    return stamp_of(files, list(map(str, files)))


def key_of(text: SearchText) -> int:
    """A number that is the same for every copy of a text, and that SQLite can hold."""
    return xxh3_64_intdigest(utf8(f"{text.kind} {text.id or text.at} {text.text}")) >> 1
