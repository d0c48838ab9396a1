"""Which session a launch runs, as far as that can be told without the plugin."""

import glob
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cgtui.agents.claude.settings import UserSettings
from cgtui.model.session.memory import Unavailable
from cgtui.paths import Home, claude_dir
from cgtui.store.forms import StoredMemory

_LOOK_SECONDS = 1
_OFFERED = 10  # about how many sessions the client's picker shows first
_LONGEST_FOLDER = 200  # characters, after which the client ends the name with a hash
_CALL_ID = re.compile(rb'"tool_use_id": ?"([\w-]+)"')


def resumed_session(user: UserSettings) -> str:
    """The id of the session that the launch resumes or forks. Empty if the user has yet to pick one."""
    if user.arguments.given("-c", "--continue"):
        written = _transcripts(user)
        return max(written, key=written.__getitem__).stem if written else ""
    return next(iter(user.arguments.values("-r", "--resume")), "")


def resumes_wire_forms(user: UserSettings, home: Home) -> bool:
    """Whether the launch may resume a session whose results the proxy changed, and so must go on changing."""
    if not user.arguments.resumes:
        return False
    named = list((claude_dir() / "projects").glob(f"*/{glob.escape(Path(resumed_session(user)).name)}.jsonl"))
    written = _transcripts(user)
    offered = named or sorted(written, key=written.__getitem__)[-_OFFERED:]
    with suppress(OSError, Unavailable), closing(StoredMemory(home)) as memory:
        calls = (_CALL_ID.findall(path.read_bytes()) for path in offered)
        return any(memory.has_spliced([each.decode() for each in ids]) for ids in calls)
    return False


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
    name, found = re.sub(r"[^A-Za-z0-9]", "-", str(user.workspace.folder)), {}
    folder = f"{name[:_LONGEST_FOLDER]}*" if len(name) > _LONGEST_FOLDER else name
    for path in (claude_dir() / "projects").glob(f"{folder}/*.jsonl"):
        with suppress(OSError):
            found[path] = path.stat().st_mtime
    return found
