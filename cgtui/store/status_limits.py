"""Keeps the plan's limits that `cgtui statusline` is given, where no plugin reports them."""

from contextlib import closing, suppress

from cgtui.errors import UserError
from cgtui.paths import Home


def keep_status_limits(readings: list[tuple[float, str, float, float | None, str]]) -> None:
    """Each has the fields of a `LimitReading`. The log is slow to load, so only news is written."""
    home, at = Home.locate(), readings[0][0]
    latest, figures = home.data_dir / "run" / "limits", repr([each[1:4] for each in readings])
    with suppress(OSError, ValueError):
        time, _, before = latest.read_text().partition(" ")
        if at < float(time) or (at == float(time) and figures == before):  # an idle session repeats itself
            return
    from cgtui.model.limits import LimitReading
    from cgtui.store.launched import LaunchedSessions

    with suppress(OSError, UserError), closing(LaunchedSessions(home, patience=0.2)) as log:
        log.keep_limits([LimitReading(*each) for each in readings])
        latest.parent.mkdir(exist_ok=True)
        latest.write_text(f"{at} {figures}")
