"""A real proxy in front of the stand-in, in a home of its own, so that nothing of the user's is touched."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cgtui.client.starter import RunningProxy
from cgtui.config.load import load_config
from cgtui.demo.loopback import serving
from cgtui.demo.provider import StandIn
from cgtui.paths import Home
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.launches import Launch

PROJECT = "/home/dev/tally"
_CONFIG = """\
# The default preset, with the cheap model turned on. Here the stand-in plays that model.
pipeline: [dedup, format, toon, cmdfilter, extract_llm, extract, searchfold, cachesplit]
components:
  extract_llm:
    min_tokens: 3000
"""


class Stage(NamedTuple):
    home: Home
    flags: ProxyFlags  # that attach to its proxy
    url: str  # for the agent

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
    }
    with serving(provider) as upstream, _environment(variables):
        try:
            proxy = RunningProxy.ensure(home, ProxyFlags(flags.port or 0, upstream, preset=flags.preset))
            prefix = proxy.register(Launch(upstream, PROJECT))
            yield Stage(home, ProxyFlags(proxy.port, upstream, preset=flags.preset), proxy.url + prefix)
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
