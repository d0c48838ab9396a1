"""Input from the terminal: reading its bytes, and handing its keys to the screens one at a time."""

import asyncio
import codecs
import io
import os
import select
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from itertools import chain
from typing import Any

from textual import events
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.dom import DOMNode
from textual.drivers.linux_driver import LinuxDriver

_POLL_SECONDS = 0.1
_TOGETHER = 0.05  # seconds
_MOST_ROUNDS, _LONGEST_WAIT = 8, 5.0  # seconds, so that a stuck screen never keeps the keyboard


class _TerminalOutput(io.FileIO):
    """A file that drops what a closed terminal refuses. Textual would wait for ever to write it."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


class TerminalDriver(LinuxDriver):
    """Textual's driver, changed to read past bytes that are not UTF-8 and to end with its terminal."""

    def start_application_mode(self) -> None:
        assert self._file is not None
        output = io.BufferedWriter(_TerminalOutput(self._file.fileno(), "w", closefd=False))
        self._file = io.TextIOWrapper(output, self._file.encoding, errors="replace")
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def _sigcont_application(self, *args: object) -> None:
        # A closing terminal sends SIGCONT too, and resuming would start a second thread that nobody stops.
        if self._must_signal_resume:
            super()._sigcont_application(*args)

    def run_input_thread(self) -> None:
        parser, decoder = XTermParser(), codecs.getincrementaldecoder("utf-8")("replace")
        while not self.exit_event.is_set() and threading.main_thread().is_alive():
            try:
                ready, _, _ = select.select([self.fileno], [], [], _POLL_SECONDS)
                data = os.read(self.fileno, 4096) if ready else None
            except OSError:
                data = b""
            if data == b"":
                self._app.call_later(self._app.exit, return_code=128 + signal.SIGHUP)
                return
            text = decoder.decode(data or b"")
            for event in (*(parser.feed(text) if text else ()), *parser.tick()):
                self.process_message(event)


class InputQueue:
    """Keys and clicks that wait until the one before has taken effect.

    Textual sends all the keys of one read to whatever had the focus before the first. Those that were
    typed ahead, or over a slow link, would then miss a dialog that has opened or close one twice.
    """

    def __init__(self, app: App[Any], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self.waiting: asyncio.Queue[events.Event] = asyncio.Queue()

    async def run(self) -> None:
        focus, pressed = self._focus, 0.0
        while True:
            event = await self.waiting.get()
            # Settling adds a fifth to a step, so it is spared where a key clearly has had its effect.
            if pressed and (event.time - pressed < _TOGETHER or not self._is_idle(focus)):
                await self._settle()
            acts = isinstance(event, events.Key | events.Paste | events.MouseUp)
            focus, pressed = self._focus, time.monotonic() * acts
            self._app.call_later(self._deliver, event)
            self.waiting.task_done()

    @property
    def _focus(self) -> list[DOMNode]:
        """The focused widget and its ancestors, up to the app."""
        return (self._app.focused or self._app.screen).ancestors_with_self if self._app.screen_stack else []

    def _is_idle(self, focus: list[DOMNode]) -> bool:
        """Whether the focus is where it was, and no message is on its way."""
        nodes = chain(focus, self._app.screen.query("*") if focus else ())
        return focus == self._focus and not any(node.message_queue_size for node in nodes)

    async def _settle(self) -> None:
        """Follow messages as they bubble up from the focus, until it stays put and none are left."""
        await _handled_by(self._app)
        for rounds in range(_MOST_ROUNDS):
            for node in (focus := self._focus):
                await _handled_by(node)
            if rounds and self._is_idle(focus):
                return


async def _handled_by(node: DOMNode) -> None:
    """Wait until a widget has handled the messages that it has now, or has been removed."""
    reached = asyncio.get_running_loop().create_future()
    if node.call_later(reached.set_result, None):
        ends = [reached, *filter(None, [node._task])]
        await asyncio.wait(ends, timeout=_LONGEST_WAIT, return_when=asyncio.FIRST_COMPLETED)
