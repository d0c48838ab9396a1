"""What the caller tells the engine: the user's choices, and the facts of the moment."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from cgtui.components.contract import Component, Settings
from cgtui.components.services import Services
from cgtui.money.rates import Rates
from cgtui.wire.threads import Thread


class SweepSettings(Settings):
    """When frozen results may be reopened, at the price of a cache rewrite."""

    cold: bool = False
    """Sweep on a turn whose cache is predicted to have expired."""
    break_even: bool = False
    """Sweep on a warm turn, once the reads paid for removable tokens match the cost of the rewrite."""
    thinking: Literal["keep", "drop"] = "keep"
    """Whether a sweep may drop the signed thinking that it would otherwise invalidate."""
    margin_seconds: float = Field(default=60, ge=0)
    """How long past its TTL a cache is still taken to be warm."""
    min_tokens: int = Field(default=1000, ge=0)
    """Do not sweep when fewer tokens than this are removable."""


@dataclass(frozen=True, slots=True)
class Policy:
    components: tuple[Component, ...] = ()  # those that are on, in running order
    observe: bool = False
    sweep: SweepSettings = field(default_factory=SweepSettings)


@dataclass(frozen=True, slots=True)
class Conditions:
    policy: Policy
    now: float | None = None  # epoch seconds; some captures have no clock
    thread: Thread = field(default_factory=Thread)
    session: str = ""
    turn: str = ""
    rates: Rates | None = None
    services: Services = field(default_factory=Services)
    hooked: bool = False  # the launch reduces through the tool hook
