"""The sessions that ran with the plugin or under a launch, and what was decided in them.

A session that bypasses the proxy has no capture. Its transcript and this log together stand in for one.
"""

import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from cgtui import posix
from cgtui.errors import UserError
from cgtui.model.client import LaunchInfo
from cgtui.model.limits import LimitReading
from cgtui.model.session.levers import LeverDecision, ThreadState
from cgtui.model.session.record import Form, PluginResult, Record
from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.usage import Usage
from cgtui.paths import Home
from cgtui.store.database import Database, pack, storable, unpack

MIGRATIONS = (
    """
    CREATE TABLE sessions (id TEXT PRIMARY KEY, seen REAL NOT NULL, value BLOB NOT NULL);
    CREATE TABLE results (call TEXT PRIMARY KEY, session TEXT NOT NULL, value BLOB NOT NULL);
    CREATE TABLE requests (number INTEGER PRIMARY KEY, session TEXT NOT NULL, value BLOB NOT NULL);
    CREATE TABLE limits (at REAL, window TEXT, used_percent REAL, resets_at REAL, session TEXT);
    CREATE INDEX sessions_by_time ON sessions (seen);
    CREATE INDEX results_by_session ON results (session);
    CREATE INDEX requests_by_session ON requests (session);
    CREATE INDEX limits_by_time ON limits (at)
    """,
)
SILENT_SECONDS = 35  # after which a client counts as gone: its plugin reports every ten
_LONGEST_LAUNCH = 30 * 86400


class LaunchedSession(msgspec.Struct, omit_defaults=True):
    """One session, as of the latest client that ran it."""

    id: str
    transcript: str
    launch: LaunchInfo
    pid: int = 0  # of its launcher, if it has one
    since: float = 0  # from when `launch` holds
    earlier: list[tuple[float, LaunchInfo]] = []  # how it ran before that, each from its own time
    seen: float = 0  # when its plugin last reported; 0 once it has ended
    state: ThreadState = ThreadState()  # of its main thread
    status: str = ""  # the client's own words: "busy", "waiting" or "idle"
    waiting_for: str = ""
    pane: str = ""  # `$TMUX` and `$TMUX_PANE`, with a space between

    @property
    def running(self) -> bool:
        if self.launch.plugin:
            return time.time() - self.seen < SILENT_SECONDS
        return bool(self.pid) and posix.is_alive(self.pid)

    @property
    def was_direct(self) -> bool:
        return self.launch.direct or any(launch.direct for _, launch in self.earlier)

    def launch_at(self, moment: float) -> LaunchInfo | None:
        latest_first = [(self.since, self.launch), *reversed(self.earlier)]
        return next((launch for since, launch in latest_first if since <= moment), None)

    def relaunch(self, launch: LaunchInfo, pid: int) -> None:
        """Note that another client runs it now. It stays in or out of the control group."""
        before = self.launch
        if (before.direct, before.plugin, before.setup) != (launch.direct, launch.plugin, launch.setup):
            self.earlier, self.since = [*self.earlier, (self.since, before)], time.time()
        self.launch, self.pid = msgspec.structs.replace(launch, held_out=before.held_out), pid


class LoggedRequest(Record, frozen=True, kw_only=True):
    """What the plugin carried out for one request, or for one compaction."""

    thread: str
    at: float
    usage: Usage | None = None  # by which its turn is found in the transcript; None for a compaction
    levers: tuple[LeverDecision, ...] = ()
    ran: tuple[str, ...] = ()  # the components that were on
    observing: bool = False


