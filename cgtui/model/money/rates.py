"""Amounts of money and per-token rates, in whole picodollars so that sums are exact."""

from dataclasses import dataclass
from decimal import Decimal

from cgtui.model.wire.message import Ttl
from cgtui.model.wire.usage import Usage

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
        return self.cache_write_1h if ttl == "1h" else self.cache_write_5m if ttl else self.input

    def cost(self, usage: Usage) -> Money:
        """The price of a reply's own tokens, without its extra steps and searches."""
        return (
            usage.input * self.input
            + usage.cache_read * self.cache_read
            + usage.cache_write_5m * self.cache_write_5m
            + usage.cache_write_1h * self.cache_write_1h
            + usage.output * self.output
        )
