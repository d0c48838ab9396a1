"""What the user sees inside the client: the status line, a cold cache's price, and `/bill`."""

import asyncio
from collections.abc import Callable

from cgtui.agents.claude.plugin import NOTHING_BILLED, status_folder
from cgtui.agents.claude.status_line import Figures, SharedFigures
from cgtui.child import run_cgtui
from cgtui.ledger.next_turn import NextTurnCost
from cgtui.model.client import SMALLEST_WINDOW
from cgtui.model.money.rates import DOLLAR
from cgtui.model.text import dollars, duration, tokens
from cgtui.paths import Home
from cgtui.proxy.lanes import Lanes
from cgtui.proxy.live_config import InForce
from cgtui.proxy.live_session import LiveSession
from cgtui.proxy.plugin import steering
from cgtui.proxy.plugin.events import Answer
from cgtui.proxy.session_bill import SessionBill

_WORTH_A_WARNING = DOLLAR // 2
_PROMPT_WAITS_SECONDS = 0.5  # at most, for the figures
_SEND, _COMPACT, _HOLD = "Send", "Compact first", "Hold"


class Display:
    """Follows each interactive session's bill, on a lane that no request waits for."""

    def __init__(self, home: Home, lanes: Lanes, now: Callable[[], float]) -> None:
        self._home, self._lanes, self._now = home, lanes, now
        self._bills: dict[str, SessionBill] = {}

    def prepare(self, session: LiveSession, in_force: InForce) -> None:
        """Begin to read a session, so that a resumed one's first prompt need not wait for that."""
        self._caught_up(session, in_force)

    async def status(self, session: LiveSession, in_force: InForce) -> Answer:
        if not (session.interactive and in_force.config.status_line and session.shows_status):
            return Answer()
        bill = await self._caught_up(session, in_force)
        window = steering.window(session, in_force, self._now()) or session.configured.window
        figures = Figures(
            spend=bill.spend,
            saved=bill.saved,
            context=session.main.state.usage.context if session.main.context else 0,
            window=window or session.record.launch.limit,
            expires_at=(bill.outlook and bill.outlook.expires_at) or 0,
            cold_turn=dollars(bill.outlook.cold_turn) if bill.outlook else "",
        )
        shared = SharedFigures(status_folder(self._home), session.record.id)
        await asyncio.to_thread(shared.write, figures)
        return Answer(status="" if shared.are_shown() else figures.line(self._now()))

    async def before_prompt(self, session: LiveSession, in_force: InForce) -> Answer:
        """A warning or a question, if the prompt will rewrite a large cache that has expired."""
        setting, reading = in_force.config.cold_prompt, self._caught_up(session, in_force)
        if setting == "off" or not (await asyncio.wait([reading], timeout=_PROMPT_WAITS_SECONDS))[0]:
            return Answer()
        outlook = reading.result().outlook
        if not (outlook and (said := _cold_price(outlook, self._now()))):
            return Answer()
        if setting == "warn":
            return Answer(notice=said)
        can_compact = session.compacts and outlook.context >= SMALLEST_WINDOW
        options = (_SEND, _COMPACT, _HOLD) if can_compact else (_SEND, _HOLD)
        return Answer(question=f"{said} Send it?", options=options)

    def chosen(self, session: LiveSession, choice: str) -> Answer:
        session.compact_next |= choice == _COMPACT
        return Answer(drop="" if choice in (_SEND, _COMPACT) else "Held. Nothing was sent.")

    async def bill(self, session: LiveSession, in_force: InForce) -> Answer:
        """The verdict, from a process of its own, since it replays the whole session."""
        if not (await self._caught_up(session, in_force)).spend:
            return Answer(text=NOTHING_BILLED)
        printed = await run_cgtui("verdict", "--", session.record.transcript or session.record.id)
        return Answer(text=printed.output or printed.errors)

    def forget(self, session: str) -> None:
        if bill := self._bills.pop(session, None):
            SharedFigures(status_folder(self._home), session).remove()
            self._lanes.run(("bill", session), _closed(bill))

    def _caught_up(self, session: LiveSession, in_force: InForce) -> asyncio.Future[SessionBill]:
        name = session.record.id
        if name not in self._bills:
            self._bills[name] = SessionBill(self._home, in_force.prices, name, session.record.transcript)
        bill = self._bills[name]

        async def catch_up() -> SessionBill:
            bill.catch_up()
            return bill

        return self._lanes.run(("bill", name), catch_up())


async def _closed(bill: SessionBill) -> None:
    bill.close()


def _cold_price(outlook: NextTurnCost, now: float) -> str:
    if not outlook.expires_at or now < outlook.expires_at:
        return ""
    if outlook.cold_turn - outlook.next_turn < _WORTH_A_WARNING:
        return ""
    return (
        f"The cache expired {duration(now - outlook.expires_at)} ago, so this prompt writes"
        f" {tokens(outlook.context)} tokens again: {dollars(outlook.cold_turn)}, where a warm turn costs"
        f" {dollars(outlook.next_turn)}."
    )
