"""The config in force: the file, the command line on top of it, and the user's live flips on top of that."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cachetools import LRUCache
from watchfiles import awatch

from cgtui.engine.config.edit import save_flip
from cgtui.engine.config.load import config_from, load_config
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.timing import in_launch
from cgtui.engine.policy import Policy
from cgtui.errors import UserError
from cgtui.model.client import LaunchInfo
from cgtui.model.money.prices import PriceBook
from cgtui.paths import Home
from cgtui.proxy.journal import Journal
from cgtui.proxy.running import RunFile
from cgtui.store.launches import Launch

_LOOK_AGAIN_MS = 1000  # for a folder that has appeared, or another config file
_LAUNCHES_HELD = 256


@dataclass(frozen=True)
class InForce:
    """A config with the user's flips on top, and what follows from it."""

    config: Config
    policy: Policy
    prices: PriceBook
    enabled: tuple[str, ...]  # the switches that are on, also while everything is off
    off: bool

    @classmethod
    def of(cls, loaded: Config, flips: Mapping[str, bool], off: bool) -> "InForce":
        config = loaded.with_flips(flips)
        enabled = config.enabled
        if off:
            config = config.with_flips(dict.fromkeys(enabled, False))
        return cls(config, config.policy(), config.price_book(), enabled, off)

    def policy_for(self, launch: LaunchInfo) -> Policy:
        """The policy, with the session's own compaction window if it has one."""
        if self.off or launch.window is None:
            return self.policy
        return replace(self.policy, levers=in_launch(self.policy.levers, launch))


@dataclass
class _LaunchConfig:
    """The config of a launch that was given its own `--config` or `--preset`."""

    loaded: Config
    flips: dict[str, bool] = field(default_factory=dict)  # made since it began
    written: float = 0  # when its file was, as last read
    in_force: InForce | None = None


class LiveConfig:
    """The proxy's config, which follows edits of the file and the user's flips."""

    def __init__(self, home: Home, run: RunFile, journal: Journal, loaded: Config | None) -> None:
        """With nothing `loaded`, a file that is wrong leaves every component off until it is fixed."""
        self.run = run
        self.error = ""
        self._home, self._journal = home, journal
        self._of_launches = LRUCache[tuple[int, str | None, str | None], _LaunchConfig](_LAUNCHES_HELD)
        self._loaded = loaded or self._read() or config_from({}, "off")
        self._apply()

    @property
    def file(self) -> Path:
        return self.run.flags.config or self._home.config_file

    def for_launch(self, launch: Launch | None) -> InForce:
        """A launch's own config if it has one, or else the server's. Of a wrong file, the last good one."""
        if not (launch and (launch.config or launch.preset)):
            return self.in_force
        key, file = (launch.pid, launch.config, launch.preset), Path(launch.config or self._home.config_file)
        if key not in self._of_launches:
            self._of_launches[key] = _LaunchConfig(config_from({}, "off"), written=-1)
        own = self._of_launches[key]
        with suppress(UserError, OSError):
            if own.written != (written := file.stat().st_mtime if file.exists() else 0):
                own.written = written
                own.loaded, own.in_force = load_config(file if launch.config else None, launch.preset), None
        own.in_force = own.in_force or InForce.of(own.loaded, own.flips, self.run.off)
        return own.in_force

    def reload(self) -> None:
        loaded = self._read()
        if loaded and (loaded != self._loaded or self.error):
            self._loaded, self.error = loaded, ""
            self._apply()
            self._journal.mark(
                "config", f"Config reloaded: {', '.join(self.in_force.enabled) or 'nothing'} on"
            )

    def switch(self, config: str | None, preset: str | None) -> None:
        """Take the `--config` and `--preset` of an inspector that attached. Raises `UserError`."""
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
        for own in self._of_launches.values():
            own.flips[name] = on
        self._apply()
        lasting = "until the proxy is stopped" if name in self.run.unsaved else "as the config file has it"
        self._journal.mark("flip", f"{name} {'on' if on else 'off'} from now on, {lasting}")

    def unflip(self, name: str) -> None:
        """Leave a switch to the config file, which has just been changed."""
        self.run.unsaved = {each: on for each, on in self.run.unsaved.items() if each != name}
        self.reload()
        self._apply()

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
        self.in_force = InForce.of(config, self.run.unsaved, self.run.off)
        for own in self._of_launches.values():
            own.in_force = None
        self._journal.configure(self.in_force.config)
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
