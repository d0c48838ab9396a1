"""Runs Claude Code through the proxy, for one launch, and looks after the proxy meanwhile."""

import os
import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from cgtui import posix
from cgtui.config.load import load_config
from cgtui.config.settings import Config
from cgtui.config.window import Window
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.proxy.addresses import checked_upstream, is_local, is_local_port
from cgtui.proxy.client_arguments import ClientArguments
from cgtui.proxy.client_settings import UserSettings, hook_settings, launch_settings, merged
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.launches import PREFIX, Launch, Launches
from cgtui.proxy.starter import Proxy
from cgtui.store.captures import Captures
from cgtui.wire.jsontext import Json, dumps

_WATCH_SECONDS = 0.25


@dataclass(frozen=True)
class Launcher:
    home: Home
    flags: ProxyFlags
    say: Callable[[str], None]
    choose_window: Callable[[Config], int | None]  # for `auto`
    hook: bool = False
    window: Window | None = None  # in place of the config's

    def run(self, arguments: Sequence[str]) -> int:
        """Return the client's exit code."""
        client = shutil.which("claude")
        if client is None:
            raise UserError("`claude` is not on PATH; install Claude Code first")
        theirs = ClientArguments.of(arguments)
        if not theirs.converses:
            return posix.run_in_foreground([client, *arguments])
        since = time.time()
        with ExitStack() as stack:
            try:
                proxy, settings = self._prepare(UserSettings.read(theirs.settings, theirs.sources))
                given = stack.enter_context(_handed_over(settings, theirs.settings))
            except (UserError, OSError) as error:
                self.say(f"running Claude Code directly, because {error}")
                return posix.run_in_foreground([client, *arguments])
            stack.enter_context(_looked_after(proxy))
            code = posix.run_in_foreground([client, "--settings", given, *theirs.rest])
        with suppress(UserError):
            if proxy.displaced and not Launches(self.home).any_running(besides=os.getpid()):
                proxy.steer("switch", proxy.displaced)
        self._say_how_to_resume(since)
        return code

    def _prepare(self, user: UserSettings) -> tuple[Proxy, Json]:
        if reason := user.why_no_proxy():
            raise UserError(reason)
        config = load_config(self.flags.config, self.flags.preset)
        proxy = Proxy.ensure(self.home, self.flags, user.network, relaying=True)
        for notice in proxy.notices:
            self.say(notice)
        hooked = self.hook
        if hooked and (reason := user.why_no_hook()):
            self.say(f"the hook stays off and the proxy reduces instead, because {reason}")
            hooked = False
        launches = Launches(self.home)
        upstream = checked_upstream(self._upstream(user, config, proxy, launches), proxy.port)
        prefix = launches.register(Launch(upstream, str(Path.cwd()), hooked, os.getpid()))
        settings = launch_settings(user, self.home, config, proxy.url + prefix, self._window(config))
        return proxy, merged(settings, hook_settings(self.home, proxy.url)) if hooked else settings

    def _upstream(self, user: UserSettings, config: Config, proxy: Proxy, launches: Launches) -> str:
        """Where the client's key would have gone without cgtui, unless `--upstream` says otherwise."""
        gateway = self.flags.upstream or user.variable("ANTHROPIC_BASE_URL")
        prefix = PREFIX.match(urlsplit(gateway).path)
        if prefix and is_local(gateway) and (outer := launches.find(prefix[1])):  # an agent started this one
            return outer.upstream
        return proxy.status().upstream if is_local_port(gateway, proxy.port) else gateway or config.upstream

    def _window(self, config: Config) -> int | None:
        window = self.window or config.compaction_window
        if window != "auto":
            return window
        chosen = self.choose_window(config)
        self.say(
            f"compacting at {chosen // 1000}k tokens" if chosen else "no compaction window would have paid"
        )
        return chosen

    def _say_how_to_resume(self, since: float) -> None:
        here: list[str] = []
        with suppress(UserError):
            sessions = Captures(self.home).sessions()
            here = [each.id for each in sessions if each.updated >= since and each.project == str(Path.cwd())]
        again = ["--resume", here[0]] if len(here) == 1 else ["--continue"]
        command = shlex.join(
            ["cgtui", "claude", *self.flags.as_arguments(), *(["--hook"] if self.hook else []), *again]
        )
        self.say(f"to resume with the cache and thinking intact: {command}")


@contextmanager
def _handed_over(settings: Json, theirs: str | None) -> Iterator[str]:
    """What came in a file may hold a key, so it goes on in one, where `ps` cannot show it."""
    if theirs is None or theirs.lstrip().startswith("{"):
        yield dumps(settings).decode()
        return
    with tempfile.NamedTemporaryFile(prefix="cgtui-", suffix=".json") as file:
        file.write(dumps(settings))
        file.flush()
        yield file.name


@contextmanager
def _looked_after(proxy: Proxy) -> Iterator[None]:
    """Restart the proxy if it dies. The client retries meanwhile, and its screen is not ours to write on."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_WATCH_SECONDS):
            with suppress(UserError, OSError):
                proxy.revive()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
