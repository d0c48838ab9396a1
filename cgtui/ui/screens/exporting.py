"""Exporting the session on screen, to a file that the user names."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs
from textual.app import App

from cgtui.errors import UserError
from cgtui.model.session.record import Decision
from cgtui.report.export import HTML, MARKDOWN, export
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.dialogs import ConfirmDialog, InputDialog
from cgtui.ui.screens.page import errors_shown

_HINT = "A .html or .md file is a page to read. A .cgtui file holds the whole session, for `cgtui open`."


async def ask_and_export(app: App[Any], state: InspectorState) -> None:
    view = state.view
    usual = f"{''.join(filter(str.isalnum, view.session.id))[:8] or 'session'}.html"
    dialog = InputDialog("Export, with likely secrets masked", _HINT, usual, take=_path_of)
    if not (name := await app.push_screen_wait(dialog)):
        return
    path = _path_of(name)
    exists = os.path.exists(path)  # noqa: PTH110 (`Path.exists` raises for a name that is too long)
    if exists and not await app.push_screen_wait(ConfirmDialog("Export", f"{path} exists. Replace it?")):
        return
    turns = list(view.session.turns)
    if view.what_if:  # its decisions are this view's, and no part of the session
        turns = [replace(turn, record=structs.replace(turn.record, decision=Decision())) for turn in turns]
    app.notify("Masking and writing…", timeout=2)
    with errors_shown(app.screen, "Nothing was exported"):
        session = replace(view.session, turns=turns)
        done = await asyncio.to_thread(export, session, path, state.source.existing_file)
        app.notify(f"cgtui {done}.", title="Exported", timeout=15)


def _path_of(name: str) -> Path:
    path = Path(os.path.expanduser(name.strip())).absolute()  # noqa: PTH111 (`Path` raises for an unknown user)
    if path.suffix.lower() not in (*HTML, *MARKDOWN, ".cgtui"):
        raise UserError("The name must end in .html, .md or .cgtui.")
    return path
