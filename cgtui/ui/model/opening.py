"""Whether a session opens on its prompts or on its turns. The user's last choice is kept for each kind."""

from contextlib import suppress
from pathlib import Path

from cgtui.model.session.session import Source
from cgtui.paths import Home
from cgtui.ui.model.view import SessionView


class OpeningView:
    """The choice for one kind of session: past transcripts that cgtui never touched, or all the others."""

    def __init__(self, home: Home, view: SessionView, *, is_live: bool) -> None:
        totals = view.ledger.totals
        touched = (
            totals.total_net or totals.overall.saved or any(each.acted for each in totals.levers.values())
        )
        self._is_untouched = view.session.source is Source.TRANSCRIPT and not (is_live or touched)
        self._home = home

    @property
    def _other_choice(self) -> Path:
        """A file that exists while the user prefers the view that is not the usual one."""
        return self._home.data_dir / ("opens-on-turns" if self._is_untouched else "opens-on-prompts")

    @property
    def is_prompts(self) -> bool:
        return self._is_untouched != self._other_choice.exists()

    def remember(self, *, prompts: bool) -> None:
        with suppress(OSError):  # a choice that cannot be kept is not worth an error
            if prompts == self._is_untouched:
                self._other_choice.unlink(missing_ok=True)
            else:
                self._home.create()
                self._other_choice.touch()
