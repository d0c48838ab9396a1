"""A session written to a file: as a page to read, or whole, for another cgtui to open."""

from collections.abc import Callable
from pathlib import Path

from cgtui.config.settings import Config
from cgtui.importers.export import write_export, write_privately
from cgtui.importers.masking import masked
from cgtui.report.pages import HtmlPage, MarkdownPage, SessionPage
from cgtui.report.text import counted
from cgtui.session.session import Session

PAGES: dict[str, Callable[[Session, Config], SessionPage]] = {
    ".html": HtmlPage,
    ".htm": HtmlPage,
    ".md": MarkdownPage,
    ".markdown": MarkdownPage,
}


def export(session: Session, path: Path, config: Callable[[], Config], *, mask: bool = True) -> str:
    """Write it in the format of the file's suffix, and say what was done. Only a page needs the config."""
    note = "nothing masked"
    if mask:
        session, count = masked(session)
        note = f"{counted(count, 'likely secret')} masked"
    if page := PAGES.get(path.suffix.lower()):
        write_privately(path, page(session, config()).text(note).encode())
    else:
        write_export(session, path)
    return f"wrote {counted(len(session.turns), 'turn')} to {path}, {note}; look it over before you share it"
