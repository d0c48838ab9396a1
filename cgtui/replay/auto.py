"""The compaction window for `auto`, quickly enough for a launch."""

import time
from contextlib import suppress

from cgtui.config.settings import Config
from cgtui.errors import UserError
from cgtui.paths import Home

_FRESH_SECONDS = 24 * 3600


def auto_window(home: Home, config: Config) -> int | None:
    """Chosen from the user's latest sessions, at most once a day. None leaves it to the client."""
    file = home.data_dir / "auto_window"
    with suppress(OSError, ValueError):
        if time.time() - file.stat().st_mtime < _FRESH_SECONDS:
            return int(file.read_text()) or None

    from cgtui.replay.corpus import Corpus
    from cgtui.replay.curve import USUAL_WINDOW, choose
    from cgtui.replay.habits import Habits

    try:
        habits = Habits.of(Corpus.everything(home), config.price_book())
    except (UserError, OSError):  # a history that cannot be read must not stop a launch
        return USUAL_WINDOW
    window = choose(habits.on_current_model().curve)
    if habits.sessions:
        with suppress(OSError):
            home.create()
            file.write_text(str(window or 0))
    return window
