"""Compressed copies of transcripts, which `history.keep_text` keeps after the client deletes its own.

Each session has a folder in `kept/`, laid out as its agent's history is, so `zstd -d` restores a file.
"""

import atexit
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp
from typing import IO

import zstandard
from xxhash import xxh3_64_hexdigest

from cgtui.agents.registry import AGENTS
from cgtui.errors import UserError
from cgtui.history.places import Place
from cgtui.model.jsonl import PACKED, lines_of, open_jsonl, time_in
from cgtui.paths import CLOCK_TICK, Home, files_under

_SUFFIX = ".zst"
_unpacked: list[Path] = []


@atexit.register
def discard_unpacked() -> None:
    """Delete the plain copies that this process made. Call it before an `exec`, which runs no exit hook."""
    while _unpacked:
        shutil.rmtree(_unpacked.pop(), ignore_errors=True)


class KeptTranscripts:
    """The copies. Its methods raise `UserError`."""

    def __init__(self, home: Home) -> None:
        self._home, self.folder = home, home.data_dir / "kept"

    def has(self, place: Place) -> bool:
        return bool(place.root) and os.access(self._copy(place, Path(place.name)), os.R_OK)

    def files(self, place: Place) -> list[Path]:
        """The copy of a session's transcript, and then those of its subagents'."""
        if not self.has(place):
            return []
        own = self._copy(place, Path(place.name))
        return [own, *(each for each in files_under(self._history(place), f"*{PACKED}") if each != own)]

    def holds(self, place: Place, path: Path) -> bool:
        """Whether `path` was unpacked from this session."""
        return path.is_relative_to(self._history(place).parent)

    def keep(self, place: Place) -> None:
        """Copy those of a session's files that have changed. The copy of one that has gone stays."""
        with _explained(f"keep a copy of {place.name}"):
            saved = AGENTS[place.agent].saved_outputs(place.files.path) if place.files else []
            for path in place.paths + saved:
                copy = self._copy(place, path)
                if os.access(path, os.R_OK) and not _is_current(copy, path):
                    self._home.create()
                    began = time.time()
                    packer = zstandard.ZstdCompressor(write_checksum=True)
                    with _replacing(copy) as file, packer.stream_writer(file, closefd=False) as packed:
                        packed.write(_lost_start(copy, path) if copy.name.endswith(PACKED) else b"")
                        with open_jsonl(path) as original:
                            shutil.copyfileobj(original, packed)
                    os.utime(copy, (began, began))

    def remove_superseded(self, places: Sequence[Place]) -> None:
        """Delete the copies that were made before a session moved, unless they hold more than its new one."""
        folders = [self._history(place).parent for place in places]
        by_id = {folder.name.partition("-")[0]: folder for folder in folders}
        with _explained("delete a kept transcript"):
            for old in set(self.folder.glob("*-*")).difference(folders):
                new = by_id.get(old.name.partition("-")[0])
                if new and _size(new) >= _size(old):
                    shutil.rmtree(old)

    def unpack(self, place: Place) -> Path:
        """A plain copy of a session's transcript, with its subagents, that lasts as long as this process."""
        with _explained(f"unpack {place.id}"):
            folder = Path(mkdtemp(prefix="open-", dir=self._history(place).parent))
            _unpacked.append(folder)
            return self._unpack(place, folder)

    def restore(self, place: Place) -> Path:
        """Put a session back into its agent's history. No file that is there is replaced."""
        folders = AGENTS[place.agent].history_folders()
        with _explained(f"restore {place.id}"):
            return self._unpack(place, Path(place.root) if Path(place.root) in folders else folders[0])

    def remove(self, session: str) -> None:
        """Delete the copies of the session with this id."""
        with _explained("delete a kept transcript"):
            for folder in self.folder.glob(f"{_hashed(session)}-*"):
                shutil.rmtree(folder)

    def remove_all(self) -> None:
        with _explained("delete the kept transcripts"):
            shutil.rmtree(self.folder)

    def _history(self, place: Place) -> Path:
        return self.folder / f"{_hashed(place.id)}-{_hashed(place.name)[:6]}" / "history"

    def _copy(self, place: Place, path: Path) -> Path:
        # A subagent can be in another of its agent's history folders.
        roots = (Path(place.root), *AGENTS[place.agent].history_folders(), Path(path.absolute().anchor))
        root = next(each for each in roots if path.absolute().is_relative_to(each))
        return self._history(place) / (str(path.absolute().relative_to(root)).removesuffix(_SUFFIX) + _SUFFIX)

    def _unpack(self, place: Place, folder: Path) -> Path:
        history = self._history(place)
        for copy in files_under(history, f"*{_SUFFIX}"):
            if not (plain := folder / copy.relative_to(history).with_suffix("")).exists():
                with copy.open("rb") as packed, _replacing(plain) as file:
                    zstandard.ZstdDecompressor().copy_stream(packed, file)
        return folder / self._copy(place, Path(place.name)).relative_to(history).with_suffix("")


def _hashed(name: str) -> str:
    return xxh3_64_hexdigest(os.fsencode(name))


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob(f"history/**/*{_SUFFIX}"))


def _lost_start(copy: Path, original: Path) -> bytes:
    """The copy's lines from before the original begins. A running client makes a deleted file again."""
    with open_jsonl(original) as file:
        begins = next(filter(None, map(time_in, lines_of(file))), inf)
    lines, lost = list[bytes](), 0
    with suppress(OSError), open_jsonl(copy) as file:  # a missing or damaged copy has no more to give
        for line in lines_of(file):
            if (at := time_in(line)) and at >= begins:
                break
            lines.append(line)
            lost = len(lines) if at and line.endswith(b"\n") else lost
    return b"".join(lines[:lost])


def _is_current(copy: Path, original: Path) -> bool:
    """A copy's time is when it was begun."""
    return copy.exists() and copy.stat().st_mtime > original.stat().st_ctime + CLOCK_TICK


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file that takes the place of `path` only once all of it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, prefix=".", suffix=".partial", delete=False) as file:
        try:
            yield file
            file.flush()
            os.fsync(file)
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)


@contextmanager
def _explained(doing: str) -> Iterator[None]:
    try:
        yield
    except (OSError, zstandard.ZstdError) as error:
        raise UserError(f"cannot {doing}: {getattr(error, 'strerror', None) or error}") from None
