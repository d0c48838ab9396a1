"""The alerts at 80% and 100% of a limit or a budget. Each is given once, also across restarts."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from cgtui.history.gauges import Gauge
from cgtui.paths import Home, write_private
from cgtui.report.status import WARNING, forecast, long_name, percent

_SAME_WINDOW = 600  # seconds, by which its reset time may move


def new_alerts(home: Home, gauges: Iterable[Gauge], now: float, place: str) -> list[str]:
    """The alerts that are due, which from now on count as given in that `place`."""
    file, alerts = home.data_dir / f"alerts-{place}.json", []
    given: dict[str, tuple[float, int]] = {}  # by gauge: its window's start, and the level
    with suppress(OSError, ValueError):
        given = msgspec.json.decode(file.read_bytes(), type=dict[str, tuple[float, int]])
    for gauge in gauges:
        key = f"{gauge.agent} {gauge.name} {gauge.budget}"
        level = max(each for each in (0, WARNING, 100) if gauge.used >= each)
        start, before = given.get(key, (0, 0))
        if level > (before if abs(start - gauge.start) < _SAME_WINDOW else 0):
            given[key] = gauge.start, level
            used = f"You have used {percent(gauge.used)} of your {long_name(gauge)}"
            alerts.append(f"{used}: {forecast(gauge, now)}".rstrip(": ") + ".")
    if alerts:
        with suppress(OSError):
            home.create()
            write_private(file, msgspec.json.encode(given))
    return alerts
