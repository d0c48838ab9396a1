"""Starting the app on a file, a capture, the picker or the running proxy.

The screens and the config take as long to import as Textual does, so they wait for the first frame.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path

from textual.screen import Screen

from cgtui.proxy.flags import ProxyFlags
from cgtui.ui.app import Shell

Alongside = Callable[[], Awaitable[object]]


def app_for(target: Path | str | None, flags: ProxyFlags | None = None) -> Shell:
    """The app on a file, a capture's id, a folder to pick from, or None to pick from everything."""

    def first_screen() -> Screen[None]:
        from cgtui.ui.screens.inspector.screen import InspectorScreen

        app.config.read()  # a config that is wrong ends the app here, with its cause
        if isinstance(target, str) or (target and not target.is_dir()):
            return InspectorScreen.of(target, app.config)
        from cgtui.ui.screens.picker import PickerScreen

        return PickerScreen(InspectorScreen.of, target)

    app = Shell(first_screen, flags)
    app.opened = target if isinstance(target, Path) else None
    return app


def live_app(flags: ProxyFlags, alongside: Alongside | None = None) -> Shell:
    """The app on the running proxy. `alongside` runs once that answers."""

    def first_screen() -> Screen[None]:
        from cgtui.client.control import ControlClient
        from cgtui.ui.model.feeds import LiveFeed
        from cgtui.ui.screens.inspector.screen import InspectorScreen

        async def connect() -> ControlClient:
            control = await ControlClient.ensure(app.home, flags)
            for notice in control.notices:
                app.notify(notice, severity="warning", timeout=15)
            if alongside:
                app.run_worker(alongside(), group="alongside")
            return control

        return InspectorScreen(LiveFeed(app.home, connect), app.config)

    app = Shell(first_screen, flags)
    return app
