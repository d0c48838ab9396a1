"""What is recorded of each turn. These structs are stored and exported: add fields, never rename."""

from enum import StrEnum
from typing import Literal

import msgspec
from msgspec.structs import replace

from cgtui.model.limits import LimitReading
from cgtui.model.money.rates import Money
from cgtui.model.services import ModelCall
from cgtui.model.session.levers import LeverDecision
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.splice import SystemSplit
from cgtui.model.wire.threads import Thread
from cgtui.model.wire.tokens import Size
from cgtui.model.wire.usage import Usage

# The gates that the ledger counts by name.
FROZEN_GATE = "cached_prefix"
UNMATCHED_GATE = "no_filter_match"


class Record(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The base of every stored struct."""


class Origin(StrEnum):
    """Where a form was decided."""

    PROXY = "proxy"  # attempted at first send
    PLUGIN = "hook"  # decided before the client stored it, so the request already holds the form
    OBSERVED = "observed"  # left alone; its text is what would have been sent
    UNSEEN = "unseen"  # it had an assistant message after it when cgtui first saw it
    SWEEP = "sweep"


class Form(Record, frozen=True, kw_only=True):
    """How a candidate is forwarded, for ever."""

    key: str
    origin: Origin = Origin.PROXY
    text: str | None = None  # None: left alone
    lossy: bool = False
    points_at: str = ""
    original: str = ""  # the digest that names its original's file, if it has one
    removed: dict[str, Size] = {}  # by component; of a sweep's form, beyond the form it replaces
    read_back: str = ""  # the component whose original this result reads back
    session: str = ""  # where it was decided
    turn: str = ""  # `TurnRecord.uid`

    @property
    def spliced(self) -> str | None:
        """The text that the proxy puts in place of the client's."""
        return self.text if self.origin in (Origin.PROXY, Origin.SWEEP) else None

    @property
    def whole(self) -> bool:
        return not self.lossy or self.origin is Origin.OBSERVED

    @property
    def owner(self) -> str:
        """The component that removed most, and so pays if the original is read back."""
        return max(self.removed, key=lambda name: self.removed[name].modern, default="")

    def left_alone(self) -> "Form":
        """The form that sends the original in this one's place."""
        return Form(key=self.key, read_back=self.read_back, session=self.session, turn=self.turn)


class Result(StrEnum):
    """What came of offering a candidate to a component."""

    ACTED = "acted"
    DECLINED = "declined"
    REVERTED = "reverted"  # the runner undid the change
    DISCARDED = "discarded"  # the change never reached the provider


class ComponentDecision(Record, frozen=True, kw_only=True):
    """One component's decision on one candidate."""

    component: str
    result: Result
    gate: str = ""  # why it declined, was reverted or was discarded
    detail: str = ""  # the gate's numbers, or what was done
    tokens: int = 0  # of the candidate as it was offered
    removed: int = 0


class Trail(Record, frozen=True, kw_only=True):
    """Every decision on one attempted candidate, and the form that came of them."""

    form: Form
    tool: str
    subject: str
    tokens: int  # of the original
    tokens_after: int
    steps: tuple[ComponentDecision, ...] = ()
    hook_original: str = ""  # the output that the plugin shortened, which no request holds

    def discarded(self, why: str, sent: Form | None = None) -> "Trail":
        """The trail with its changes marked as discarded. The provider got `sent`, or else the original."""
        steps = tuple(
            replace(step, result=Result.DISCARDED, gate=why) if step.result is Result.ACTED else step
            for step in self.steps
        )
        return replace(self, form=sent or self.form.left_alone(), tokens_after=self.tokens, steps=steps)


class PluginResult(Record, frozen=True, kw_only=True):
    """What the components decided on a tool result that the plugin offered them."""

    trail: Trail
    calls: tuple[ModelCall, ...] = ()


class TokenCount(Record, frozen=True, kw_only=True):
    """The tokens of one request that are counted for one component."""

    total: int = 0
    first: int = 0  # those of them that no earlier billed request held


class Prediction(Record, frozen=True, kw_only=True):
    """What was expected of the cache before the request left."""

    cold: bool = False
    idle: float | None = None  # seconds since the prefix was last used; None with no history
    ttl: Ttl | None = None
    margin: float = 0
    cached_tokens: int = 0  # what the previous turn left in the cache, by its bill


class SweepRecord(Record, frozen=True, kw_only=True):
    """A sweep that this turn started or declined, with its arithmetic."""

    trigger: Literal["cold", "break_even"]
    anchor: str = ""  # the lineage of its history; it applies to every request that contains that
    gate: str = ""  # why there was none; empty if it was made
    removable_tokens: int = 0
    rewritten_tokens: int = 0  # what is left to write anew
    reads_paid: Money = 0  # on the removable tokens, since they became removable
    rewrite_cost: Money = 0  # beyond what the turn would have cost anyway
    dropped_thinking: int = 0  # blocks
    signatures: tuple[str, ...] = ()  # of those blocks
    trails: tuple[Trail, ...] = ()

    def discarded(self, why: str) -> "SweepRecord":
        lost = tuple(trail.discarded(why) for trail in self.trails)
        return replace(self, gate=why, trails=lost, dropped_thinking=0, signatures=())


class Outcome(StrEnum):
    """What came of a turn, or else the reason that really decided it."""

    REDUCED = "reduced"
    REPLAYED = "replayed"  # nothing new was removed, but earlier reductions still save
    OBSERVED = "observed"  # something would have been removed
    NO_TOOL_RESULTS = "no_tool_results"
    ALL_FROZEN = "all_frozen"
    NOTHING_REDUCIBLE = "nothing_reducible"
    BELOW_FLOOR = "below_floor"  # some component would have acted but for its floor
    OFF = "off"
    UNDONE = "undone"  # new forms were made, and then discarded
    UNINSPECTED = "uninspected"
    FAILED = "failed"


class Decision(Record, frozen=True, kw_only=True):
    """What the engine did to one request. Token counts are estimates."""

    outcome: Outcome = Outcome.UNINSPECTED
    observing: bool = False
    ran: tuple[str, ...] = ()  # components, in order
    frozen_messages: int = 0  # the attempted region starts after these
    frozen_tokens: int = 0  # tools and system included, where they are known
    attempted_tokens: int = 0
    frozen_candidates: int = 0  # each of them stands at the gate `cached_prefix`
    replayed: int = 0  # reductions among the frozen candidates
    trails: tuple[Trail, ...] = ()
    removed: dict[str, TokenCount] = {}  # by component, sweeps included
    would_remove: dict[str, TokenCount] = {}  # by component, had the forms not been only observed
    read_back: dict[str, TokenCount] = {}  # originals that the agent read, by the component charged
    calls: tuple[ModelCall, ...] = ()
    prediction: Prediction = Prediction()
    sweep: SweepRecord | None = None
    sweeps: tuple[str, ...] = ()  # the lineage of every sweep that applies, oldest first
    # The exceptions to "touch nothing else".
    levers: tuple[LeverDecision, ...] = ()
    dropped_thinking: int = 0
    split: ComponentDecision | None = None  # `tokens` is the stable part of the system prompt
    split_at: SystemSplit | None = None
    # Tokens that only the split let this turn read, should its bill show that it read them all.
    split_gain: int = 0
    split_gain_ends: int = 0  # where those tokens end in the prompt
    split_loss: int = 0  # tokens that only the split made this turn write

    @property
    def removed_tokens(self) -> int:
        return sum(tally.total for tally in self.removed.values())

    @property
    def made_sweep(self) -> SweepRecord | None:
        return self.sweep if self.sweep and not self.sweep.gate else None

    @property
    def all_trails(self) -> tuple[Trail, ...]:
        return self.trails + (self.sweep.trails if self.sweep else ())


class TurnRecord(Record, frozen=True, kw_only=True):
    """One request and its reply, without their text."""

    uid: str  # cgtui's own; an imported turn's is its reply's id
    id: str = ""  # the reply's message id; empty if there was no reply
    thread: Thread = Thread()
    model: str  # as billed
    started: float | None = None  # epoch seconds
    seconds: float = 0  # until the reply ended
    added_seconds: float = 0  # that cgtui held the request
    status: int = 200  # 0 if the client hung up before there was one
    error: str = ""  # the provider's message, also of an error inside a stream
    refused_first: str = ""  # the 400 that was retried with the provisional changes undone
    stop_reason: str = ""
    miss_reason: str = ""  # the provider's own diagnosis, where the client asked for one
    usage: Usage | None = None  # None is unknown, not zero
    subscription: bool = False  # its dollars are API-equivalent
    utilisation: dict[str, float] = {}  # of a subscription's "5h" and "7d" limits, from 0 to 1
    resets_at: dict[str, float] = {}  # of the same
    decision: Decision = Decision()

    @property
    def succeeded(self) -> bool:
        return self.status == 200 and not self.error

    @property
    def limits(self) -> list[LimitReading]:
        ended = (self.started or 0) + self.seconds
        return [
            LimitReading(ended, window, round(100 * share, 2), self.resets_at.get(window))
            for window, share in self.utilisation.items()
        ]
