"""Runs Claude Code for one launch, through the proxy or directly, and looks after the proxy meanwhile."""

import os
import secrets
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
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from cgtui import posix
from cgtui.agents.claude.arguments import ClientArguments
from cgtui.agents.claude.files import remote_layer
from cgtui.agents.claude.settings import UserSettings, launch_settings, lever_settings, merged, own_setup
from cgtui.cli.client.hooks import hook_settings, session_hook_settings, why_no_hooks, why_no_tool_hook
from cgtui.cli.client.launch_bill import LaunchBill
from cgtui.cli.client.limits import (
    context_cap,
    model_name,
    why_no_compaction,
    why_originals_are_unreadable,
)
from cgtui.cli.client.queries import is_command
from cgtui.cli.client.route import has_api_key, why_direct
from cgtui.cli.client.sessions import resumed_session, watching_for_transcript
from cgtui.engine.config.load import load_config
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.compaction import Compaction, Window, written
from cgtui.engine.levers.contract import LaunchOptions, UserProfile
from cgtui.engine.levers.runner import set_up
from cgtui.engine.levers.timing import in_launch
from cgtui.errors import UserError
from cgtui.model.client import RESERVE_TOKENS, LaunchInfo, is_held_out
from cgtui.model.text import tokens
from cgtui.model.wire.addresses import checked_upstream, is_local, is_local_port
from cgtui.model.wire.jsontext import Json, dumps
from cgtui.model.wire.models import parse_model
from cgtui.paths import Home, write_private
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.running import stored_token
from cgtui.proxy.starter import RunningProxy
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSessions
from cgtui.store.launches import PREFIX, Launch, Launches

_WATCH_SECONDS = 0.25


class _Prepared(NamedTuple):
    """A launch that is ready to run."""

    settings: Json  # the user's `--settings`, with ours
    levers: LaunchInfo
    proxy: RunningProxy | None
    looks_for_transcript: bool  # its session must be known, and no hook will name it


