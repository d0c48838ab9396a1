"""Reloads the config when its file, or one of the user's filters, is edited."""

import asyncio
from contextlib import suppress
from pathlib import Path

from watchfiles import awatch

from cgtui.paths import Home
from cgtui.proxy.journal import Journal
from cgtui.proxy.steering import Steering

_LOOK_AGAIN_MS = 1000  # for a folder that has appeared, or another config file


async def watch_config(home: Home, steering: Steering, journal: Journal) -> None:
    try:
        while True:
            with suppress(FileNotFoundError):  # a folder was deleted just as it was looked at
                await _watch(home, steering)
            await asyncio.sleep(_LOOK_AGAIN_MS / 1000)
    except (OSError, RuntimeError) as error:
        journal.incident(f"Config edits apply only after a restart: {error}")


async def _watch(home: Home, steering: Steering) -> None:
    def folders() -> set[Path]:
        # An editor replaces the file, so it is the folder that must be watched.
        wanted = {steering.file.parent, steering.file.resolve().parent, home.config_dir / "filters"}
        return {folder for folder in wanted if folder.is_dir()}

    def matters(_: object, path: str) -> bool:
        names = (steering.file.name, steering.file.resolve().name, ".toml")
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
                steering.reload()
            first = False
            # A folder that was deleted and made again has the same name, but is no longer watched.
            if folders() != watched or any(Path(path) in watched for _, path in changes):
                break
