"""How one session's compactions stand, and the changes that the inspector can make to that."""

import msgspec
from msgspec import structs

from cgtui.engine.components.registry import COMPONENTS
from cgtui.engine.config.edit import save_settings
from cgtui.engine.levers import timing
from cgtui.engine.levers.compaction import Compaction, parse_window, written
from cgtui.engine.levers.contract import Access
from cgtui.engine.levers.registry import LEVERS
from cgtui.errors import UserError
from cgtui.model.client import SMALLEST_WINDOW
from cgtui.model.text import tokens
from cgtui.proxy.live_config import InForce, LiveConfig
from cgtui.proxy.live_session import LiveSession
from cgtui.proxy.running import NEEDS_WIRE, SessionTiming

_HOW_TO_GET = {
    Access.LAUNCH: "It needs the proxy. Start the session with `cgtui claude`.",
    Access.WIRE: NEEDS_WIRE,
}


class Steering(msgspec.Struct):
    """What the inspector asks of one session. With nothing set, it only asks how that stands."""

    session: str
    window: str = ""  # `auto`, or a size
    compact: bool | None = None  # at the next request
    save: bool = False


def steer(session: LiveSession, steering: Steering, live_config: LiveConfig) -> None:
    """Make the change. Raises `UserError` for one that cannot be made."""
    if session.record.launch.held_out:
        raise UserError("`holdout` chose this session for the control group, so levers are off")
    if steering.compact and (context := session.main.context) < SMALLEST_WINDOW:
        raise UserError(
            f"cgtui can have the client compact only from {tokens(SMALLEST_WINDOW)}, and this session"
            f" is at {tokens(context)}; type /compact there"
        )
    if steering.compact is not None:
        session.compact_next = steering.compact
    if steering.window:
        session.change(window=parse_window(steering.window))
        session.main.state = structs.replace(session.main.state, stood_down={})
    if steering.save and (wanted := session.record.launch.window):
        save_settings(live_config.file, {("compaction_window",): written(wanted)})
        live_config.unflip(Compaction.name)
        if Compaction.of(live_config.for_launch(session.launch).config).compaction_window == wanted:
            session.change(window=None)


def follow_flip(session: LiveSession, name: str, on: bool) -> None:
    """Let a flip of the lever also reach a session that has a window of its own."""
    own = session.record.launch.window
    if name == Compaction.name and own and on == (own == "off"):
        session.change(window=None if on else "off")


def standing(session: LiveSession, in_force: InForce, now: float) -> SessionTiming:
    lever, situation = _lever(session, in_force), session.situation(session.main, in_force, now)
    said = next((timing.in_words(each) for each in timing.status([lever] if lever else [], situation)), "off")
    return SessionTiming(
        timed=not session.record.launch.held_out,
        on=lever is not None,
        state="at the next request" if session.compact_next else conflict(session, in_force) or said,
        window=lever.window(situation) if lever else 0,
        own_window=session.record.launch.window not in (None, "off"),
        compact_next=session.compact_next,
        enabled=in_force.enabled,
        obstacles=_obstacles(session, in_force),
    )


def window(session: LiveSession, in_force: InForce, now: float) -> int:
    """The context at which a lever will have the main thread compact; 0 if the client will do so first."""
    lever, situation = _lever(session, in_force), session.situation(session.main, in_force, now)
    acts = session.compacts and not (situation.observing or situation.state.held_out)
    if not (lever and acts) or lever.name in situation.state.stood_down:
        return 0
    due = max(lever.window(situation), situation.context + 1)
    return due if due < (session.configured.window or due + 1) else 0


def conflict(session: LiveSession, in_force: InForce) -> str:
    """How the client's own settings keep the compaction window from applying, if they do."""
    lever, own = _lever(session, in_force), session.configured.window
    wanted = lever.compaction_window if lever else None
    if wanted and not session.compacts:
        return "The compaction window has no effect, because Claude Code's auto-compact is off."
    if isinstance(wanted, int) and own and own < wanted:
        return f"Claude Code compacts at {tokens(own)} by itself, before cgtui's window of {tokens(wanted)}."
    return ""


def _lever(session: LiveSession, in_force: InForce) -> Compaction | None:
    return next((each for each in session.levers(in_force) if isinstance(each, Compaction)), None)


def _obstacles(session: LiveSession, in_force: InForce) -> dict[str, str]:
    """The switches that cannot act in this session, each with what would let it."""
    needs = {name: lever.needs for name, lever in LEVERS.items()}
    components = [in_force.config.component(name) for name in COMPONENTS]
    needs |= {each.name: Access.WIRE for each in components if each.points or not each.at_first_send}
    found = {name: _HOW_TO_GET[needed] for name, needed in needs.items() if needed > session.access}
    if session.unreadable and session.measured and session.trims:
        why = f"The agent could not read originals back: {session.unreadable}"
        found = {each.name: why for each in components if each.lossy} | found
    return found
