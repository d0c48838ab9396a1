"""Runs Claude Code for one launch, with the plugin, and through the proxy wherever that loses nothing."""

import itertools
import os
import shlex
import shutil
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from cgtui import posix
from cgtui.agents.claude.arguments import ClientArguments
from cgtui.agents.claude.gateway import GatewaySource
from cgtui.agents.claude.plugin import originals_rule, plugin_folder, why_not_loaded, write_plugin
from cgtui.agents.claude.settings import UserSettings, lever_settings, merged, proxy_variables
from cgtui.cli.client.limits import context_cap, model_name, why_no_compaction, why_originals_are_unreadable
from cgtui.cli.client.policy import may_have_policy, policy_source
from cgtui.cli.client.queries import is_command, version_of
from cgtui.cli.client.route import has_api_key, why_direct
from cgtui.cli.client.sessions import resumed_session, resumes_wire_forms, watching_for_transcript
from cgtui.engine.config.load import config_from, load_config
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.compaction import Compaction, Window, written
from cgtui.engine.levers.contract import LaunchOptions, UserProfile
from cgtui.engine.levers.runner import set_up
from cgtui.engine.levers.timing import in_launch
from cgtui.errors import UserError
from cgtui.model.client import RESERVE_TOKENS, LaunchInfo, is_held_out
from cgtui.model.text import tokens
from cgtui.model.wire.addresses import checked_upstream, is_local, is_local_port
from cgtui.model.wire.jsontext import Json, dumps, loads
from cgtui.model.wire.models import parse_model
from cgtui.paths import Home, claude_dir, write_private
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.running import address_file
from cgtui.proxy.starter import RunningProxy
from cgtui.store.launched import LaunchedSessions
from cgtui.store.launches import PREFIX, Launch, Launches

_WATCH_SECONDS = 0.25
_LOOKS_BETWEEN_CALLS = 8
_EXIT_SECONDS = 2  # that the user may be kept waiting for the bill
_NEEDS_THE_PROXY = "was trimmed on the wire, so without the proxy it loses its cache and its thinking"


@dataclass(frozen=True)
class LaunchChoices:
    """The options of `cgtui claude` itself."""

    flags: ProxyFlags
    direct: bool | None = None  # None: only where the proxy would lose something
    wire: bool = False  # `--no-hook`
    window: Window | None = None  # in place of the config's
    status_line: bool = True
    exit_bill: bool = True

    def as_arguments(self) -> list[str]:
        """Those that a resume should repeat."""
        given = {"--proxy": self.direct is False, "--no-hook": self.wire}
        window = [f"--compact-at={written(self.window)}"] if self.window else []
        return [*self.flags.as_arguments(), *(option for option, is_on in given.items() if is_on), *window]


def launch(
    home: Home,
    choices: LaunchChoices,
    arguments: Sequence[str],
    say: Callable[[str], None],
    profile: Callable[[Config], UserProfile],
) -> int:
    """Run the client, and return its exit code. `profile` reads the history."""
    client = shutil.which("claude")
    if client is None:
        raise UserError("`claude` is not on PATH; install Claude Code first")
    theirs = ClientArguments.of(arguments)
    word = theirs.possible_command
    if theirs.given("-h", "--help", "-v", "--version") or (word and is_command(client, word)):
        return posix.run_in_foreground([client, *arguments])
    user = UserSettings.read(theirs, piped=not sys.stdout.isatty())
    if choices.direct and resumed_session(user) and resumes_wire_forms(user, home):
        raise UserError(f"this session {_NEEDS_THE_PROXY}. Leave out --direct")
    return _Launcher(home, choices, client, user, say, profile).run(arguments)


