"""The app's one source of config."""

from pathlib import Path
from typing import TYPE_CHECKING

from cgtui.errors import UserError
from cgtui.paths import Home

if TYPE_CHECKING:  # validating a config is slow to import, and the first frame does not wait for it
    from cgtui.engine.config.settings import Config
    from cgtui.proxy.running import ProxyStatus


class ConfigSource:
    """The config file under the command line's flags. When the app is live, both are the proxy's."""

    def __init__(self, home: Home, file: Path | None = None, preset: str | None = None) -> None:
        self.home, self.file, self.preset = home, file or home.config_file, preset
        self._last_good: Config | None = None
        self._flips: dict[str, bool] = {}  # that the proxy has not saved

    @property
    def existing_file(self) -> Path | None:
        return self.file if self.file.exists() else None

    def follow(self, status: "ProxyStatus") -> None:
        """Take the proxy's file, flag and flips, which may be those of another command."""
        from cgtui.proxy.running import run_files

        # The status names the preset, but only the run file says whether a flag put it above the file.
        run = run_files(self.home).get(status.port)
        self.preset = run.preset if run else status.preset
        self.file, self._flips = Path(status.config_file or self.file), status.unsaved

    def read(self) -> "Config":
        """The saved config, under the flags. Raises `UserError` if it is wrong."""
        from cgtui.engine.config.load import load_config

        self._last_good = load_config(self.existing_file, self.preset)
        return self._last_good

    def latest(self) -> "Config":
        """The config in force. As in the proxy, the last good one applies while the file is wrong."""
        try:
            config = self.read()
        except UserError:
            if self._last_good is None:
                raise
            config = self._last_good
        return config.with_flips(self._flips)
