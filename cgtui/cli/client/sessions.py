"""Which session a launch runs, as far as that can be told without the client's hooks."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cgtui.agents.claude.settings import UserSettings
from cgtui.paths import claude_dir

_LOOK_SECONDS = 1


def resumed_session(user: UserSettings) -> str:
    """The id of the session that the launch resumes or forks. Empty if the user has yet to pick one."""
    if user.arguments.given("-c", "--continue"):
        written = _transcripts(user)
        return max(written, key=written.__getitem__).stem if written else ""
    return next(iter(user.arguments.values("-r", "--resume")), "")


@contextmanager
def watching_for_transcript(user: UserSettings, found: Callable[[Path], object]) -> Iterator[None]:
    """Call `found` with the launch's transcript: the project's first to appear, or on a resume, to grow."""
    before, done = _transcripts(user), threading.Event()
    grows = user.arguments.resumes and not user.arguments.given("--fork-session")
    wanted = resumed_session(user)

    def is_ours(path: Path, written: float) -> bool:
        if not grows:
            return path not in before
        named = any(each.stem == wanted for each in before)
        return path.stem == wanted if named else written != before.get(path)

    def watch() -> None:
        ended = False
        while not ended:
            ended = done.wait(_LOOK_SECONDS)
            if ours := [path for path, written in _transcripts(user).items() if is_ours(path, written)]:
                found(ours[0])
                return

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join(_LOOK_SECONDS)


def _transcripts(user: UserSettings) -> dict[Path, float]:
    """The project's transcripts, with when each was last written."""
    folder = claude_dir() / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(user.workspace.folder))
    found = {}
    for path in folder.glob("*.jsonl"):
        with suppress(OSError):
            found[path] = path.stat().st_mtime
    return found
