"""Tells the user inside the client when a budget is nearly used. No request ever waits for it."""

import asyncio
import time
from pathlib import Path

from cgtui.agents.claude.layout import variables_to_find
from cgtui.child import Printed, run_cgtui
from cgtui.proxy.live_config import LiveConfig
from cgtui.proxy.live_session import LiveSession

_CHECK_SECONDS = 60  # at the least, between two readings of the history


class BudgetAlerts:
    """Has `cgtui status` add up the history after new bills, and hands its alerts to the last spender."""

    def __init__(self, live_config: LiveConfig) -> None:
        self._spender, self._has_new_bills = "", False
        self._live_config = live_config
        self._check: asyncio.Task[Printed] | None = None
        self._rests_until = 0.0

    def note_bill(self, session: LiveSession) -> None:
        self._has_new_bills = True
        if session.interactive:
            self._spender = session.record.id

    def take(self, session: LiveSession) -> str:
        """The alerts that the last check found. It starts another if one is due."""
        check, has_budget = self._check, self._live_config.for_launch(None).config.budget.by_period
        if session.record.id != self._spender or (check and not check.done()):
            return ""
        self._check = None
        if has_budget and self._has_new_bills and time.monotonic() > self._rests_until:
            self._has_new_bills, self._rests_until = False, time.monotonic() + _CHECK_SECONDS
            arguments = "status", "--alerts", "--config", str(self._live_config.file)
            variables = variables_to_find(Path(session.record.transcript))
            self._check = asyncio.create_task(run_cgtui(*arguments, variables=variables))
        return check.result().output if check else ""
