"""The nested settings of `extract_llm`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from cgtui.engine.components.contract import Settings, floor
from cgtui.model.money.overrides import PriceOverride
from cgtui.model.money.prices import PriceBook
from cgtui.model.wire.addresses import is_http

CHEAPEST_MODEL = "claude-haiku-5-5"


class Trigger(Settings):
    """The size of request from which calls are made."""

    min_request_tokens: int = floor(3000, "Make no call for a request that has fewer tokens than this.")


class ColdCache(Settings):
    """The settings for turns whose cache has expired."""

    enabled: bool = False
    """When the cache has expired, write programs for old results too."""
    min_tokens: int = floor(1000)


class ModelSettings(Settings):
    """The model that writes programs, and its endpoint."""

    source: Literal["incoming", "anthropic", "openai"] = "incoming"
    """`incoming` uses the request's own API key and upstream. The others name an endpoint's protocol."""
    model: str = Field(default=CHEAPEST_MODEL, min_length=1)
    """The model that writes the programs."""
    base_url: str = ""
    """The endpoint, such as http://localhost:11434/v1."""
    api_key_env: str = Field(default="", pattern=r"^([A-Za-z_]\w*)?$")
    """The environment variable that holds the endpoint's key."""
    max_reply_tokens: int = Field(default=1500, ge=1, le=1_000_000)
    """The longest reply, with any thinking that comes before it."""
    thinking: Literal["default", "none", "low", "medium", "high"] = "default"
    """`none` turns a model's thinking off. The three levels need `source: openai`."""
    prices: PriceOverride | None = None
    """Dollars per million tokens. Without them, an unlisted model on this machine is free."""

    def price_book(self, usual: PriceBook) -> PriceBook:
        return PriceBook({self.model: self.prices}) if self.prices else usual

    @model_validator(mode="after")
    def _endpoint_fits_source(self) -> Self:
        if self.source != "openai" and self.thinking not in ("default", "none"):
            raise ValueError(f"`thinking: {self.thinking}` needs `source: openai`")
        if self.source == "incoming":
            if self.base_url or self.api_key_env:
                raise ValueError("`base_url` and `api_key_env` need `source: anthropic` or `source: openai`")
        elif not is_http(self.base_url):
            raise ValueError(
                f"`source: {self.source}` needs a `base_url` that starts with http:// or https://"
            )
        return self
