"""Where cgtui keeps things."""

import os
import re
import threading
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path

import platformdirs

CLOCK_TICK = 2  # seconds: the coarsest file systems give two writes this far apart the same time


@dataclass(frozen=True)
class Home:
    """The two folders that hold cgtui's config and its data."""

    config_dir: Path
    data_dir: Path

    @classmethod
    def locate(cls) -> "Home":
        if folder := os.environ.get("CGTUI_HOME"):
            return cls.at(Path(folder))
        return cls(platformdirs.user_config_path("cgtui"), platformdirs.user_data_path("cgtui"))

    @classmethod
    def at(cls, folder: Path) -> "Home":
        # Markers name files under it, and the agent reads them from another working directory.
        folder = folder.expanduser().absolute()
        return cls(folder, folder)

    def create(self) -> None:
        """Make the data folder, readable by the user alone."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.data_dir.stat().st_mode & 0o077:
            self.data_dir.chmod(0o700)

    @property
    def config_file(self) -> Path:
        return self.config_dir / "config.yaml"

    @property
    def originals(self) -> Path:
        return self.data_dir / "originals"

    @property
    def captures_file(self) -> Path:
        return self.data_dir / "store" / "captures.db"


def bundled(folder: str) -> Path:
    """A folder that ships with cgtui: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def claude_dir() -> Path:
    """Claude Code's own folder, which holds its settings and its history."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def short_id(session: str) -> str:
    """Enough of a session's id to name it. A version 7 UUID begins with its time, so it needs more."""
    return session[: 13 if session[13:15] == "-7" else 8]


def is_project(folder: str, name: str) -> bool:
    """Whether `name` is that folder, or the last parts of it, in any case and with either slash."""
    whole, end = ("/" + each.replace("\\", "/").strip("/").casefold() for each in (folder, name))
    return whole.endswith(end)


def write_private(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replace a file in one step with one that only the user can read, unless `mode` says otherwise."""
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        if mode is not None:
            partial.chmod(mode)
        partial.replace(path)
    except OSError:
        partial.unlink(missing_ok=True)
        raise


def files_under(folder: Path, *patterns: str) -> list[Path]:
    """The matching files under a folder, and whatever could hide some: dead links and closed folders.

    The files of a folder come before those of its subfolders. Links are followed, but no folder is
    entered twice.
    """
    found: list[Path] = []
    entered: set[str] = set()
    matches = re.compile("|".join(map(translate, patterns))).match
    walk = os.walk(folder, onerror=lambda error: found.append(Path(error.filename)), followlinks=True)
    for parent, folders, names in walk:
        if (real_path := os.path.realpath(parent)) in entered:
            folders.clear()
            continue
        entered.add(real_path)
        folders.sort()
        base = Path(parent)
        for name in sorted(names):
            if matches(name) or ("." not in name and not os.access(base / name, os.F_OK)):
                found.append(base / name)
    return found


def is_staged() -> bool:
    """Whether this process runs in the demo's home, where every session is made up."""
    return bool(os.environ.get("CGTUI_SIMULATED"))
