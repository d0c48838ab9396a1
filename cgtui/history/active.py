"""The sessions that are going on, or were within the hour. It is cheap enough to ask every few seconds."""

from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from cgtui.agents.agent import Activity, Sighting
from cgtui.agents.claude.live import sight
from cgtui.agents.registry import AGENTS
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.store.captures import Captures, CaptureSummary
from cgtui.store.launched import LaunchedSession, LaunchedSessions

RECENT_SECONDS = 3600  # the longest that a cache lasts
LONGEST_STEP = 600  # seconds of silence after which an agent is taken to have stopped


class ActiveSession(NamedTuple):
    """A session that is going on, or lately was."""

    id: str
    target: Path | str  # its transcript, or its id if the proxy is recording it
    active: float  # when it last was
    activity: Activity | None  # None if only its turns can tell
    direct: bool = False  # cgtui is in it, but its requests bypass the proxy
    doing: str = ""
    pid: int = 0  # of its client, or of the launcher in the same terminal
    tmux: str = ""  # `$TMUX` as its client has it, if the plugin has said
    transcript: Path | None = None
    capture: CaptureSummary | None = None

    @property
    def is_steered(self) -> bool:
        return self.direct or isinstance(self.target, str)


def active_sessions(home: Home, launches: LaunchedSessions, now: float) -> list[ActiveSession]:
    """The most recently active first."""
    since, captured = now - RECENT_SECONDS, {}
    with suppress(UserError), closing(Captures(home)) as captures:
        captured = {each.id: each for each in captures.sessions()}
    seen = {each.id: each for agent in AGENTS.values() for each in agent.recent_sessions(since)}
    for launch in launches.running():  # it may have been given another config folder
        is_known = launch.id in seen and (seen[launch.id].pid or not launch.status)
        if not is_known and Path(launch.transcript).is_file():
            seen[launch.id] = sight(Path(launch.transcript), launch.status, launch.waiting_for)
    ids = {*seen, *(id for id, each in captured.items() if each.updated > since)}
    found = (_joined(id, seen.get(id), captured.get(id), launches.find(id), now) for id in ids)
    # A copied file is new, but its rows are not.
    current = (each for each in found if each.active > since or (each.active and each.pid))
    return sorted(current, key=lambda each: -each.active)


def _joined(
    id: str,
    seen: Sighting | None,
    capture: CaptureSummary | None,
    launched: LaunchedSession | None,
    now: float,
) -> ActiveSession:
    """One session, from what its agent, the proxy and the plugin each know of it."""
    running = launched if launched and launched.running else None
    captured = capture.updated if capture else 0
    found = ActiveSession(
        id, id, captured, Activity.ENDED if launched and not running else None, capture=capture
    )
    if running:
        tmux = running.pane.rpartition(" ")[0]
        found = found._replace(direct=running.launch.direct, pid=running.pid, tmux=tmux)
    if seen is None:
        return found
    active = max(seen.spoke, captured)
    guess = Activity.WORKING if seen.unfinished and now - active < LONGEST_STEP else Activity.DONE
    unrecorded = found.direct or not captured or seen.replied > captured + LONGEST_STEP
    return found._replace(
        target=seen.transcript if unrecorded else id,
        transcript=seen.transcript,
        active=active,
        activity=seen.activity or (None if seen.pid else found.activity) or guess,
        doing=seen.doing,
        pid=seen.pid or found.pid,
    )
