"""The base of the screens that sum up the inspector's session."""

import asyncio

from textual import work

from cgtui.ui.model.finding import Matches
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.page import Page

_SECONDS_BETWEEN_UPDATES = 2


class FollowingPage(Page[int | Matches]):
    """A screen that keeps up with a growing session. It is dismissed with a turn or with places to visit."""

    def __init__(self, state: InspectorState) -> None:
        super().__init__()
        self.state, self.view = state, state.view

    def on_mount(self) -> None:
        self._keep_up()

    @work(group="following")
    async def _keep_up(self) -> None:
        known = None
        while True:
            if known != len(self.view.entries):
                known = len(self.view.entries)
                await self.catch_up()
            await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)

    async def catch_up(self) -> None:
        """Show the session as it is now."""
        raise NotImplementedError
