"""Changing the program: by hand, by a repair, or in its file."""

import tempfile
from pathlib import Path

from textual import work
from watchfiles import awatch

from cgtui.errors import UserError
from cgtui.textfile import read_text, write_text
from cgtui.ui import outside
from cgtui.ui.screens.workbench.panes import Panes


class Editing(Panes):
    def on_mount(self) -> None:
        if self.file:
            self._watch(self.file)

    @work(group="watch")
    async def _watch(self, file: Path) -> None:
        # Editors replace a file, so it is its folder that must be watched.
        file = file.resolve()
        async for _ in awatch(file.parent, recursive=False, watch_filter=lambda _, path: path == str(file)):
            self._load(file)

    def _load(self, file: Path) -> None:
        try:
            text = read_text(file)
        except UserError as error:
            self.notify(str(error), severity="warning")
            return
        if text != self.saved:
            self.saved = text
            self.editor.put(text)

    def action_edit(self) -> None:
        self.editor.focus()

    def action_undo(self) -> None:
        self.editor.undo()

    async def action_repair(self) -> None:
        trial = await self.current()
        if mended := (trial.fix.program if trial.fix else trial.run.repaired):
            self.editor.put(mended)

    def action_write(self) -> None:
        try:
            if self.file and self.unwritten:
                write_text(self.file, self.editor.text)
                self.saved = self.editor.text
        except UserError as error:
            self.notify(str(error), severity="error")
        self.draw()

    def action_outside(self) -> None:
        self.action_write()
        with tempfile.TemporaryDirectory(prefix="cgtui-") as folder:
            if (file := self.file) is None:
                file, self.saved = Path(folder, "extract.star"), self.editor.text
                write_text(file, self.saved)
            outside.open_file(self.app, "EDITOR", file)
            self._load(file)
