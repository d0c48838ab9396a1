"""The offer to keep transcripts after the client deletes them."""

from contextlib import suppress
from typing import Any

from cgtui.errors import UserError
from cgtui.history.corpus import Corpus
from cgtui.ui.background import in_background
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.page import Page, errors_shown

_DELETES = "Claude Code deletes a transcript after 30 days."
_KEEP = (
    f"{_DELETES} cgtui always keeps its figures and its title. It can keep a compressed copy too, so that"
    " you can still search, open and resume it. The copy holds all that the transcript does, secrets"
    " included, until you delete it."
)
_STOP = "The copies will be deleted. A session that the client has deleted too can then never be opened."


def offer_once(page: Page[Any]) -> None:
    """Name the key for it, unless that has been done or the user has already chosen."""
    shell = page.shell
    with suppress(OSError, UserError):  # an offer that cannot be remembered is not made
        shell.home.create()
        (shell.home.data_dir / "offered-to-keep-text").touch(exist_ok=False)
        if "keep_text" not in shell.config.latest().history.model_fields_set:
            how = f"Press {shell.key_for('picker.keep')} on Home to keep yours, to search and resume later."
            page.notify(f"{_DELETES} {how}", title="Keep your history?", timeout=20)


async def ask_and_keep(page: Page[Any]) -> None:
    """Turn `history.keep_text` on or off if the user agrees. Call it from a worker."""
    from cgtui.engine.config.edit import save_settings
    from cgtui.engine.config.load import load_config

    page.app.clear_notifications()
    with errors_shown(page, "Not saved"):
        is_on = load_config().history.keep_text  # only the user's own file decides this
        asked = ("Stop keeping transcripts?", _STOP) if is_on else ("Keep transcripts?", _KEEP)
        if await page.app.push_screen_wait(ConfirmDialog(*asked)):
            save_settings(page.shell.home.config_file, {("history", "keep_text"): not is_on})
            await in_background(lambda: Corpus.everything(page.shell.home).known(workers=1))
            page.notify(f"Saved `history.keep_text: {str(not is_on).lower()}`.")
