"""Starting the app on a file, a capture, the picker or the running proxy.

The screens and the config take as long to import as Textual does, so they wait for the first frame.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from textual.screen import Screen

from cgtui.proxy.flags import ProxyFlags
from cgtui.ui.app import Shell

Alongside = Callable[[], Awaitable[object]]


def app_for(target: Path | str | None) -> Shell:
    """`target` is a file, a folder to pick from, a capture's id, or None to pick from everything."""

    def first_screen() -> Screen[None]:
        from cgtui.config.load import load_config
        from cgtui.ui.screens.inspector.screen import inspector_of

        inspect = partial(inspector_of, home=app.home, config=load_config(None))
        if isinstance(target, str) or (target and not target.is_dir()):
            return inspect(target)
        from cgtui.ui.screens.picker import Picker

        return Picker(inspect, target)

    app = Shell(first_screen)
    app.opened = target if isinstance(target, Path) else None
    return app


def live_app(flags: ProxyFlags, alongside: Alongside | None = None) -> Shell:
    """`alongside` runs once the proxy answers."""

    def first_screen() -> Screen[None]:
        from cgtui.config.load import load_config
        from cgtui.proxy.client import ControlClient
        from cgtui.ui.model.live import LiveFeed
        from cgtui.ui.screens.inspector.screen import Inspector

        async def connect() -> ControlClient:
            control = await ControlClient.ensure(app.home, flags)
            for notice in control.notices:
                app.notify(notice, severity="warning", timeout=15)
            if alongside:
                app.run_worker(alongside(), group="alongside")
            return control

        return Inspector(LiveFeed(app.home, connect), load_config(flags.config, flags.preset))

    app = Shell(first_screen, flags.config)
    return app
