"""Where Claude Code keeps its settings, and which folders it trusts."""

import getpass
import os
import plistlib
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from cgtui.model.wire.jsontext import Json, loads
from cgtui.paths import claude_dir

MANAGED_FOLDERS = (Path("/Library/Application Support/ClaudeCode"), Path("/etc/claude-code"))
MANAGED_PREFERENCES = Path("/Library/Managed Preferences")
_SHARED, _LOCAL = ".claude/settings.json", ".claude/settings.local.json"


@dataclass(frozen=True)
class Layer:
    """The settings from one source."""

    source: str
    settings: Json
    unparsed: str = ""  # the text of a file that is not JSON, which the client passes over

    @classmethod
    def read(cls, path: Path) -> "Layer":
        try:
            if path.suffix == ".plist":
                return cls(str(path), _mapping(plistlib.loads(path.read_bytes())))
            return cls.parse(str(path), path.read_bytes())
        except (OSError, ValueError, ExpatError):
            return cls(str(path), {})

    @classmethod
    def parse(cls, source: str, content: bytes) -> "Layer":
        text = content.decode("utf-8-sig", errors="replace")
        try:
            return cls(source, _mapping(loads(text)))
        except ValueError:
            return cls(source, {}, text)

    def section(self, name: str) -> Json:
        return _mapping(self.settings.get(name))

    @property
    def variables(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.section("env").items()}


def managed_layers() -> list[Layer]:
    """An administrator's settings on this machine, the one that counts most first."""
    profile = "com.anthropic.claudecode.plist"
    files = [MANAGED_PREFERENCES / profile]
    with suppress(KeyError, OSError):  # a container's user may have no name
        files.insert(0, MANAGED_PREFERENCES / getpass.getuser() / profile)
    for folder in MANAGED_FOLDERS:
        with suppress(OSError):
            files += sorted(folder.glob("managed-settings.d/[!.]*.json"), reverse=True)
        files.append(folder / "managed-settings.json")
    return [Layer.read(file) for file in files]


def limits_layer() -> Layer:
    """The client's copy of what an organisation forbids."""
    return Layer.read(claude_dir() / "policy-limits.json")


def remote_layer() -> Layer:
    """The settings that the client last fetched from the user's organisation."""
    return Layer.read(claude_dir() / "remote-settings.json")


def state_layer() -> Layer:
    """The client's own state. Of the settings it holds only `env`, and it lists the trusted folders."""
    older = claude_dir() / ".config.json"
    folder = claude_dir() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
    return Layer.read(older if os.path.lexists(older) else folder / ".claude.json")


def profile_layers() -> list[Layer]:
    """Anthropic's sign-in profiles, each of which may have a `base_url`."""
    shared = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "anthropic"
    folder = Path(os.environ.get("ANTHROPIC_CONFIG_DIR") or shared)
    return [Layer.read(file) for file in folder.glob("configs/*.json")]


@dataclass(frozen=True)
class Workspace:
    """The folder in which the client starts."""

    folder: Path

    @cached_property
    def checkout(self) -> Path | None:
        """The top of the repository or worktree that the folder is in."""
        return next((each for each in self.upwards() if os.path.lexists(each / ".git")), None)

    @cached_property
    def repository(self) -> Path | None:
        """The main checkout, whose local settings and trust its worktrees share."""
        if self.checkout is None:
            return None
        with suppress(OSError, ValueError):  # in all but a worktree, one of these files is missing
            link = self.checkout / ".git"
            own = self.checkout / link.read_text().removeprefix("gitdir:").strip()
            common = (own / (own / "commondir").read_text().strip()).resolve()
            if (own / (own / "gitdir").read_text().strip()).samefile(link):  # it is acknowledged
                return common.parent if common.name == ".git" else common
        return self.checkout

    @property
    def repository_file(self) -> Path | None:
        """The repository's local settings. The client has none in the home folder, or in another user's."""
        root = self.repository
        with suppress(OSError):
            if root and root != Path.home().resolve():
                owners = {each.lstat().st_uid for each in (root, root / ".git", root / ".claude")}
                return root / _LOCAL if owners == {os.geteuid()} else None
        return None

    def layers(self, sources: Collection[str]) -> list[Layer]:
        """The project's settings, the one that counts most first."""
        files = [self.repository_file, self.folder / _LOCAL] if "local" in sources else []
        files += [self.folder / _SHARED] if "project" in sources else []
        # In the home folder, the shared file is the user's own.
        users = (claude_dir() / "settings.json").resolve() if "user" in sources else None
        return [Layer.read(file) for file in dict.fromkeys(files) if file and file != users]

    def is_trusted(self, state: Layer) -> bool:
        """Trust in a folder covers those below it, but does not reach into a repository."""
        folders = [each for each in self.upwards() if each.is_relative_to(self.checkout or "/")]
        projects = state.section("projects")
        return any(
            _mapping(projects.get(str(each))).get("hasTrustDialogAccepted") is True
            for each in (*folders, self.repository or self.folder)
        )

    def worktree_layers(self) -> list[Layer]:
        """The settings in the worktrees that the client has made."""
        files = (self.repository or self.folder).glob(".claude/worktrees/*/.claude/settings*.json")
        return [Layer.read(file) for file in files]

    def committed_layers(self) -> Iterator[Layer]:
        """The shared settings in the commits from which the client may start a new worktree."""
        for commit in ("origin/HEAD", "HEAD"):
            if self._git("rev-parse", "--verify", commit):
                yield Layer.parse(f"{commit}:{_SHARED}", self._git("cat-file", "blob", f"{commit}:{_SHARED}"))

    def upwards(self) -> tuple[Path, ...]:
        return (self.folder, *self.folder.parents)

    def _git(self, *arguments: str) -> bytes:
        return subprocess.run(["git", *arguments], cwd=self.folder, capture_output=True, check=False).stdout


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