@dataclass
class _Launcher:
    """One run of the client."""

    home: Home
    choices: LaunchChoices
    client: str
    user: UserSettings
    say: Callable[[str], None]
    profile: Callable[[Config], UserProfile]
    proxy: RunningProxy | None = None
    is_relayed: bool = False

    def run(self, arguments: Sequence[str]) -> int:
        since, theirs = time.time(), self.user.arguments
        with ExitStack() as stack:
            try:
                settings = merged(self.user.own, self._settings(stack))
                given = stack.enter_context(_handed_over(settings, theirs.settings))
                own = ["--settings", given] if settings != self.user.own else []
                own += [f"--plugin-dir={self._plugin}"] if self._plugin else []
                own += [f"--session-id={self._new_session}"] if self._new_session else []
                arguments = [*own, *(theirs.rest if settings != self.user.own else arguments)]
            except (UserError, OSError) as error:
                self.say(f"running Claude Code without cgtui, because {error}")
                self.proxy, self.is_relayed = None, False
            if self.proxy and self.is_relayed:
                stack.enter_context(_looked_after(self.proxy))
            code = posix.run_in_foreground([self.client, *arguments])
        with suppress(UserError, OSError):  # the terminal may be gone
            self._say_last_words(since)
        return code

    def _settings(self, stack: ExitStack) -> Json:
        """Start the server, register the launch, and return the client's settings for it."""
        if why := self._why_direct():
            return self._direct(why, stack)
        try:
            return self._relayed()
        except (UserError, OSError) as error:
            return self._direct(str(error), stack)

    def _why_direct(self) -> str:
        user = self.user
        if self.choices.direct:
            return "of --direct"
        if why := why_direct(user, self.client):
            return why
        has_upstream = self.choices.flags.upstream or "upstream" in self._config.model_fields_set
        if self.choices.direct is False or has_upstream or user.variable("ANTHROPIC_BASE_URL"):
            return ""
        if source := policy_source():
            return f"your organisation's policy ({source}) does not apply behind a proxy; see --proxy"
        if may_have_policy(user) and not self._resumes_wire_forms:
            return "it may have an organisation's policy, which does not apply behind a proxy; see --proxy"
        return ""

    def _relayed(self) -> Json:
        user, proxy = self.user, self._ensure(relaying=True)
        upstream = checked_upstream(self._upstream(proxy), proxy.port)
        unreadable = why_originals_are_unreadable(user, self.home, self._config)
        if unreadable:
            self.say(f"only lossless forms are made, because {unreadable}")
        if self._no_plugin and not self.choices.wire:
            self.say(f"trimming is only a what-if without --no-hook, because {self._no_plugin}")
        is_pinned = self.choices.flags.upstream or "ANTHROPIC_BASE_URL" in user.own.get("env", ())
        personal = claude_dir() / "settings.json"
        gateway = (
            None if is_pinned else GatewaySource.of(user.workspace.folder, tuple(user.sources), personal)
        )
        launch = replace(
            self._launch(direct=False), upstream=upstream, lossless=bool(unreadable), gateway=gateway
        )
        prefix, self.is_relayed = proxy.register(launch), True
        return merged({"env": proxy_variables(user, proxy.url + prefix)}, self._own_settings(launch, prefix))

    def _direct(self, why: str, stack: ExitStack) -> Json:
        if not self.choices.direct:
            self.say(f"running Claude Code directly, because {why}")
        if self._resumes_wire_forms:
            self.say(f"a session here {_NEEDS_THE_PROXY}")
        if self.choices.wire:
            self.say("--no-hook needs the proxy, so the plugin trims instead")
        launch, prefix = replace(self._launch(direct=True), wire=False), ""
        if self._plugin:
            with suppress(UserError, OSError):  # the plugin says so itself
                prefix = self._ensure(relaying=False).register(launch)
        else:
            stack.enter_context(watching_for_transcript(self.user, partial(self._join, launch.levers)))
        return self._own_settings(launch, prefix)

    def _own_settings(self, launch: Launch, prefix: str) -> Json:
        settings = lever_settings(self.user, launch.levers)
        if self._plugin or launch.wire:
            settings = merged(settings, {"permissions": {"allow": [originals_rule(self.home)]}})
        if self.proxy and prefix:
            names = {"CGTUI_LAUNCH": prefix.rpartition("/")[2], "CGTUI_SOCKET": self.proxy.run.socket}
            settings = merged(settings, {"env": names})
        return settings

    def _launch(self, *, direct: bool) -> Launch:
        flags = self.choices.flags
        return Launch(
            "",
            str(self.user.workspace.folder),
            os.getpid(),
            wire=self.choices.wire,
            status_line=self.choices.status_line,
            levers=self._levers(direct),
            config=flags.config_name,
            preset=flags.preset,
        )

    def _levers(self, direct: bool) -> LaunchInfo:
        user, config, own = self.user, self._config, self.user.setup
        info = LaunchInfo(
            own,
            own,
            subscription=not has_api_key(user),
            direct=direct,
            window=self.choices.window,
            model=model_name(user),
            limit=context_cap(user),
            plugin=bool(self._plugin),
        )
        levers, session = in_launch(config.policy().levers, info), self._new_session or resumed_session(user)
        if session and not info.window and is_held_out(config.holdout, session):
            self.say("`holdout` chose this session for the control group, so levers are off")
            return replace(info, held_out=True, withheld=tuple(each.name for each in levers))
        options = LaunchOptions(info.plugin, not direct, partial(self.profile, config))
        info = replace(info, setup=set_up(levers, own, options))
        if self.choices.window or Compaction.of(config).compaction_window:
            self._say_how_it_compacts(info)
        return info

    def _say_how_it_compacts(self, info: LaunchInfo) -> None:
        """The plugin names any conflict itself, from the client's own figures."""
        window, limit = (
            info.setup.window,
            info.limit_for(info.model) if parse_model(info.model) else info.limit,
        )
        if why := why_no_compaction(self.user):
            self.say(f"the compaction window has no effect, because {why}")
        elif info.plugin or not window:
            return
        elif window == info.own.window:
            self.say(f"Claude Code compacts at {tokens(window)} by its own settings, before cgtui would")
        elif window + RESERVE_TOKENS > limit:
            self.say(f"this model holds {tokens(limit)} tokens, so it compacts before {tokens(window)}")
        else:
            self.say(f"compacting at a fixed {tokens(window)} tokens, because {self._no_plugin}")

    @cached_property
    def _config(self) -> Config:
        """With a mistake in it everything is off, but earlier forms still replay."""
        try:
            return load_config(self.choices.flags.config, self.choices.flags.preset)
        except UserError as error:
            self.say(f"nothing new is changed, because {error}")
            return config_from({}, "off")

    @cached_property
    def _no_plugin(self) -> str:
        """Why the client will run without the plugin, or else nothing."""
        try:
            write_plugin(self.home, address_file(self.home))
        except OSError as error:
            return f"the plugin cannot be written: {error.strerror}"
        why = why_not_loaded(self.user, version_of(self.client))
        return f"the plugin does not load: {why}" if why else ""

    @property
    def _plugin(self) -> Path | None:
        """Its folder. The client loads that in place of an installed copy."""
        return None if self._no_plugin else plugin_folder(self.home)

    @cached_property
    def _new_session(self) -> str:
        """An id for the session, where that must be known now to draw the control group."""
        is_named = self.user.arguments.resumes or self.user.arguments.given("--session-id")
        return str(uuid.uuid4()) if self._config.holdout and not is_named else ""

    @cached_property
    def _resumes_wire_forms(self) -> bool:
        return resumes_wire_forms(self.user, self.home)

    def _ensure(self, *, relaying: bool) -> RunningProxy:
        flags, config = self.choices.flags, self._config
        has_own_port = flags.port is None and flags.config and "port" in config.model_fields_set
        shared = ProxyFlags((config.port or None) if has_own_port else flags.port, flags.upstream)
        self.proxy = RunningProxy.ensure(
            self.home, shared, self.user.network, relaying=relaying, tolerant=True
        )
        for notice in self.proxy.notices:
            self.say(notice)
        return self.proxy

    def _upstream(self, proxy: RunningProxy) -> str:
        """Where the client's key would have gone without cgtui, unless `--upstream` says otherwise."""
        gateway = self.choices.flags.upstream or self.user.variable("ANTHROPIC_BASE_URL")
        prefix = PREFIX.match(urlsplit(gateway).path)
        if prefix and is_local(gateway) and (outer := Launches(self.home).find(prefix[1])):
            return outer.upstream  # an agent started this launch
        return (
            proxy.status().upstream
            if is_local_port(gateway, proxy.port)
            else gateway or self._config.upstream
        )

    def _join(self, levers: LaunchInfo, transcript: Path) -> None:
        with suppress(UserError), closing(LaunchedSessions(self.home)) as log:
            log.save(log.join(transcript.stem, str(transcript), levers, os.getpid()))

    def _say_last_words(self, since: float) -> None:
        relayed: list[str] = []
        if self.proxy:  # it answers once everything is stored
            relayed = list(loads(self.proxy.call("sessions", dumps(os.getpid()), _EXIT_SECONDS)))
        if self.choices.exit_bill and self._config.exit_bill:
            from cgtui.proxy.session_bill import SessionBill  # late, so that the client starts sooner

            logged = (each for each in LaunchedSessions(self.home).since(since) if each.pid == os.getpid())
            for name, transcript in (
                dict.fromkeys(relayed, "") | {e.id: e.transcript for e in logged}
            ).items():
                with closing(SessionBill(self.home, self._config.price_book(), name, transcript)) as bill:
                    bill.catch_up()
                    if words := bill.in_words():
                        self.say(words)
        if relayed:
            command = shlex.join(["cgtui", "claude", *self.choices.as_arguments(), "--resume", relayed[-1]])
            how = (
                "with its cache and thinking intact"
                if self.choices.wire or self._resumes_wire_forms
                else "it"
            )
            self.say(f"to resume {how}: {command}")


@contextmanager
def _handed_over(settings: Json, theirs: str | None) -> Iterator[str]:
    """The value for `--settings`. A file may hold a key, so it goes on as a file, unseen by `ps`."""
    if theirs is None or theirs.lstrip().startswith("{"):
        yield dumps(settings).decode()
        return
    with tempfile.TemporaryDirectory(prefix="cgtui-", ignore_cleanup_errors=True) as folder:
        write_private(file := Path(folder) / "settings.json", dumps(settings))
        yield str(file)


@contextmanager
def _looked_after(proxy: RunningProxy) -> Iterator[None]:
    """Restart the proxy if it dies or freezes along with its supervisor. Nothing is printed meanwhile."""
    done = threading.Event()

    def watch() -> None:
        for look in itertools.count(1):
            if done.wait(_WATCH_SECONDS):
                return
            with suppress(UserError, OSError):
                if not (proxy.revive() or look % _LOOKS_BETWEEN_CALLS):
                    proxy.kill_if_frozen()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
