"""Driving the app as a user would, and reading what they would see."""

import asyncio
import re
from pathlib import Path

from textual._xterm_parser import XTermParser

from cgtui.ledger.ledger import Ledger
from cgtui.paths import Home
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.feeds import SessionFeed
from cgtui.ui.model.state import InspectorState

SMALL, LARGE = (80, 24), (160, 45)
HOSTILE = "[/markup] \x1b[31mred\x1b]0;title\x07 漢字 🙂 \ud83d"
CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def running(app, size=LARGE, *, on_turns=True, first_run=False):
    """With `on_turns`, as a user who last left a transcript on its turns. Only a `first_run` gets offers.

    Tooltips and notifications are on, since markup in either can crash the app.

    Tasks start eagerly wherever Python can do that, as `App.run` has them and `run_test` does not.
    """
    for mark, is_set in {"opens-on-turns": on_turns, "offered-to-keep-text": not first_run}.items():
        if is_set:
            app.home.create()
            (app.home.data_dir / mark).touch()
    asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
    return app.run_test(size=size, tooltips=True, notifications=True)


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def until(pilot, condition, seconds=20):
    """Wait for a text to be on screen, or for a function to return something true."""
    met = (lambda: condition in screen_text(pilot.app)) if isinstance(condition, str) else condition
    try:
        async with asyncio.timeout(seconds):
            while not met():
                await asyncio.sleep(0.02)
    except TimeoutError:
        raise AssertionError(f"never saw {condition!r} in:\n{screen_text(pilot.app)}") from None


async def walk(pilot, *steps):
    """Each step is keys with spaces between, then texts that must come on screen."""
    for keys, *texts in steps:
        await pilot.press(*keys.split())
        for text in texts:
            await until(pilot, text)
        assert not CONTROLS.search(screen_text(pilot.app))


def typing(words):
    """The keys that type a line and enter it."""
    return " ".join("space" if letter == " " else letter for letter in words) + " enter"


async def gone(pilot, text):
    await until(pilot, lambda: text not in screen_text(pilot.app))


async def burst(pilot, typed):
    """Keys as a terminal delivers them in one read, with no time between them."""
    for event in XTermParser().feed(typed + "\x1b[24~"):  # F12 does nothing, and waits for the rest
        pilot.app.post_message(event.set_sender(pilot.app))
    await pilot.pause(0)
    await pilot.app.input.waiting.join()


def state_of(session=None, ledger=None, selected=0):
    """The inspector's state on a session, for a screen that opens from it."""
    state = InspectorState(SessionFeed(Home.locate(), Path()), ConfigSource(Home.locate()), print)
    if session:
        state.view.hold(session, ledger or Ledger(state.config.price_book(), session.turns))
    state.view.selected = selected
    return state
