"""The running bill of one launch, for its status line and for a last word when the client exits."""

import shlex
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from cgtui.agents.claude.files import remote_layer
from cgtui.agents.claude.settings import UserSettings
from cgtui.cli.client.route import UNREAD_SETTINGS
from cgtui.cli.client.status_line import LaunchFigures
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.model.client import LaunchInfo
from cgtui.model.wire.jsontext import Json, dumps, loads
from cgtui.paths import Home, write_private
from cgtui.proxy.running import SessionTiming
from cgtui.proxy.starter import RunningProxy
from cgtui.store.launched import LaunchedSessions

if TYPE_CHECKING:
    from cgtui.cli.client.session_bill import SessionBill

_LOOK_SECONDS = 1.5
_EXIT_SECONDS = 2  # that the user may be kept waiting for the bill
_REFRESH_SECONDS = 10


def status_line_settings(user: UserSettings, figures_file: Path) -> Json:
    """The setting that puts cgtui's line after the user's own. Empty where theirs must be left alone."""
    # An administrator's outranks ours, and a project's must wait until the user trusts the project.
    off_limits = (*user.managed, remote_layer(), *user.untrusted)
    if any("statusLine" in layer.settings for layer in off_limits) or user.arguments.given(*UNREAD_SETTINGS):
        return {}
    # -P, since the agent's project may have modules with the same names as ours.
    command = shlex.join([sys.executable, "-P", "-m", "cgtui", "statusline", f"--figures={figures_file}"])
    match setting := user.value("statusLine"):
        case {"command": str(theirs)}:
            command = _after(theirs, command)
    match setting:
        case {"refreshInterval": int(seconds) | float(seconds)}:
            refresh = min(seconds, _REFRESH_SECONDS)
        case _:
            refresh = _REFRESH_SECONDS
    kept = setting if isinstance(setting, dict) else {}
    return {"statusLine": kept | {"type": "command", "command": command, "refreshInterval": refresh}}


def _after(theirs: str, ours: str) -> str:
    """One shell command that gives both the same input. Either still shows if the other fails."""
    piped = 'printf %s "${cgtui_input%.}" |'  # the dot has kept the input's last newline
    return (
        "cgtui_input=$(cat; echo .); "
        f'cgtui_shown=$({piped} (eval {shlex.quote(theirs)})) && printf "%s\\n" "$cgtui_shown"; '
        f"{piped} {ours} 2>/dev/null || true"
    )


@dataclass
class LaunchBill:
    """Follows the sessions of one launch on a thread of its own. No fault of it reaches the client."""

    home: Home
    config: Config
    levers: LaunchInfo
    proxy: RunningProxy | None
    pid: int  # of the launcher
    since: float

    @contextmanager
    def kept(self, user: UserSettings, say: Callable[[str], None]) -> Iterator[Json]:
        """Yield the client's settings for the status line. On leaving, `say` each session's bill."""
        is_shown = self.config.status_line and not (user.piped or user.arguments.given("-p", "--print"))
        ended, lines, file = threading.Event(), list[str](), None
        with ExitStack() as stack:
            with suppress(OSError):
                if is_shown:
                    folder = tempfile.TemporaryDirectory(prefix="cgtui-", ignore_cleanup_errors=True)
                    file = Path(stack.enter_context(folder)) / "figures.json"
            follower = threading.Thread(target=self._follow, args=(file, ended, lines), daemon=True)
            follower.start()
            try:
                yield status_line_settings(user, file) if file else {}
            finally:
                ended.set()
            follower.join(_EXIT_SECONDS * self.config.exit_bill)
        with suppress(OSError):  # the terminal may be gone
            for line in lines:
                say(line)

    def _follow(self, file: Path | None, ended: threading.Event, lines: list[str]) -> None:
        bills: dict[str, SessionBill] = {}
        with ExitStack() as stack:
            while not ended.wait(_LOOK_SECONDS if file or self.config.exit_bill else None):
                with suppress(Exception):  # a traceback would land on the client's screen
                    self._catch_up(bills, stack)
                    if file:
                        write_private(file, dumps({name: self._figures(name, bills[name]) for name in bills}))
            if self.config.exit_bill:
                with suppress(Exception):
                    self._catch_up(bills, stack)
                    lines += filter(None, (bill.in_words() for bill in bills.values()))

    def _catch_up(self, bills: dict[str, "SessionBill"], stack: ExitStack) -> None:
        for name in self._sessions():
            if name not in bills:
                from cgtui.cli.client.session_bill import SessionBill  # late, so that the client starts first

                bill = SessionBill(self.home, self.config, name, direct=self.levers.direct)
                bills[name] = stack.enter_context(closing(bill))
        for bill in bills.values():
            with suppress(UserError):  # it has yet to be written, or has been deleted
                bill.catch_up()

    def _sessions(self) -> list[str]:
        if self.levers.direct or self.proxy is None:
            return [each.id for each in LaunchedSessions(self.home).of_launcher(self.pid, self.since)]
        return list(loads(self.proxy.call("relayed", dumps(self.pid), _EXIT_SECONDS)))

    def _figures(self, session: str, bill: "SessionBill") -> LaunchFigures:
        window = self.levers.setup.window or 0
        if self.proxy and self.levers.setup.asks_first:  # its own window is then only where it starts to ask
            answer = self.proxy.call("timing", dumps({"session": session}), _EXIT_SECONDS)
            window = msgspec.json.decode(answer, type=SessionTiming).window or self.levers.own.window or 0
        return bill.figures._replace(window=window)
