"""Every setting, validated. A lever's or a component's own settings are the fields of its class."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, create_model, field_validator

from cgtui.engine.components.contract import Component, Settings
from cgtui.engine.components.extract_llm.component import ExtractLlm
from cgtui.engine.components.registry import COMPONENTS
from cgtui.engine.config.presets import PRESETS
from cgtui.engine.levers.contract import Lever
from cgtui.engine.levers.registry import LEVERS
from cgtui.engine.policy import Policy, SweepSettings
from cgtui.errors import UserError, unknown
from cgtui.model.money.overrides import PriceOverride
from cgtui.model.money.prices import PriceBook
from cgtui.model.wire.addresses import is_http

VERSION = 1
PIPELINE: dict[str, type[Component | Lever]] = COMPONENTS | {
    name: lever for name, lever in LEVERS.items() if lever.in_pipeline
}
SWITCHES: dict[str, type[Component | Lever]] = LEVERS | COMPONENTS
_STAND_INS = {
    "skeleton": "a file read must stay whole for the agent's edits to match, and reading it again costs more"
    " than the skeleton saves; nothing here does that",
    "summarize": "editing the history voids signed thinking; `compaction_window` has the client summarise it",
    "agentdiet": "editing an earlier step voids signed thinking; `extract_llm` shrinks new results",
}


def _component_name(name: str) -> str:
    if name in _STAND_INS:
        raise ValueError(f"cgtui has no `{name}`: {_STAND_INS[name]}")
    if name in SWITCHES and name not in PIPELINE:
        raise ValueError(f"`{name}` is a lever; turn it on with `switches: {{{name}: true}}`")
    if name not in PIPELINE:
        raise ValueError(unknown("component", name, PIPELINE))
    return name


def _switch_name(name: str) -> str:
    if name not in SWITCHES:
        raise ValueError(unknown("switch", name, SWITCHES))
    return name


def _http_url(url: str) -> str:
    if not is_http(url):
        raise ValueError("expected an address that starts with http:// or https://")
    return url


def _listed(value: Any) -> Any:
    return [str(key) for key in value] if isinstance(value, list) else [str(value)]


if TYPE_CHECKING:
    PipelineSettings = Settings
    LeverSettings = Settings
else:
    # Defaults come from `model_construct`, since validating them would build each class's schema at start-up.
    PipelineSettings = create_model(
        "PipelineSettings",
        __module__=__name__,  # so that it pickles
        __base__=Settings,
        **{name: (kind, Field(default_factory=kind.model_construct)) for name, kind in PIPELINE.items()},
    )
    LeverSettings = create_model(
        "LeverSettings",
        __module__=__name__,
        __base__=Settings,
        **{
            name: (field.annotation, field)
            for lever in LEVERS.values()
            for name, field in lever.model_fields.items()
            if not lever.in_pipeline
        },
    )


class Retention(Settings):
    """How long captures are kept."""

    days: float = Field(default=30, gt=0, allow_inf_nan=False)
    """Captures older than this are pruned."""
    max_mb: float = Field(default=2000, gt=0, allow_inf_nan=False)
    """The oldest captures are pruned to keep them all below this."""


class Budget(Settings):
    """What you mean to spend. You are told at 80% and at 100%, and the agent is never stopped."""

    day_usd: float | None = Field(default=None, gt=0, le=1e9)
    """Dollars in a local day."""
    month_usd: float | None = Field(default=None, gt=0, le=1e9)
    """Dollars in a calendar month."""

    @property
    def by_period(self) -> dict[str, float]:
        return {name: usd for name, usd in (("day", self.day_usd), ("month", self.month_usd)) if usd}


class History(Settings):
    """What is kept of a session after the client deletes its transcript. Its figures always are."""

    keep_text: bool = False
    """Keep a compressed copy, to search, open and resume. `false` deletes the copies."""


class Config(LeverSettings):
    """The whole config file. Each lever's fields are among its own."""

    version: int = Field(default=VERSION, ge=1, strict=True)
    """The format of the file."""
    preset: str = "default"
    """The settings that the file's own go on top of."""
    pipeline: tuple[Annotated[str, AfterValidator(_component_name)], ...] = tuple(
        PRESETS["default"]["pipeline"]
    )
    """The components that are on, in running order."""
    switches: dict[Annotated[str, AfterValidator(_switch_name)], bool] = Field(default_factory=dict)
    """Levers and components to turn on or off, on top of any preset. The inspector saves its flips here."""
    mode: Literal["sync", "observe"] = "sync"
    """`observe` changes nothing new, and shows what would have been saved."""
    components: PipelineSettings = Field(default_factory=PipelineSettings.model_construct)
    sweep: SweepSettings = Field(default_factory=SweepSettings.model_construct)
    holdout: float = Field(default=0, ge=0, le=1)
    """The share of conversations that levers leave alone, chosen at random, as a control group."""
    prices: dict[str, PriceOverride] = Field(default_factory=dict)
    retention: Retention = Field(default_factory=Retention.model_construct)
    budget: Budget = Field(default_factory=Budget.model_construct)
    history: History = Field(default_factory=History.model_construct)
    port: int = Field(default=8787, ge=0, le=65535, strict=True)
    """The proxy's port on loopback."""
    upstream: Annotated[str, AfterValidator(_http_url)] = "https://api.anthropic.com"
    """The provider or gateway to relay to."""
    theme: str | None = None
    """The inspector's colours."""
    keys: dict[str, Annotated[tuple[str, ...], BeforeValidator(_listed)]] = Field(default_factory=dict)
    """The keys of an action, in place of its usual ones."""
    alert: Literal["bell", "notification", "off"] = "bell"
    """How the app calls you when a session needs you or is done, or a limit or budget is nearly used."""
    notify: bool = False
    """Send a terminal notification before a large cache expires."""
    status_line: bool = True
    """The plugin shows context, cache and cost under the prompt, beside any status line of your own."""
    cold_prompt: Literal["warn", "ask", "off"] = "warn"
    """Before a prompt that will rewrite a large expired cache, say what it will cost, or ask first."""
    exit_bill: bool = True
    """`cgtui claude` prints the session's bill when Claude Code exits."""

    @field_validator("pipeline")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"`{repeated}` is listed twice")
        return names

    @property
    def enabled(self) -> tuple[str, ...]:
        """The names of the levers that are on, then those of the pipeline."""
        levers = (name for name, kind in LEVERS.items() if not kind.in_pipeline and self.lever(name).on)
        return (*levers, *self.pipeline)

    @property
    def outranked(self) -> str:
        """What to tell a user whose `pipeline` hides the preset that they chose; empty if none does."""
        usual = PRESETS[self.preset]["pipeline"]
        lost = [name for name in usual if name not in self.pipeline and name not in self.switches]
        if not lost or self.preset == "default":
            return ""
        return f"`pipeline` outranks preset {self.preset}, and leaves out its {', '.join(lost)}"

    @property
    def extract_llm(self) -> ExtractLlm:
        return cast(ExtractLlm, self.component(ExtractLlm.name))

    def component(self, name: str) -> Component:
        """A component with its settings, whether it is on or off."""
        component: Component = getattr(self.components, name)
        return component

    def lever(self, name: str) -> Lever:
        """A lever with its settings, whether it is on or off."""
        kind = LEVERS[name]
        return cast(Lever, getattr(self.components, name)) if kind.in_pipeline else kind.of(self)

    def with_component(self, component: Component) -> Self:
        components = self.components.model_copy(update={component.name: component})
        return self.model_copy(update={"components": components})

    def policy(self) -> Policy:
        components = tuple(self.component(name) for name in self.pipeline if name in COMPONENTS)
        enabled = self.enabled
        levers = tuple(self.lever(name) for name in LEVERS if name in enabled)
        sweep = self.sweep
        # Its `cold_cache` is a sweep, so turning that on asks for cold sweeps.
        asks_for_cold = ExtractLlm.name in self.pipeline and self.extract_llm.in_sweeps
        if asks_for_cold and "cold" not in sweep.model_fields_set:
            sweep = sweep.model_copy(update={"cold": True})
        return Policy(components, observe=self.mode == "observe", sweep=sweep, levers=levers)

    def price_book(self) -> PriceBook:
        return PriceBook(self.prices)

    def in_sync_mode(self) -> Self:
        """The config as it is when it acts."""
        return self.model_copy(update={"mode": "sync"})

    def with_flip(self, name: str, on: bool) -> Self:
        """The config with one lever or component switched. Raises `UserError` if it cannot be."""
        if name not in SWITCHES:
            raise UserError(unknown("switch", name, SWITCHES))
        if on == (name in self.enabled):
            return self
        if name in PIPELINE:
            return self.model_copy(update={"pipeline": _flipped(self.pipeline, name, on)})
        kind = LEVERS[name]
        if on and not kind.turned_on_by:
            raise UserError(f"`{name}` needs a value, so set it in the config; `cgtui advise` suggests one")
        return self.with_lever(self.lever(name).changed(kind.turned_on_by) if on else kind())

    def with_flips(self, flips: Mapping[str, bool]) -> Self:
        """The config with each of these switches that can still be flipped."""
        config = self
        for name, on in flips.items():
            with suppress(UserError):  # the file no longer gives it the value that it needs
                config = config.with_flip(name, on)
        return config

    def with_lever(self, lever: Lever) -> Self:
        return self.model_copy(update=dict(lever))


def _flipped(pipeline: tuple[str, ...], name: str, on: bool) -> tuple[str, ...]:
    """The pipeline with a component removed, or added before the first one that usually follows it."""
    names = [other for other in pipeline if other != name]
    if on:
        usual = list(PIPELINE)
        later = (at for at, other in enumerate(names) if usual.index(other) > usual.index(name))
        names.insert(next(later, len(names)), name)
    return tuple(names)
