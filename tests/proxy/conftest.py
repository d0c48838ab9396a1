import shlex
import sys
from pathlib import Path

import pytest

from cgtui.paths import Home
from tests.proxy.raw import NOWHERE
from tests.proxying import proxying


@pytest.fixture(scope="package")
def shared_proxy(tmp_path_factory):
    """One proxy on the default config, for tests that bring their own upstream and session."""
    with proxying(Home.at(tmp_path_factory.mktemp("shared")), NOWHERE) as proxy:
        yield proxy


@pytest.fixture
def client_on_path(tmp_path, monkeypatch):
    client = tmp_path / "bin" / "claude"
    client.parent.mkdir()
    script = shlex.join([sys.executable, str(Path(__file__).with_name("fake_client.py"))])
    client.write_text(f'#!/bin/sh\nexec {script} "$@"\n')
    client.chmod(0o755)
    monkeypatch.setenv("PATH", f"{client.parent}:/usr/bin:/bin")
    monkeypatch.chdir(tmp_path)
