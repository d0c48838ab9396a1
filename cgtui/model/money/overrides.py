"""The prices that a user gives. They have their own module because pydantic is slow to import."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from cgtui.model.money.rates import Money, Rates, per_token
from cgtui.model.wire.usage import TIERS

_USUAL_RATIOS = Rates(input=100, cache_read=10, cache_write_5m=125, cache_write_1h=200, output=500)

_Price = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False)]


class PriceOverride(BaseModel):
    """A user's price for a model, in dollars per million tokens.

    A cache rate that is left out keeps its ratio to `input`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    input: _Price
    output: _Price
    cache_read: _Price | None = None
    cache_write_5m: _Price | None = None
    cache_write_1h: _Price | None = None

    def rates(self, listed: Rates | None = None) -> Rates:
        ratios = listed or _USUAL_RATIOS

        def rate(tier: str) -> Money:
            given = getattr(self, tier)
            return per_token(self.input * getattr(ratios, tier) / ratios.input if given is None else given)

        return Rates(*map(rate, TIERS))
