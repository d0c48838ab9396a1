"""The base of a screen's state, which tells panes when to redraw and knows nothing else of them."""

from collections.abc import Callable

from msgspec import Struct


class _Watcher(Struct):
    react: Callable[[], object]
    reads: Callable[[], object]
    seen: object = NotImplemented


class Watched:
    """State whose methods end by publishing. A pane watches the values that it shows."""

    def __init__(self) -> None:
        self._watchers: list[_Watcher] = []
        self._version = 0

    def watch(self, react: Callable[[], object], reads: Callable[[], object] | None = None) -> None:
        """Call `react` whenever `reads` gives a new value, or at every change. Watchers go in order."""
        self._watchers.append(_Watcher(react, reads or (lambda: self._version)))

    def publish(self) -> None:
        self._version += 1
        for watcher in self._watchers:
            # An equal value is kept too, since comparing it with itself next time is quick.
            before, watcher.seen = watcher.seen, watcher.reads()
            if watcher.seen != before:
                watcher.react()