class LaunchedSessions:
    """The log, in SQLite. Its methods raise `UserError` unless they say otherwise."""

    def __init__(self, home: Home, patience: float = 2) -> None:
        self.database = Database(home, "plugin.db", MIGRATIONS, patience=patience)
        self._format_1 = home.data_dir / "launched"

    def find(self, session: str) -> LaunchedSession | None:
        """A session by its id. None also if the log is unreadable, since a transcript works without it."""
        with suppress(UserError):
            for (value,) in self._select("value FROM sessions WHERE id = ?", storable(session)):
                return unpack(value, LaunchedSession)
        return None

    def since(self, moment: float) -> list[LaunchedSession]:
        """The sessions that were last saved after that time; none if the log cannot be read."""
        with suppress(UserError):
            rows = self._select("value FROM sessions WHERE seen >= ?", moment)
            return [unpack(value, LaunchedSession) for (value,) in rows]
        return []

    def running(self) -> list[LaunchedSession]:
        return [each for each in self.since(time.time() - _LONGEST_LAUNCH) if each.running]

    def join(self, session: str, transcript: str, launch: LaunchInfo, pid: int) -> LaunchedSession:
        """The session as run by this client, with its past if it is resumed. It is not saved yet."""
        if (known := self.find(session)) is None:
            return LaunchedSession(session, transcript, launch, pid, since=time.time())
        known.relaunch(launch, pid)
        known.transcript = transcript
        return known

    def save(self, session: LaunchedSession) -> None:
        self._write("REPLACE INTO sessions VALUES (?, ?, ?)", [(session.id, time.time(), pack(session))])

    def results(self, call_ids: Collection[str]) -> dict[str, PluginResult]:
        query = "call, value FROM results WHERE call IN (SELECT value FROM json_each(?))"
        rows = self._select(query, dumps(list(call_ids)).decode()) if call_ids else ()
        return {call: unpack(value, PluginResult) for call, value in rows}

    def keep_result(self, call_id: str, result: PluginResult) -> None:
        row = call_id, result.trail.form.session, pack(result)
        self._write("REPLACE INTO results VALUES (?, ?, ?)", [row])

    def requests(self, session: str, skipping: int = 0) -> list[LoggedRequest]:
        """A session's requests in order, less the first few."""
        query = "value FROM requests WHERE session = ? ORDER BY number LIMIT -1 OFFSET ?"
        return [unpack(value, LoggedRequest) for (value,) in self._select(query, session, skipping)]

    def keep_request(self, session: str, request: LoggedRequest) -> None:
        self._write("INSERT INTO requests (session, value) VALUES (?, ?)", [(session, pack(request))])

    def limits(self, since: float = 0) -> list[LimitReading]:
        """The readings since then; none if the log cannot be read."""
        with suppress(UserError):
            rows = self._select("* FROM limits WHERE at >= ? ORDER BY at", since)
            return [LimitReading(*row) for row in rows]
        return []

    def last_limit(self) -> object:
        """A value that changes with each new reading."""
        with suppress(UserError):
            return self._select("max(rowid) FROM limits")
        return None

    def keep_limits(self, readings: Iterable[LimitReading]) -> None:
        self._write("INSERT INTO limits VALUES (?, ?, ?, ?, ?)", readings)

    def forms(self) -> Iterator[tuple[str, Form]]:
        """Each logged result's call id and form."""
        rows = self._select("call, value FROM results")
        return ((call, unpack(value, PluginResult).trail.form) for call, value in rows)

    def forget_results(self, call_ids: Collection[str]) -> None:
        """Leave no byte of these results, which are the only words in the log."""
        if call_ids:
            self._write("DELETE FROM results WHERE call = ?", [(each,) for each in call_ids])
            self.database.scrub()

    def forget(self, session: str) -> None:
        """Delete a session's launches and requests."""
        if self._exists():
            with self.database.writing() as db:
                db.execute("DELETE FROM sessions WHERE id = ?", (session,))
                db.execute("DELETE FROM requests WHERE session = ?", (session,))
                db.execute("UPDATE limits SET session = '' WHERE session = ?", (session,))

    def close(self) -> None:
        self.database.close()

    def _select(self, query: str, *parameters: object) -> list[Any]:
        return self.database.select(f"SELECT {query}", parameters) if self._exists() else []

    def _write(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        with self.database.writing() as db:
            db.executemany(statement, rows)

    def _exists(self) -> bool:
        if self._format_1.is_dir():
            self._migrate()
        return self.database.path.exists()

    def _migrate(self) -> None:
        """Take in the file that version 0.1 kept for each session."""
        rows = []
        for path in self._format_1.glob("*.json"):
            with suppress(OSError, ValueError):
                session = msgspec.json.decode(path.read_bytes(), type=LaunchedSession)
                rows.append((session.id, path.stat().st_mtime, pack(session)))
        self._write("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?)", rows)
        shutil.rmtree(self._format_1, ignore_errors=True)
