"""Reads and writes the user's own files (config, filters, prompt, exports), with errors that name them."""

from pathlib import Path
from stat import S_IMODE

from cgtui.errors import UserError
from cgtui.paths import write_private


def read_text(path: Path, limit: int = 250_000) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            if len(content := file.read(limit + 1)) > limit:
                raise UserError(f"{path} is larger than the limit of {limit:,} bytes")
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None


def write_text(path: Path, text: str) -> None:
    """Save a text file in one step, making its folder if needed. An existing file keeps its mode."""
    try:
        target = path.resolve()
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = S_IMODE(target.stat().st_mode) if target.exists() else None
        write_private(target, text.encode(errors="backslashreplace"), mode)
    except OSError as error:
        raise UserError(f"cannot save {path}: {error.strerror}") from None


def write_output(path: Path, content: bytes) -> None:
    """Write a command's result to the path that the user gave: a private file, or a pipe or device."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)
        else:
            write_private(path.resolve(), content)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
