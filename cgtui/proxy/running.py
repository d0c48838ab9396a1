"""The files by which a proxy is found, trusted, and brought back as it was."""

import os
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from cgtui import posix
from cgtui.model.wire.addresses import NETWORK_VARIABLES
from cgtui.model.wire.jsontext import digest
from cgtui.paths import Home, write_private
from cgtui.proxy.flags import ProxyFlags

HOST = "127.0.0.1"
TOKEN_HEADER = "x-cgtui-token"
UPKEEP_SECONDS = 0.4  # between a proxy's looks at its own files
_MOST_LOG_BYTES = 1_000_000


class RunFile(msgspec.Struct):
    """A proxy removes its file when it is stopped, so a file with no proxy means that one died."""

    port: int
    pid: int = 0
    upstream: str | None = None
    config: str | None = None
    preset: str | None = None
    unsaved: dict[str, bool] = {}
    off: bool = False
    network: str = ""  # the `network_name` of its environment
    supervisor: int = 0  # its pid
    socket: str = ""  # on which the plugin reaches it
    version: str = ""

    @property
    def alive(self) -> bool:
        return posix.is_alive(self.pid) or posix.is_alive(self.supervisor)

    @property
    def flags(self) -> ProxyFlags:
        return ProxyFlags(self.port, self.upstream, Path(self.config) if self.config else None, self.preset)

    def save(self, home: Home) -> None:
        write_private(run_dir(home) / f"{self.port}.json", msgspec.json.encode(self))

    def remove(self, home: Home) -> None:
        """While this proxy let its streams finish, another may have taken its port and its file."""
        if run_files(home).get(self.port, self).pid == self.pid:
            with suppress(OSError):
                (run_dir(home) / f"{self.port}.json").unlink()


def network_name(environment: Mapping[str, str]) -> str:
    """Equal for environments with the same corporate proxy and authorities. No password goes into it."""
    values = [environment.get(name, "") for name in NETWORK_VARIABLES if "PASSPHRASE" not in name]
    return digest(*(re.sub(r"(^|//)(?!.*//).*@", r"\1", value) for value in values))


def run_dir(home: Home) -> Path:
    return home.data_dir / "run"


def address_file(home: Home) -> Path:
    """The file in which the plugin finds the server's socket and token."""
    return run_dir(home) / "address"


def log_file(home: Home) -> Path:
    return run_dir(home) / "proxy.log"


def opened_log(home: Home) -> IO[bytes]:
    """The log, begun afresh once it is large; or nowhere, if it cannot be written."""
    log = log_file(home)
    try:
        return log.open("wb" if log.exists() and log.stat().st_size > _MOST_LOG_BYTES else "ab")
    except OSError:
        return Path(os.devnull).open("wb")


def run_files(home: Home) -> dict[int, RunFile]:
    found = {}
    with suppress(OSError):
        for path in sorted(run_dir(home).glob("*.json")):
            with suppress(OSError, ValueError):  # it was being removed, or is not ours
                run = msgspec.json.decode(path.read_bytes(), type=RunFile)
                found[run.port] = run
    return found


def token_file(home: Home) -> Path:
    """The token's file. It holds a whole header line, for `curl -H @FILE`."""
    return run_dir(home) / "token"


def new_token() -> str:
    return secrets.token_hex(24)


def stored_token(home: Home) -> str:
    """Empty if there is none that can be read."""
    try:
        return token_file(home).read_text("ascii").partition(":")[2].strip()
    except (OSError, ValueError):
        return ""


def control_token(home: Home, proposed: str = "") -> str:
    """The stored token; or else `proposed` or a new one, which is then stored. Raises `OSError`."""
    if token := stored_token(home):
        return token
    path = token_file(home)
    home.create()
    path.parent.mkdir(mode=0o700, exist_ok=True)
    mine = path.with_name(f"token.{secrets.token_hex(4)}")
    write_private(mine, f"{TOKEN_HEADER}: {proposed or new_token()}\n".encode())
    with suppress(FileExistsError):  # of two cgtui that start at once, the first one's counts
        path.hardlink_to(mine)
    if not stored_token(home):  # the file was there, but spoiled
        mine.replace(path)
    mine.unlink(missing_ok=True)
    return stored_token(home)


def publish_address(home: Home, run: RunFile, token: str) -> bytes:
    """Tell the plugin where the server is, and return what it was told. Raises `OSError`."""
    address = msgspec.json.encode({"socket": run.socket, "token": token})
    write_private(address_file(home), address)
    return address


class ProxyStatus(msgspec.Struct, frozen=True):
    """Every field has a default, so that one version of cgtui can read another's."""

    port: int = 0
    pid: int = 0
    version: str = ""
    upstream: str = ""  # of requests that come with no launch's prefix
    preset: str = ""
    mode: str = "sync"
    enabled: tuple[str, ...] = ()  # flips included, whatever `off` is
    off: bool = False
    unsaved: dict[str, bool] = {}  # flips that the config file does not hold
    config_file: str = ""
    config_error: str = ""  # while there is one, the last good config applies
    obstacles: dict[str, str] = {}  # by component: why it cannot act, with the fix
    incidents: tuple[str, ...] = ()
    active: int = 0  # requests in flight
    now: float = 0


NEEDS_WIRE = "It acts only on the wire. Start the session with `cgtui claude --no-hook`."


class SessionTiming(msgspec.Struct, frozen=True):
    """How the switches stand in one session that has the plugin, and above all its compaction."""

    timed: bool = False  # its compactions can be steered
    on: bool = False
    state: str = ""  # in a few words
    window: int = 0  # for `auto`, a forecast
    own_window: bool = False  # it is this session's, and not the config's
    compact_next: bool = False
    enabled: tuple[str, ...] | None = None  # its launch may have a config of its own
    obstacles: dict[str, str] = {}  # by switch: why it cannot act in this session, with the fix
