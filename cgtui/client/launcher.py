"""Runs Claude Code through the proxy, for one launch, and looks after the proxy meanwhile."""

import os
import shlex
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from cgtui import posix
from cgtui.client.arguments import ClientArguments
from cgtui.client.files import remote_layer
from cgtui.client.hooks import hook_settings, why_no_tool_hook
from cgtui.client.limits import model_context, why_originals_are_unreadable
from cgtui.client.queries import is_command
from cgtui.client.route import why_direct
from cgtui.client.settings import UserSettings, launch_settings, merged, own_setup
from cgtui.client.starter import RunningProxy
from cgtui.config.load import load_config
from cgtui.config.settings import Config
from cgtui.errors import UserError
from cgtui.levers.client import RESERVE_TOKENS, LaunchInfo
from cgtui.levers.compaction import Compaction, Window, thousands
from cgtui.levers.contract import LaunchOptions, UserProfile
from cgtui.levers.runner import set_up
from cgtui.paths import Home, write_private
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.launches import PREFIX, Launch, Launches
from cgtui.store.captures import Captures
from cgtui.wire.addresses import checked_upstream, is_local, is_local_port
from cgtui.wire.jsontext import Json, dumps

_WATCH_SECONDS = 0.25


@dataclass(frozen=True)
class Launcher:
    home: Home
    flags: ProxyFlags
    say: Callable[[str], None]
    profile: Callable[[Config], UserProfile]  # reads the history
    hook: bool = False
    window: Window | None = None  # in place of the config's

    def run(self, arguments: Sequence[str]) -> int:
        """Return the client's exit code."""
        client = shutil.which("claude")
        if client is None:
            raise UserError("`claude` is not on PATH; install Claude Code first")
        theirs = ClientArguments.of(arguments)
        word = theirs.possible_command
        if theirs.given("-h", "--help", "-v", "--version") or (word and is_command(client, word)):
            return posix.run_in_foreground([client, *arguments])
        user, since = UserSettings.read(theirs, piped=not sys.stdout.isatty()), time.time()
        with ExitStack() as stack:
            try:
                proxy, settings = self._prepare(user, client)
                given = stack.enter_context(_handed_over(settings, theirs.settings))
            except (UserError, OSError) as error:
                self.say(f"running Claude Code directly, because {error}")
                return posix.run_in_foreground([client, *arguments])
            stack.enter_context(_looked_after(proxy))
            code = posix.run_in_foreground([client, "--settings", given, *theirs.rest])
        with suppress(UserError, OSError):
            if proxy.displaced and not Launches(self.home).any_running(besides=os.getpid()):
                proxy.steer("switch", proxy.displaced)
        with suppress(OSError):  # the terminal may be gone
            self._say_how_to_resume(str(user.workspace.folder), since)
        return code

    def _prepare(self, user: UserSettings, client: str) -> tuple[RunningProxy, Json]:
        if reason := why_direct(user, client):
            raise UserError(reason)
        config = load_config(self.flags.config, self.flags.preset)
        proxy = RunningProxy.ensure(self.home, self.flags, user.network, relaying=True)
        for notice in proxy.notices:
            self.say(notice)
        if remote_layer().settings and not user.variable("ANTHROPIC_BASE_URL"):
            self.say("the client does not fetch your organisation's remote settings behind a proxy")
        if unreadable := why_originals_are_unreadable(user, self.home, config):
            self.say(f"only lossless forms are made, because {unreadable}")
        hooked = self.hook
        if hooked and (reason := why_no_tool_hook(user) or unreadable):  # the hook's forms may be lossy
            self.say(f"the hook stays off and the proxy reduces instead, because {reason}")
            hooked = False
        upstream = checked_upstream(self._upstream(user, config, proxy), proxy.port)
        project = str(user.workspace.folder)
        levers = self._set_up_levers(user, config)
        prefix = proxy.register(Launch(upstream, project, hooked, os.getpid(), bool(unreadable), levers))
        settings = launch_settings(user, self.home, proxy.url + prefix, levers)
        return proxy, merged(settings, hook_settings(self.home, proxy.url)) if hooked else settings

    def _upstream(self, user: UserSettings, config: Config, proxy: RunningProxy) -> str:
        """Where the client's key would have gone without cgtui, unless `--upstream` says otherwise."""
        gateway = self.flags.upstream or user.variable("ANTHROPIC_BASE_URL")
        prefix = PREFIX.match(urlsplit(gateway).path)
        if (
            prefix and is_local(gateway) and (outer := Launches(self.home).find(prefix[1]))
        ):  # an agent started this one
            return outer.upstream
        return proxy.status().upstream if is_local_port(gateway, proxy.port) else gateway or config.upstream

    def _set_up_levers(self, user: UserSettings, config: Config) -> LaunchInfo:
        if self.window:
            config = config.with_lever(Compaction.of(config).changed({("compaction_window",): self.window}))
        own, options = own_setup(user), LaunchOptions(hooks=False, profile=partial(self.profile, config))
        setup, context = set_up(config.policy().levers, own, options), model_context(user)
        if setup.window and setup.window != own.window:
            if setup.window + RESERVE_TOKENS > context:
                self.say(
                    f"this model holds {thousands(context)} tokens,"
                    f" so it compacts before {thousands(setup.window)}"
                )
            elif Compaction.of(config).compaction_window == "auto":
                self.say(f"compacting at {thousands(setup.window)} tokens")
        return LaunchInfo(own, setup)

    def _say_how_to_resume(self, project: str, since: float) -> None:
        here: list[str] = []
        with suppress(UserError, OSError):
            sessions = Captures(self.home).sessions()
            here = [each.id for each in sessions if each.updated >= since and each.project == project]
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
    with tempfile.TemporaryDirectory(prefix="cgtui-", ignore_cleanup_errors=True) as folder:
        write_private(file := Path(folder) / "settings.json", dumps(settings))
        yield str(file)


@contextmanager
def _looked_after(proxy: RunningProxy) -> Iterator[None]:
    """Restart the proxy if its supervisor dies with it. The client's screen is not ours to write on."""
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
