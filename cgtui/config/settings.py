"""Every setting, validated. A component's own settings are the fields of its class."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, cast
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, create_model, field_validator

from cgtui.components.contract import Component, Settings
from cgtui.components.extract_llm.component import ExtractLlm
from cgtui.components.registry import COMPONENTS
from cgtui.config.hints import unknown
from cgtui.config.presets import PRESETS
from cgtui.config.window import Window, parse_window
from cgtui.engine.policy import Policy, SweepSettings
from cgtui.errors import UserError
from cgtui.money.prices import PriceBook, PriceOverride
from cgtui.wire.message import Ttl

VERSION = 1


def _component_name(name: str) -> str:
    if name not in COMPONENTS:
        raise ValueError(unknown("component", name, COMPONENTS))
    return name


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an address that starts with http:// or https://")
    return url


def _window(value: object) -> Window | None:
    return None if value in (None, "off") else parse_window(value)


def _listed(value: Any) -> Any:
    return [str(key) for key in value] if isinstance(value, list) else [str(value)]


if TYPE_CHECKING:
    Components = Settings
else:
    Components = create_model(
        "Components",
        __module__=__name__,  # so that it pickles
        __base__=Settings,
        **{name: (kind, Field(default_factory=kind)) for name, kind in COMPONENTS.items()},
    )


class KeepAlive(Settings):
    enabled: bool = False
    """Read the cache shortly before it expires, when that is expected to pay. Needs an API key."""
    max_pings: int = Field(default=2, ge=1, le=2)
    """The most pings in one pause."""
    daily_cap_usd: float = Field(default=2.0, ge=0, allow_inf_nan=False)
    """No ping is sent that would take a day's pings above this."""


class CacheTtl(Settings):
    main: Ttl | None = None
    """The cache lifetime that the client asks for on the main thread. Unset leaves it to the client."""
    subagent: Ttl | None = None
    """The same for subagents."""


class Retention(Settings):
    days: float = Field(default=30, gt=0, allow_inf_nan=False)
    """Captures older than this are pruned."""
    max_mb: float = Field(default=2000, gt=0, allow_inf_nan=False)
    """The oldest captures are pruned to keep them all below this."""


class Config(Settings):
    version: int = Field(default=VERSION, ge=1, strict=True)
    """The format of the file."""
    preset: str = "default"
    """The settings that the file's own go on top of."""
    pipeline: tuple[Annotated[str, AfterValidator(_component_name)], ...] = tuple(
        PRESETS["default"]["pipeline"]
    )
    """The components that are on, in running order."""
    mode: Literal["sync", "observe"] = "sync"
    """`observe` changes nothing new, and shows what would have been saved."""
    components: Components = Field(default_factory=Components)
    sweep: SweepSettings = Field(default_factory=SweepSettings)
    keep_alive: KeepAlive = Field(default_factory=KeepAlive)
    compaction_window: Annotated[Window | None, PlainValidator(_window)] = None
    """The size of context at which `cgtui claude` has the client compact, or `auto`."""
    cache_ttl: CacheTtl = Field(default_factory=CacheTtl)
    remove_tools: tuple[str, ...] = ()
    """Tools and MCP servers that `cgtui claude` has the client leave out."""
    prices: dict[str, PriceOverride] = Field(default_factory=dict)
    retention: Retention = Field(default_factory=Retention)
    port: int = Field(default=8787, ge=0, le=65535, strict=True)
    """The proxy's port on loopback."""
    upstream: Annotated[str, AfterValidator(_http_url)] = "https://api.anthropic.com"
    """The provider or gateway to relay to."""
    theme: str | None = None
    """The inspector's colours."""
    keys: dict[str, Annotated[tuple[str, ...], BeforeValidator(_listed)]] = Field(default_factory=dict)
    """The keys of an action, in place of its usual ones."""
    notify: bool = False
    """Send a terminal notification before a large cache expires."""

    @field_validator("pipeline")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"`{repeated}` is listed twice")
        return names

    @property
    def enabled(self) -> tuple[str, ...]:
        return self.pipeline

    @property
    def extract_llm(self) -> ExtractLlm:
        return cast(ExtractLlm, self.component(ExtractLlm.name))

    def component(self, name: str) -> Component:
        """A component with its settings, whether it is on or off."""
        component: Component = getattr(self.components, name)
        return component

    def with_component(self, component: Component) -> Self:
        components = self.components.model_copy(update={component.name: component})
        return self.model_copy(update={"components": components})

    def policy(self) -> Policy:
        components = tuple(map(self.component, self.pipeline))
        sweep = self.sweep
        # Its `cold_cache` is a sweep, so turning that on asks for cold sweeps.
        asks_for_cold = ExtractLlm.name in self.pipeline and self.extract_llm.in_sweeps
        if asks_for_cold and "cold" not in sweep.model_fields_set:
            sweep = sweep.model_copy(update={"cold": True})
        return Policy(components, observe=self.mode == "observe", sweep=sweep)

    def price_book(self) -> PriceBook:
        return PriceBook(self.prices)

    def with_flip(self, name: str, on: bool) -> Self:
        """One that is turned on runs before the first component that usually follows it."""
        if name not in COMPONENTS:
            raise UserError(unknown("component", name, COMPONENTS))
        if on == (name in self.pipeline):
            return self
        names = [other for other in self.pipeline if other != name]
        if on:
            usual = list(COMPONENTS)
            later = (at for at, other in enumerate(names) if usual.index(other) > usual.index(name))
            names.insert(next(later, len(names)), name)
        return self.model_copy(update={"pipeline": tuple(names)})
