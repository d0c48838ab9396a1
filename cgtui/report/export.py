"""Writes a session to a file: as a page to read, or whole, for another cgtui to open."""

from collections.abc import Callable
from pathlib import Path

from cgtui.engine.config.settings import Config
from cgtui.history.export import write_export
from cgtui.history.masking.session import masked
from cgtui.model.session.session import Session
from cgtui.model.text import counted
from cgtui.report.pages import as_html, as_markdown, page_of
from cgtui.textfile import write_output

PAGES = {".html": as_html, ".htm": as_html, ".md": as_markdown, ".markdown": as_markdown}


def export(session: Session, path: Path, config: Callable[[], Config], *, mask: bool = True) -> str:
    """Write a session in the format of the file's suffix, and return a line that says what was done."""
    note = "nothing masked"
    if mask:
        session, count = masked(session)
        note = f"{counted(count, 'likely secret')} masked"
    if render := PAGES.get(path.suffix.lower()):
        write_output(path, render(page_of(session, config(), note)).encode())
    else:
        write_export(session, path)
    return f"wrote {counted(len(session.turns), 'turn')} to {path}, {note}; look it over before you share it"
