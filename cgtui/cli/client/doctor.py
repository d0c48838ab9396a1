"""Checks the set-up without reaching any provider, and says how to fix what is wrong."""

import os
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cgtui import __version__
from cgtui.agents.claude.plugin import NOTHING_BILLED, why_not_loaded, write_plugin
from cgtui.agents.claude.settings import UserSettings
from cgtui.cli.client.installation import Installation
from cgtui.cli.client.policy import may_have_policy, policy_source
from cgtui.cli.client.queries import plugin_reply, version_of
from cgtui.cli.client.route import why_direct
from cgtui.engine.config.load import config_from, load_config
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.model.wire.addresses import checked_upstream, is_local_port
from cgtui.paths import Home
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.running import HOST, address_file
from cgtui.proxy.starter import RunningProxy
from cgtui.proxy.upstream import new_client, trust
from cgtui.store.captures import Captures
from cgtui.store.forms import StoredMemory
from cgtui.store.launched import LaunchedSessions
from cgtui.store.schema import captures_database

_SESSIONS_PRICED = 3


class CheckResult(NamedTuple):
    """What one check found, and how to fix it if it failed."""

    found: str
    fix: str = ""  # empty if all is well


@dataclass(frozen=True)
class Doctor:
    """The checks of `cgtui doctor`."""

    home: Home
    flags: ProxyFlags

    def findings(self) -> Iterator[tuple[str, CheckResult]]:
        checks: dict[str, tuple[Callable[[], CheckResult], str]] = {
            "client": (self._client, "reinstall Claude Code"),
            "plugin": (self._plugin, "fix that file, and run `cgtui install`"),
            "config": (self._config_file, "fix that line; until then every switch is off"),
            "keys": (self._keys, "fix that key; until then the app has its usual keys and theme"),
            "port": (self._port, "`cgtui stop`, and start it again"),
            "upstream": (self._upstream, "change ANTHROPIC_BASE_URL, or `upstream` in the config"),
            "policy": (self._policy, "see the upstream's line"),
            "network": (self._network, "fix that variable; until then `cgtui claude` runs directly"),
            "prices": (self._prices, "see the store's line"),
            "store": (self._store, "free the disk, or `cgtui stop` and move that file away to start anew"),
        }
        for name, (check, fix) in checks.items():
            try:
                yield name, check()
            except (UserError, OSError, subprocess.SubprocessError) as error:
                yield name, CheckResult(str(error), fix)

    @cached_property
    def _config(self) -> Config:
        """The other checks go on with the defaults if the file is wrong."""
        try:
            return load_config(self.flags.config, self.flags.preset)
        except UserError:
            return config_from({})

    @cached_property
    def _user(self) -> UserSettings:
        return UserSettings.read()

    @property
    def _wanted_port(self) -> int:
        return self._config.port if self.flags.port is None else self.flags.port

    def _client(self) -> CheckResult:
        client = shutil.which("claude")
        if client is None:
            return CheckResult(
                "`claude` is not on PATH", "install Claude Code, unless you only read histories"
            )
        version = ".".join(map(str, version_of(client)))
        return CheckResult(f"{version} at {client}", "" if version else "reinstall Claude Code")

    def _plugin(self) -> CheckResult:
        """Whether it really loads, which only the client can show."""
        client, installation = shutil.which("claude"), Installation(self.home)
        if not (client and installation.is_installed):
            return CheckResult("not installed, so only `cgtui claude` has it; `cgtui install` adds it")
        if why := why_not_loaded(self._user, version_of(client)):
            return CheckResult(
                f"installed, but it does not load: {why}", "change that, or use `cgtui claude`"
            )
        if missing := installation.changes():
            return CheckResult(f"partly installed; it remains to {missing[0]}", "run `cgtui install`")
        write_plugin(self.home, address_file(self.home))
        if NOTHING_BILLED in (reply := plugin_reply(client)):
            return CheckResult("installed; Claude Code loads it, and it reaches the server")
        said = " ".join(reply.split())[:300] or "nothing"
        return CheckResult(f"installed, but for /bill Claude Code said: {said}", "see `claude plugin list`")

    def _config_file(self) -> CheckResult:
        config = load_config(self.flags.config, self.flags.preset)
        if config.outranked:
            return CheckResult(
                config.outranked, "remove `pipeline`, and put your own choices under `switches`"
            )
        return CheckResult(
            f"preset {config.preset}, mode {config.mode}: {', '.join(config.enabled) or 'all off'}"
        )

    def _keys(self) -> CheckResult:
        if not self._config.keys:
            return CheckResult("the usual ones")
        from cgtui.ui.keymap import keymap_of  # it loads Textual, which is slow

        keymap_of(self._config.keys)
        return CheckResult(f"your own for {', '.join(self._config.keys)}")

    def _port(self) -> CheckResult:
        for proxy in RunningProxy.running(self.home, self.flags.port):
            status = proxy.status()
            found = f"cgtui {status.version} is on {proxy.url} (pid {proxy.pid})"
            if status.version != __version__:
                return CheckResult(found, f"`cgtui stop` lets {__version__} start")
            return CheckResult("; ".join([found, *status.incidents[-1:]]))
        try:
            socket.create_server((HOST, self._wanted_port)).close()
        except OSError:
            fix = "end that program, or set `port` in the config"
            return CheckResult(f"another program has port {self._wanted_port}", fix)
        return CheckResult(f"{self._wanted_port} is free" if self._wanted_port else "any free one is taken")

    def _upstream(self) -> CheckResult:
        if reason := why_direct(self._user, shutil.which("claude")):
            return CheckResult(f"`cgtui claude` runs the client directly, because {reason}")
        gateway = self._user.variable("ANTHROPIC_BASE_URL")
        if not self.flags.upstream and is_local_port(gateway, self._wanted_port):
            fix = "remove it and use `cgtui claude`, or plain `claude` fails whenever the proxy is down"
            return CheckResult("ANTHROPIC_BASE_URL points at cgtui", fix)
        sources = {"--upstream": self.flags.upstream, "ANTHROPIC_BASE_URL": gateway}
        source, url = next((each for each in sources.items() if each[1]), ("the config", None))
        return CheckResult(
            f"{checked_upstream(url or self._config.upstream, self._wanted_port)}, from {source}"
        )

    def _policy(self) -> CheckResult:
        if self._user.variable("ANTHROPIC_BASE_URL"):
            return CheckResult("with your own base URL, the client fetches none")
        if source := policy_source():
            return CheckResult(f"your organisation has one ({source}), so `cgtui claude` runs directly")
        if may_have_policy(self._user):
            return CheckResult("there may be one, so `cgtui claude` runs directly unless you give --proxy")
        return CheckResult("none applies")

    def _network(self) -> CheckResult:
        os.environ.update(self._user.network)  # as the proxy would get them
        new_client(trust())
        followed = ", ".join(name for name, value in self._user.network.items() if value)
        return CheckResult(f"follows {followed}" if followed else "direct")

    def _prices(self) -> CheckResult:
        with closing(Captures(self.home)) as captures:
            latest = [captures.load(each.id) for each in captures.sessions()[:_SESSIONS_PRICED]]
        models = {turn.record.model for session in latest for turn in session.turns if turn.record.usage}
        prices = self._config.price_book()
        if unpriced := sorted(model for model in models if prices.rates(model) is None):
            fix = f"add `prices: {{{unpriced[0]}: {{input: 3, output: 15}}}}` with its dollars per million"
            return CheckResult(f"no price for {', '.join(unpriced)}", fix)
        return CheckResult(
            f"known for {', '.join(sorted(models))}" if models else "no model has been used yet"
        )

    def _store(self) -> CheckResult:
        self.home.create()
        for database in (
            StoredMemory(self.home).database,
            captures_database(self.home),
            LaunchedSessions(self.home).database,
        ):
            with closing(database):
                database.check()
        size = sum(path.stat().st_size for path in self.home.data_dir.rglob("*") if path.is_file())
        return CheckResult(f"sound and writable, {size / 1e6:,.1f} MB")
