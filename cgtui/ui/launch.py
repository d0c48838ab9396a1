"""Starting the app on a file, a capture, the picker or the running proxy."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from cgtui.config.load import load_config
from cgtui.paths import Home
from cgtui.proxy.client import ControlClient
from cgtui.proxy.flags import ProxyFlags
from cgtui.ui.app import Shell
from cgtui.ui.model.live import LiveFeed
from cgtui.ui.screens.inspector.screen import Inspector, inspector_of

Alongside = Callable[[], Awaitable[object]]


def inspect(target: Path | str | None) -> None:
    app_for(target).run_or_raise()


def app_for(target: Path | str | None) -> Shell:
    """`target` is a file, a folder to pick from, a capture's id, or None to pick from everything."""
    config, home = load_config(None), Home.locate()
    if isinstance(target, str) or (target and not target.is_dir()):
        return Shell(inspector_of(target, home, config))
    from cgtui.ui.screens.picker import Picker

    return Shell(Picker(partial(inspector_of, home=home, config=config), target))


def live_app(flags: ProxyFlags, alongside: Alongside | None = None) -> Shell:
    """The proxy starts behind the first frame. `alongside` runs once it answers."""

    async def connect() -> ControlClient:
        control = await ControlClient.ensure(app.home, flags)
        for notice in control.notices:
            app.notify(notice, severity="warning", timeout=15)
        if alongside:
            app.run_worker(alongside(), group="alongside")
        return control

    config = load_config(flags.config, flags.preset)
    app = Shell(Inspector(LiveFeed(Home.locate(), connect), config), flags.config)
    return app