@dataclass(frozen=True)
class Launcher:
    """One run of `cgtui claude`."""

    home: Home
    flags: ProxyFlags
    say: Callable[[str], None]
    profile: Callable[[Config], UserProfile]  # reads the history
    hook: bool = False
    window: Window | None = None  # in place of the config's
    direct: bool = False
    turned_off: Sequence[str] = ()  # `status_line` and `exit_bill`, whatever the config says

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
                config = load_config(self.flags.config, self.flags.preset)
                config = config.model_copy(update=dict.fromkeys(self.turned_off, False))
                prepared = self._prepare(user, client, config)
                bill = LaunchBill(self.home, config, prepared.levers, prepared.proxy, os.getpid(), since)
                settings = prepared.settings | stack.enter_context(bill.kept(user, self.say))
                given = stack.enter_context(_handed_over(settings, theirs.settings))
            except (UserError, OSError) as error:
                self.say(f"running Claude Code directly, because {error}")
                return posix.run_in_foreground([client, *arguments])
            if proxy := prepared.proxy:
                stack.enter_context(_looked_after(proxy))
            if prepared.looks_for_transcript:
                stack.enter_context(watching_for_transcript(user, partial(self._join, prepared.levers)))
            changed = settings != user.own
            code = posix.run_in_foreground(
                [client, *(["--settings", given, *theirs.rest] if changed else arguments)]
            )
        with suppress(UserError, OSError):
            if proxy and proxy.displaced and not Launches(self.home).any_running(besides=os.getpid()):
                proxy.steer("switch", proxy.displaced)
        with suppress(OSError):  # the terminal may be gone
            if not prepared.levers.direct:
                self._say_how_to_resume(str(user.workspace.folder), since)
        return code

    def _prepare(self, user: UserSettings, client: str, config: Config) -> _Prepared:
        if not self.direct:
            try:
                return self._proxied(user, client, config)
            except (UserError, OSError) as error:
                self.say(f"running Claude Code directly, because {error}")
        return self._direct(user, config)

    def _direct(self, user: UserSettings, config: Config) -> _Prepared:
        """No request passes through cgtui. Its process is wanted only to answer the hooks."""
        if self.hook:
            self.say("--hook stays off in a direct launch")
        try:
            proxy = self._ensure(user, relaying=False)
            untimed = self._why_untimed(user, proxy)
            levers = self._set_up_levers(user, config, untimed, direct=True)
            launch = Launch("", str(user.workspace.folder), pid=os.getpid(), levers=levers)
            hooks = {} if untimed else self._hooks(proxy, proxy.register(launch))
        except (UserError, OSError):
            levers = self._set_up_levers(user, config, "cgtui's own process does not start", direct=True)
            proxy, hooks = None, {}
        return _Prepared(merged(user.own, lever_settings(user, levers) | hooks), levers, proxy, not hooks)

    def _proxied(self, user: UserSettings, client: str, config: Config) -> _Prepared:
        if reason := why_direct(user, client):
            raise UserError(reason)
        proxy = self._ensure(user, relaying=True)
        if remote_layer().settings and not user.variable("ANTHROPIC_BASE_URL"):
            self.say(
                "the client does not fetch your organisation's remote settings behind a proxy; see --direct"
            )
        if unreadable := why_originals_are_unreadable(user, self.home, config):
            self.say(f"only lossless forms are made, because {unreadable}")
        hooked = self.hook
        if hooked and (reason := why_no_tool_hook(user) or unreadable):  # the hook's forms may be lossy
            self.say(f"the hook stays off and the proxy reduces instead, because {reason}")
            hooked = False
        upstream = checked_upstream(self._upstream(user, config, proxy), proxy.port)
        project = str(user.workspace.folder)
        untimed = self._why_untimed(user, proxy)
        levers = self._set_up_levers(user, config, untimed, direct=False)
        prefix = proxy.register(Launch(upstream, project, hooked, os.getpid(), bool(unreadable), levers))
        settings = launch_settings(user, self.home, proxy.url + prefix, levers)
        if hooked:
            settings = merged(settings, hook_settings(self.home, proxy.url))
        instructions = Compaction.of(config).compaction_instructions
        wants_its_session = bool(levers.setup.asks_first or config.holdout or instructions)
        if wants_its_session and not untimed:
            settings = merged(settings, self._hooks(proxy, prefix))
        return _Prepared(settings, levers, proxy, wants_its_session and bool(untimed))

    def _ensure(self, user: UserSettings, *, relaying: bool) -> RunningProxy:
        proxy = RunningProxy.ensure(self.home, self.flags, user.network, relaying=relaying)
        for notice in proxy.notices:
            self.say(notice)
        return proxy

    def _why_untimed(self, user: UserSettings, proxy: RunningProxy) -> str:
        """Why the hooks would get no answer, so that the smallest window would apply unchecked."""
        if not stored_token(self.home):
            return f"{self.home.data_dir} cannot be written"
        return why_no_hooks(user) or "the running proxy is too old" * (not proxy.status().times_compactions)

    def _hooks(self, proxy: RunningProxy, prefix: str) -> Json:
        return session_hook_settings(self.home, proxy.url, prefix.rpartition("/")[2])

    def _join(self, levers: LaunchInfo, transcript: Path) -> None:
        LaunchedSessions(self.home).join(transcript.stem, str(transcript), levers, os.getpid())

    def _upstream(self, user: UserSettings, config: Config, proxy: RunningProxy) -> str:
        """Where the client's key would have gone without cgtui, unless `--upstream` says otherwise."""
        gateway = self.flags.upstream or user.variable("ANTHROPIC_BASE_URL")
        prefix = PREFIX.match(urlsplit(gateway).path)
        if (
            prefix and is_local(gateway) and (outer := Launches(self.home).find(prefix[1]))
        ):  # an agent started this one
            return outer.upstream
        return proxy.status().upstream if is_local_port(gateway, proxy.port) else gateway or config.upstream

    def _set_up_levers(self, user: UserSettings, config: Config, untimed: str, *, direct: bool) -> LaunchInfo:
        own = own_setup(user)
        launch = LaunchInfo(
            own,
            own,
            subscription=not has_api_key(user),
            direct=direct,
            window=self.window,
            model=model_name(user),
            limit=context_cap(user),
        )
        levers = in_launch(config.policy().levers, launch)
        if self._is_held_out(user, config):
            self.say("`holdout` leaves this conversation alone, as part of the control group")
            return replace(launch, held_out=True, withheld=tuple(each.name for each in levers))
        options = LaunchOptions(hooks=not untimed, proxied=not direct, profile=partial(self.profile, config))
        launch = replace(launch, setup=set_up(levers, own, options))
        wanted = self.window or Compaction.of(config).compaction_window
        if wanted and (notice := _about_the_window(user, launch, wanted, untimed)):
            self.say(notice)
        return launch

    def _is_held_out(self, user: UserSettings, config: Config) -> bool:
        """A new conversation draws a lot. One that is resumed or forked stays in its group."""
        if self.window or not config.holdout:
            return False
        if not user.arguments.resumes:
            return is_held_out(config.holdout, secrets.token_hex(8))
        earlier = LaunchedSessions(self.home).find(resumed_session(user))
        return earlier is not None and earlier.launch.held_out

    def _say_how_to_resume(self, project: str, since: float) -> None:
        here: list[str] = []
        with suppress(UserError, OSError):
            sessions = Captures(self.home).sessions()
            here = [each.id for each in sessions if each.updated >= since and each.project == project]
        again = ["--resume", here[0]] if len(here) == 1 else ["--continue"]
        own = ["--hook"] * self.hook + ([f"--compact-at={written(self.window)}"] if self.window else [])
        command = shlex.join(["cgtui", "claude", *self.flags.as_arguments(), *own, *again])
        self.say(f"to resume with the cache and thinking intact: {command}")


def _about_the_window(user: UserSettings, launch: LaunchInfo, wanted: Window, untimed: str) -> str:
    """How the launch will compact otherwise than the user asked, if it will."""
    if why := why_no_compaction(user):
        return f"the compaction window has no effect, because {why}"
    window = wanted if launch.setup.asks_first else launch.setup.window
    if not isinstance(window, int) or window == launch.own.window:
        return ""
    limit = launch.limit_for(launch.model) if parse_model(launch.model) else launch.limit
    if window + RESERVE_TOKENS > limit:
        return f"this model holds {tokens(limit)} tokens, so it compacts before {tokens(window)}"
    return untimed and f"compacting at a fixed {tokens(window)} tokens, because {untimed}"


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
