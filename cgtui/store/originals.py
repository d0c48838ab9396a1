"""The full text behind each shortened result, as a file that the agent can read."""

import os
from pathlib import Path

from cgtui.engine.memory import original_path
from cgtui.paths import Home


class Originals:
    def __init__(self, home: Home) -> None:
        self._home = home

    def path(self, original: str) -> Path:
        return Path(original_path(self._home.originals, original))

    def read(self, original: str) -> str | None:
        try:
            return self.path(original).read_bytes().decode("utf-8", "surrogatepass")
        except FileNotFoundError:
            return None

    def keep(self, original: str, text: str) -> None:
        """The file appears whole or not at all. Its name is its content's, so it is written once."""
        path = self.path(original)
        if not path.exists():
            if not path.parent.is_dir():
                self._home.create()
                path.parent.mkdir(mode=0o700, exist_ok=True)
            write_private(path, text.encode("utf-8", "surrogatepass"))


def write_private(path: Path, content: bytes) -> None:
    """Replace a file in one step with one that only the user can read."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        partial.replace(path)
    except OSError:
        partial.unlink(missing_ok=True)
        raise
