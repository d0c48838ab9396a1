"""Writes a session to a file: as a page to read, or whole, for another cgtui to open."""

from pathlib import Path

from cgtui.history.export import write_export
from cgtui.history.masking.session import masked
from cgtui.model.session.session import Session
from cgtui.model.text import counted
from cgtui.textfile import write_output

HTML, MARKDOWN = (".html", ".htm"), (".md", ".markdown")


def export(session: Session, path: Path, config_file: Path | None, *, mask: bool = True) -> str:
    """Write a session in the format of the file's suffix, and return a line that says what was done."""
    note = "nothing masked"
    if mask:
        session, count = masked(session)
        note = f"{counted(count, 'likely secret')} masked"
    if (suffix := path.suffix.lower()) in HTML + MARKDOWN:
        from cgtui.engine.config.load import load_config  # these are slow to import
        from cgtui.report.pages import as_html, as_markdown, page_of

        page = page_of(session, load_config(config_file), note)
        write_output(path, (as_html(page) if suffix in HTML else as_markdown(page)).encode())
    else:
        write_export(session, path)
    return f"wrote {counted(len(session.turns), 'turn')} to {path}, {note}; look it over before you share it"
