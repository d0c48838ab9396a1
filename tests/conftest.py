import os

import pytest
from hypothesis import settings

from cgtui.paths import Home

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test runs as a new user, with no settings, history, key or corporate proxy."""
    user = tmp_path_factory.mktemp("user")
    ours = ("ANTHROPIC", "CLAUDE", "CGTUI", "CODEX", "XDG_")
    for name in list(os.environ):
        if name.startswith(ours) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("CGTUI_HOME", str(user / "cgtui"))
    return Home.locate()
