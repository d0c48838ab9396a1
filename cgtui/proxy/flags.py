"""What the command line says about the proxy. It outranks the config file."""

from pathlib import Path
from typing import NamedTuple


class ProxyFlags(NamedTuple):
    """The options that every command which starts the proxy takes."""

    port: int | None = None
    upstream: str | None = None
    config: Path | None = None
    preset: str | None = None

    @property
    def config_name(self) -> str | None:
        return str(self.config) if self.config else None

    def as_arguments(self) -> list[str]:
        return [f"--{name}={value}" for name, value in self._asdict().items() if value is not None]
