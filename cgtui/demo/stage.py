"""A real proxy in front of the stand-in, in a home of its own, so that nothing of the user's is touched."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cgtui.demo.loopback import serving
from cgtui.demo.plugin import ScriptedPlugin
from cgtui.demo.provider import StandIn
from cgtui.engine.config.edit import save_settings
from cgtui.engine.config.load import load_config
from cgtui.paths import Home
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.starter import RunningProxy
from cgtui.store.launches import Launch

PROJECT = "/home/dev/tally"
_CONFIG = """\
# The default preset, with a compaction window and the cheap model, which the stand-in plays too.
compaction_window: 275k
pipeline: [dedup, format, toon, cmdfilter, extract_llm, extract, searchfold, cachesplit]
components:
  extract_llm:
    min_tokens: 3000
budget:
  month_usd: 600
"""


class Stage(NamedTuple):
    """A running proxy in front of the stand-in."""

    home: Home
    flags: ProxyFlags  # that attach to its proxy
    url: str  # for the agent
    plugin: Callable[[str], ScriptedPlugin]  # for a session, by its id

    def stop(self) -> None:
        """Once the proxy has ended, every turn is in the store."""
        _stop_proxy(self.home)


@contextmanager
def staged(provider: StandIn, folder: Path, flags: ProxyFlags) -> Iterator[Stage]:
    """While it is open, `folder` is this process's home too. The proxy ends with it."""
    home = Home.at(folder)
    home.create()
    if flags.config:
        load_config(flags.config)  # so that an error names the user's file, and not the copy
    # A copy, since the inspector saves to it.
    home.config_file.write_bytes(flags.config.read_bytes() if flags.config else _CONFIG.encode())
    variables = {
        "CGTUI_HOME": str(home.data_dir),
        "CGTUI_SIMULATED": "1",
        "CLAUDE_CONFIG_DIR": str(home.data_dir / "claude"),
        "CODEX_HOME": str(home.data_dir / "codex"),
    }
    with serving(provider) as upstream, _environment(variables):
        # In the file as well, so that the settings screen does not name the real provider.
        save_settings(home.config_file, {("port",): flags.port or 0, ("upstream",): upstream})
        try:
            proxy = RunningProxy.ensure(home, ProxyFlags(flags.port or 0, upstream, preset=flags.preset))
            prefix = proxy.register(Launch(upstream, PROJECT, pid=os.getpid()))
            attaching = ProxyFlags(proxy.port, upstream, preset=flags.preset)
            yield Stage(home, attaching, proxy.url + prefix, partial(ScriptedPlugin, proxy, prefix))
        finally:
            _stop_proxy(home)


def _stop_proxy(home: Home) -> None:
    for proxy in RunningProxy.running(home):
        proxy.stop()


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
