"""Starting the app on a file, a capture, Home or the running proxy.

The screens and the config take as long to import as Textual does, so they wait for the first frame.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from textual.screen import Screen

from cgtui.proxy.flags import ProxyFlags
from cgtui.ui.app import Shell

if TYPE_CHECKING:
    from cgtui.proxy.client import ControlClient
    from cgtui.ui.model.config import ConfigSource
    from cgtui.ui.model.feeds import Feed
    from cgtui.ui.model.finding import Sought

Alongside = Callable[[], Awaitable[object]]


def app_for(target: Path | str | None, flags: ProxyFlags | None = None) -> Shell:
    """The app on a file, a capture's id, a folder to pick from, or None for Home."""

    def first_screen() -> Screen[None]:
        from cgtui.ui.model.feeds import SessionFeed

        app.config.read()  # a config that is wrong ends the app here, with its cause
        if isinstance(target, str) or (target and not target.is_dir()):
            return _inspector(SessionFeed(app.home, target), app.config)
        from cgtui.ui.screens.home.screen import HomeScreen

        return HomeScreen(_inspector, app.config, target)

    app = Shell(first_screen, flags)
    app.opened = target if isinstance(target, Path) else None
    return app


def live_app(flags: ProxyFlags, alongside: Alongside | None = None) -> Shell:
    """The app on the running proxy: the only live session, or else Home. `alongside` runs once it answers."""

    async def attach() -> "ControlClient":
        from cgtui.proxy.client import ControlClient

        control = await ControlClient.ensure(app.home, flags)
        for notice in control.notices:
            app.notify(notice, severity="warning", timeout=15)
        if alongside:
            app.run_worker(alongside(), group="alongside")
        return control

    attaching = cache(lambda: asyncio.create_task(attach()))

    def connect() -> Awaitable["ControlClient"]:
        return asyncio.shield(attaching())  # every screen shares it, so one that closes must not cancel it

    def first_screen() -> Screen[None]:
        from cgtui.agents.agent import Activity
        from cgtui.history.active import active_sessions
        from cgtui.store.launched import LaunchedSessions
        from cgtui.ui.model.feeds import LiveFeed
        from cgtui.ui.screens.home.screen import HomeScreen

        if alongside:
            return _inspector(LiveFeed(app.home, connect), app.config)
        app.config.read()
        active = active_sessions(app.home, LaunchedSessions(app.home), time.time())
        live = [each for each in active if each.activity is not Activity.ENDED]
        return HomeScreen(_inspector, app.config, at_start=live)

    app = Shell(first_screen, flags)
    app.connect = connect
    return app


def _inspector(
    feed: "Feed", source: "ConfigSource", opens_at: "float | Sought | None" = None
) -> Screen[None]:
    from cgtui.ui.screens.inspector.screen import InspectorScreen  # Home need not wait for it

    return InspectorScreen(feed, source, opens_at)
