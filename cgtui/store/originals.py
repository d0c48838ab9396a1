"""The full text behind each shortened result, as a file that the agent can read."""

from collections.abc import Collection
from pathlib import Path

from cgtui.engine.memory import original_path
from cgtui.paths import Home, write_private


class Originals:
    def __init__(self, home: Home) -> None:
        self._home = home

    def path(self, original: str) -> Path:
        return Path(original_path(self._home.originals, original))

    def keep(self, original: str, text: str) -> None:
        """The file appears whole or not at all. Its name is its content's, so it is written once."""
        path = self.path(original)
        if not path.exists():
            if not path.parent.is_dir():
                self._home.create()
                path.parent.mkdir(mode=0o700, exist_ok=True)
            write_private(path, text.encode("utf-8", "surrogatepass"))

    def remove(self, originals: Collection[str]) -> None:
        """With them goes any part of one that a killed proxy left half written."""
        names = {self.path(original).name for original in originals}
        for path in self._home.originals.glob("*"):
            if path.name in names or path.stem.removeprefix(".") in names:
                path.unlink(missing_ok=True)
