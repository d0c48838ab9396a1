"""A session written to a file: as a page to read, or whole, for another cgtui to open."""

from collections.abc import Callable
from pathlib import Path

from cgtui.engine.config.settings import Config
from cgtui.history.export import write_export
from cgtui.history.masking.session import masked
from cgtui.model.session.session import Session
from cgtui.model.text import counted
from cgtui.report.pages import HtmlPage, MarkdownPage, SessionPage
from cgtui.textfile import write_output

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
        write_output(path, page(session, config()).text(note).encode())
    else:
        write_export(session, path)
    return f"wrote {counted(len(session.turns), 'turn')} to {path}, {note}; look it over before you share it"
