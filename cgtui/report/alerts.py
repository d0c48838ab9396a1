"""The alerts at 80% and 100% of a limit or a budget. Each is given once, also across restarts."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from cgtui.history.gauges import Gauge
from cgtui.paths import Home, write_private
from cgtui.report.status import WARNING, forecast, long_name, percent

_SAME_WINDOW = 600  # seconds, by which its reset time may move
_REMEMBERED = 500  # alerts, which is more than a month can have


class _Given(NamedTuple):
    gauge: str
    start: float  # of its window
    level: int


def new_alerts(home: Home, gauges: Iterable[Gauge], now: float, place: str) -> list[str]:
    """The alerts that are due, which from now on count as given in that `place`."""
    file, alerts = home.data_dir / f"alerts-{place}.json", []
    given: list[_Given] = []
    with suppress(OSError, ValueError):
        given = msgspec.json.decode(file.read_bytes(), type=list[_Given])
    for gauge in gauges:
        key = f"{gauge.agent} {gauge.name} {gauge.budget}"
        level = max(each for each in (0, WARNING, 100) if gauge.used >= each)
        its = (each for each in given if each.gauge == key and abs(each.start - gauge.start) < _SAME_WINDOW)
        if level > max((each.level for each in its), default=0):
            given.append(_Given(key, gauge.start, level))
            used = f"You have used {percent(gauge.used)} of your {long_name(gauge)}"
            alerts.append(f"{used}: {forecast(gauge, now)}".rstrip(": ") + ".")
    if alerts:
        with suppress(OSError):
            home.create()
            write_private(file, msgspec.json.encode(given[-_REMEMBERED:]))
    return alerts
