"""The config in force: the file, the command line on top of it, and the user's live flips on top of that."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from watchfiles import awatch

from cgtui.engine.config.edit import save_flip
from cgtui.engine.config.load import config_from, load_config
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.timing import in_launch
from cgtui.engine.policy import Policy
from cgtui.errors import UserError
from cgtui.model.client import LaunchInfo
from cgtui.paths import Home
from cgtui.proxy.journal import Journal
from cgtui.proxy.running import RunFile

_LOOK_AGAIN_MS = 1000  # for a folder that has appeared, or another config file


class LiveConfig:
    """The proxy's config, which follows edits of the file and the user's flips."""

    def __init__(self, home: Home, run: RunFile, journal: Journal, loaded: Config | None) -> None:
        """With nothing `loaded`, a file that is wrong leaves every component off until it is mended."""
        self.run = run
        self.error = ""
        self._home, self._journal = home, journal
        self._loaded = loaded or self._read() or config_from({}, "off")
        self._apply()

    @property
    def file(self) -> Path:
        return self.run.flags.config or self._home.config_file

    def reload(self) -> None:
        loaded = self._read()
        if loaded and (loaded != self._loaded or self.error):
            self._loaded, self.error = loaded, ""
            self._apply()
            self._journal.mark("config", f"Config reloaded: {', '.join(self.enabled) or 'nothing'} on")

    def switch(self, config: str | None, preset: str | None) -> None:
        """Take the `--config` and `--preset` of a command that attached. Raises `UserError`."""
        load_config(Path(config) if config else None, preset)
        self.run.config, self.run.preset, self.run.unsaved = config, preset, {}
        self.reload()
        self._apply()

    def flip(self, name: str, on: bool, save: bool) -> None:
        self._loaded.with_flip(name, on)  # refuses an unknown name
        if save:
            save_flip(self.file, name, on)
            self._loaded = load_config(self.run.flags.config, self.run.preset)
        self.run.unsaved = self.run.unsaved | {name: on}
        self._apply()
        lasting = "until the proxy is stopped" if name in self.run.unsaved else "as the config file has it"
        self._journal.mark("flip", f"{name} {'on' if on else 'off'} from now on, {lasting}")

    def unflip(self, name: str) -> None:
        """Leave a switch to the config file, which has just been changed."""
        self.run.unsaved = {each: on for each, on in self.run.unsaved.items() if each != name}
        self.reload()
        self._apply()

    def policy_for(self, launch: LaunchInfo) -> Policy:
        if self.run.off or launch.window is None:
            return self.policy
        return replace(self.policy, levers=in_launch(self.policy.levers, launch))

    def set_off(self, off: bool) -> None:
        self.run.off = off
        self._apply()
        self._journal.mark(
            "flip", "everything off; earlier forms still replay" if off else "switches back on"
        )

    def _read(self) -> Config | None:
        try:
            return load_config(self.run.flags.config, self.run.preset)
        except UserError as error:
            if self.error != str(error):
                self.error = str(error)
                self._journal.mark("config", f"The config file does not apply. {error}")
            return None

    def _apply(self) -> None:
        config = self._loaded
        if not self.error:  # else there is no telling what the file holds
            self.run.unsaved = {
                name: on for name, on in self.run.unsaved.items() if on != (name in config.enabled)
            }
        config = config.with_flips(self.run.unsaved)
        self.enabled = config.enabled
        if self.run.off:
            config = config.with_flips(dict.fromkeys(self.enabled, False))
        self.config, self.policy, self.prices = config, config.policy(), config.price_book()
        self._journal.configure(config)
        with suppress(OSError):  # the flip holds all the same; only a crash would lose it
            self.run.save(self._home)


async def watch_config(home: Home, live_config: LiveConfig, journal: Journal) -> None:
    try:
        while True:
            with suppress(FileNotFoundError):  # a folder was deleted just as it was looked at
                await _watch(home, live_config)
            await asyncio.sleep(_LOOK_AGAIN_MS / 1000)
    except (OSError, RuntimeError) as error:
        journal.incident(f"Config edits apply only after a restart: {error}")


async def _watch(home: Home, live_config: LiveConfig) -> None:
    def folders() -> set[Path]:
        # An editor replaces the file, so it is the folder that must be watched.
        wanted = {live_config.file.parent, live_config.file.resolve().parent, home.config_dir / "filters"}
        return {folder for folder in wanted if folder.is_dir()}

    def matters(_: object, path: str) -> bool:
        names = (live_config.file.name, live_config.file.resolve().name, ".toml")
        return path.endswith(names) or Path(path) in watched

    while True:
        watched, first = folders(), True
        if not watched:
            await asyncio.sleep(_LOOK_AGAIN_MS / 1000)
            continue
        async for changes in awatch(
            *watched,
            watch_filter=matters,
            recursive=False,
            rust_timeout=_LOOK_AGAIN_MS,
            yield_on_timeout=True,
        ):
            if changes or first:  # the first look covers an edit made before the watch began
                live_config.reload()
            first = False
            # A folder that was deleted and made again has the same name, but is no longer watched.
            if folders() != watched or any(Path(path) in watched for _, path in changes):
                break
