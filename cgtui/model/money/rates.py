"""Amounts of money and per-token rates, in whole picodollars so that sums are exact."""

from dataclasses import dataclass
from decimal import Decimal

from cgtui.model.wire.message import Ttl

Money = int
DOLLAR: Money = 10**12


def usd(amount: Money) -> float:
    return amount / DOLLAR


def per_token(dollars_per_million: float | Decimal) -> Money:
    return round(dollars_per_million * (DOLLAR // 1_000_000))


@dataclass(frozen=True, slots=True)
class Rates:
    """The price of one token in each tier."""

    input: Money
    cache_read: Money
    cache_write_5m: Money
    cache_write_1h: Money
    output: Money

    def write(self, ttl: Ttl | None) -> Money:
        """What a new prompt token costs in a request with this cache lifetime."""
        return {"5m": self.cache_write_5m, "1h": self.cache_write_1h, None: self.input}[ttl]
