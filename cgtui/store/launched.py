"""What is kept of each session of a launch: how its client was set up, and how the user has steered it."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from cgtui import posix
from cgtui.model.client import LaunchInfo
from cgtui.model.wire.jsontext import digest
from cgtui.paths import CLOCK_TICK, Home, write_private

_KEPT_SECONDS = 90 * 86400


class LaunchedSession(msgspec.Struct, omit_defaults=True):
    """One session, as of the latest launch that ran it."""

    id: str
    transcript: str
    launch: LaunchInfo
    pid: int = 0  # of the launcher
    since: float = 0  # from when it has been launched in this way
    earlier: list[tuple[float, LaunchInfo]] = []  # the other ways before that, each from its own time
    compact_next: bool = False  # the user has asked for a compaction
    needed: list[float] = []  # when the client compacted after a failed request, which no lever caused
    stood_down: dict[str, str] = {}  # by thread: why its compactions are no longer timed

    @property
    def running(self) -> bool:
        return bool(self.pid) and posix.is_alive(self.pid)

    @property
    def was_direct(self) -> bool:
        return self.launch.direct or any(launch.direct for _, launch in self.earlier)

    def launch_at(self, moment: float) -> LaunchInfo | None:
        latest_first = [(self.since, self.launch), *reversed(self.earlier)]
        return next((launch for since, launch in latest_first if since <= moment), None)

    def launch_of(self, thread: str) -> LaunchInfo:
        return msgspec.structs.replace(self.launch, not_shrinking=self.stood_down.get(thread, ""))


class LaunchedSessions:
    """A small file for each. A session that cannot be written is still remembered by this object."""

    def __init__(self, home: Home) -> None:
        self._home, self._folder = home, home.data_dir / "launched"
        self._saved: dict[str, LaunchedSession] = {}
        self._listed: list[LaunchedSession] = []
        self._listed_at = 0.0

    def find(self, session: str) -> LaunchedSession | None:
        return self._saved.get(session) or _read(self._path(session))

    def running(self) -> list[LaunchedSession]:
        """It is cheap enough to ask every second: the files are read only once the folder has changed."""
        with suppress(OSError):
            if self._folder.stat().st_mtime > self._listed_at - CLOCK_TICK:
                self._listed_at = time.time()
                self._listed = list(filter(None, map(_read, self._folder.glob("*.json"))))
        self._listed = [each for each in self._listed if each.running]
        return [self._saved.get(each.id, each) for each in self._listed]

    def of_launcher(self, pid: int, since: float) -> list[LaunchedSession]:
        recent = (path for path in self._folder.glob("*.json") if path.stat().st_mtime >= since - 1)
        return [each for each in map(_read, recent) if each and each.pid == pid]

    def join(self, session: str, transcript: str, launch: LaunchInfo, pid: int) -> LaunchedSession:
        """The session as part of this launch. One that is resumed keeps its past and its arm."""
        known = self.find(session)
        if known and (known.pid, known.transcript) == (pid, transcript):
            return known
        self._forget_old()
        joined = known or LaunchedSession(session, transcript, launch, since=time.time())
        if joined.pid != pid:
            earlier = joined.launch
            if (earlier.direct, earlier.setup) != (launch.direct, launch.setup):
                joined.earlier, joined.since = [*joined.earlier, (joined.since, earlier)], time.time()
            joined.launch = msgspec.structs.replace(
                launch, held_out=earlier.held_out, withheld=earlier.withheld
            )
            joined.pid, joined.compact_next = pid, False
        joined.transcript = transcript
        self.save(joined)
        return joined

    def save(self, session: LaunchedSession) -> None:
        self._saved[session.id] = session
        with suppress(OSError):
            self._home.create()
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_private(self._path(session.id), msgspec.json.encode(session))

    def _path(self, session: str) -> Path:
        return self._folder / f"{digest(session)}.json"

    def _forget_old(self) -> None:
        self._saved = {name: each for name, each in self._saved.items() if each.running}
        for path in self._folder.glob("*.json"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                    path.unlink()


def _read(path: Path) -> LaunchedSession | None:
    with suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=LaunchedSession)
    return None
