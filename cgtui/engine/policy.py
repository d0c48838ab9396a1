"""What the caller tells the engine: the user's choices, and the facts of the moment."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import Field

from cgtui.engine.components.contract import Component, Settings
from cgtui.engine.levers.contract import Access, Lever, Situation
from cgtui.engine.levers.registry import LEVERS
from cgtui.model.client import LaunchInfo
from cgtui.model.money.rates import Rates
from cgtui.model.services import Services
from cgtui.model.session.levers import LeverDecision, ThreadState
from cgtui.model.session.record import Form, Origin
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import Thread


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
    """The user's choices."""

    components: tuple[Component, ...] = ()  # those that are on, in running order
    observe: bool = False
    sweep: SweepSettings = field(default_factory=SweepSettings)
    levers: tuple[Lever, ...] = ()  # those that are on

    @property
    def pipeline(self) -> tuple[str, ...]:
        listed = (lever.name for lever in self.levers if lever.in_pipeline)
        return (*(component.name for component in self.components), *listed)

    def levers_for(self, state: ThreadState) -> tuple[Lever, ...]:
        """The levers that are on, and those that are off but still have an effect in this thread."""
        on = {lever.name for lever in self.levers}
        off = (kind for name, kind in LEVERS.items() if name in state.effects and name not in on)
        return (*self.levers, *(kind() for kind in off if kind.lingers))

    def lossless(self) -> "Policy":
        """The policy without lossy components, for an agent that cannot read originals back."""
        return replace(self, components=tuple(each for each in self.components if not each.lossy))


@dataclass(frozen=True, slots=True)
class Conditions:
    """The facts of one request that are not in its body."""

    policy: Policy = field(default_factory=Policy)
    now: float | None = None  # epoch seconds; some captures have no clock
    thread: Thread = field(default_factory=Thread)
    session: str = ""
    turn: str = ""
    rates: Rates | None = None
    services: Services = field(default_factory=Services)
    wire: bool = True  # the history may be changed on the wire; if not, only the plugin trims
    decided: tuple[LeverDecision, ...] | None = None  # what the plugin has carried out for this request
    launch: LaunchInfo = field(default_factory=LaunchInfo)
    subscription: bool = False
    can_ping: bool = False  # a lever that pings is on, and its pings can be sent
    auto_compaction: bool = False  # the request asks for a summary, and the user did not
    overdue: Callable[[], bool] = bool  # whether planning has passed its deadline

    @property
    def observing(self) -> bool:
        """Whether the components' decisions are only recorded."""
        return self.policy.observe or not self.wire

    @property
    def access(self) -> Access:
        return Access.WIRE if self.wire else Access.LAUNCH

    @property
    def blank_form(self) -> Form:
        """A form with the origin, session and turn that every new one gets."""
        origin = Origin.OBSERVED if self.observing else Origin.PROXY
        return Form(key="", origin=origin, session=self.session, turn=self.turn)

    def situation(self, request: Request, state: ThreadState, cold: bool) -> Situation:
        """What the levers are told of the request."""
        return Situation(
            self.thread,
            state,
            self.now,
            self.rates,
            state.context_of(request),
            request,
            cold,
            self.launch,
            self.subscription,
            self.policy.observe,
            access=self.access,
            ttl=request.ttl,
            can_ping=self.can_ping,
        )
