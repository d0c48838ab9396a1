"""What a lever is, what it is told, and what it may answer.

A lever opens no socket, clock or file. The proxy and replay put the same questions to it, so what
advice promises is what the proxy does.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import reduce
from typing import Any, ClassVar, NamedTuple, Self

import msgspec

from cgtui.engine.components.contract import Declined, Gate, Settings, SwitchGroup
from cgtui.model.client import ClientSetup, LaunchInfo
from cgtui.model.money.rates import Rates
from cgtui.model.session.levers import Effect, ThreadState
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import Thread
from cgtui.model.wire.usage import Usage

Changes = Mapping[tuple[str, ...], Any]  # config values, by the keys that lead to them
UNTRIED = "Untried live: run `cgtui probe` first."


class Moment(Enum):
    """When a lever's rule is asked."""

    NEVER = auto()  # it only sets up the client
    OPENING = auto()  # on a conversation's first request; the answer is kept for ever, like a form
    BEFORE_REQUEST = auto()  # when the client could compact first
    REQUEST = auto()  # as a request passes through
    PAUSE = auto()  # after a reply, and again after each ping


class Access(IntEnum):
    """How much of a session cgtui can reach. Each level includes those before it."""

    PLUGIN = auto()  # any client that has the plugin
    LAUNCH = auto()  # started by `cgtui claude`, and relayed by the proxy
    WIRE = auto()  # the proxy may change what the history holds


@dataclass(slots=True)  # not frozen, since a simulation makes millions
class Situation:
    """One thread, at the moment when a lever is asked."""

    thread: Thread = field(default_factory=Thread)
    state: ThreadState = field(default_factory=ThreadState)  # from its turns so far
    now: float | None = None
    rates: Rates | None = None  # None for an unpriced model
    context: int = 0  # tokens of the request in question, as far as they are known
    request: Request | None = None  # None where only numbers are known: in the plugin, and on a trace
    cold: bool = False  # the cache is predicted to have expired
    launch: LaunchInfo = field(default_factory=LaunchInfo)
    subscription: bool = False  # the client is signed in, and has no API key
    observing: bool = False  # `mode: observe`
    # On a cold cache: the key of each result whose form points at another, with that one's.
    pointers: Mapping[str, str] = field(default_factory=dict)
    denied_tokens: int = 0  # of the launch's denied tools, when a request last declared them
    access: Access = Access.WIRE
    ttl: Ttl | None = None  # that the request asks for
    can_ping: bool = False  # a lever that pings is on, and its pings can be sent
    probed: frozenset[str] = frozenset()  # the checks of `cgtui probe` that the provider has passed

    @property
    def idle(self) -> float | None:
        """Seconds since the thread last used its cache."""
        return None if self.now is None or self.state.at is None else max(self.now - self.state.at, 0)

    @property
    def own_ttl(self) -> Ttl | None:
        """The cache lifetime that the client would ask for without cgtui."""
        own, setup = (each.ttl(self.thread.is_subagent) for each in (self.launch.own, self.launch.setup))
        if self.launch.plugin and own:  # the request may already show what the plugin set
            return own
        if setup == own:
            return self.ttl
        return own or ("1h" if self.subscription and not self.thread.is_subagent else "5m")


class UserProfile(msgspec.Struct, frozen=True):
    """What the user's latest sessions say of how they work."""

    window: int | None = 200_000  # the fixed compaction window that paid best; None if none paid
    long_cache_pays: bool = False  # the 1h cache would have cost less than the 5m one
    main_ttl: Ttl | None = None  # the lifetimes that the client asks for now
    subagent_ttl: Ttl | None = None
    unused_tools: tuple[str, ...] = ()  # declared and never called, the most expensive first
    probed: frozenset[str] = frozenset()  # the checks of `cgtui probe` that their provider has passed


@dataclass(frozen=True, slots=True)
class LaunchOptions:
    """What is possible in the launch that is being set up."""

    plugin: bool = True  # the client will load the plugin
    proxied: bool = True  # its requests will pass through cgtui
    profile: Callable[[], UserProfile] = UserProfile  # reads the history, so call it only if needed


class SessionOutline(NamedTuple):
    """The few facts of a whole session that tell whether a lever could act on it."""

    peak: int  # its largest context
    growth: int  # the most by which a context exceeded its fixed prompt
    lifetimes: frozenset[Ttl]  # that its client asks for; none where the provider offers no choice
    subscription: bool


class Expiry(NamedTuple):
    """A pause that let a thread's cache expire."""

    is_long: bool  # it lasted an hour or more
    tokens: int  # that were written again
    on_long_cache: bool
    of_subagent: bool


class Variant(NamedTuple):
    """One setting of a lever, for `cgtui advise` to price."""

    name: str
    title: str
    settings: Changes
    tradeoff: str = ""  # in place of the lever's
    recommendable: bool = True  # its loss is capped, so advice may choose it for the user


class Lever(Settings):
    """One named way to cut the bill. Its docstring is its help, and its fields are top-level config keys."""

    name: ClassVar[str]
    group: ClassVar[SwitchGroup] = SwitchGroup.TRIM
    title: ClassVar[str]  # what turning it on does, in a few words
    tradeoff: ClassVar[str]  # what the user gives up for the saving
    gates: ClassVar[tuple[Gate, ...]] = ()  # its own; the runner's apply to every lever
    moment: ClassVar[Moment] = Moment.NEVER  # until this is set, `decide` is never called
    needs: ClassVar[Access] = Access.PLUGIN  # the least with which it can act
    # The settings that a flip writes. With none, it must define `on` and `variants` itself.
    turned_on_by: ClassVar[Changes] = {}
    # Such a lever reads the request itself, so a trace is not enough to simulate it.
    needs_text: ClassVar[bool] = False
    # Such a lever counts as untried until the provider has passed the probe's check of the same name.
    needs_probe: ClassVar[bool] = False
    # Such a lever is still asked once it is off, until its effect on the thread has ended.
    lingers: ClassVar[bool] = False
    # Such a lever is switched by `pipeline` and has its settings under `components`, as a component does.
    in_pipeline: ClassVar[bool] = False

    @classmethod
    def of(cls, config: Settings) -> Self:
        """The lever with the settings that it has in the config."""
        return cls.model_construct(**{name: getattr(config, name) for name in cls.model_fields})

    @property
    def on(self) -> bool:
        """Whether any of the settings in `turned_on_by` has left its default."""
        off = self.model_construct()
        return any(reduce(getattr, keys, self) != reduce(getattr, keys, off) for keys in self.turned_on_by)

    def changed(self, changes: Changes) -> Self:
        """The lever with other settings. Raises `ValueError` for one that is wrong."""
        settings = {name: dict(value) if isinstance(value, Settings) else value for name, value in self}
        for (*sections, key), value in changes.items():
            reduce(dict.__getitem__, sections, settings)[key] = value
        return self.model_validate(settings)

    def launch(self, setup: ClientSetup, options: LaunchOptions) -> ClientSetup:
        """The client's set-up, with what this lever needs of it."""
        return setup

    def decide(self, situation: Situation) -> Effect | Declined:
        """The lever's one rule, asked at its `moment`. To decline, return `SOME_GATE("why")`."""
        raise NotImplementedError

    def check(self, effect: Effect, situation: Situation, usage: Usage) -> str:
        """How the request's bill differs from what `effect` should have caused; empty if it does not.

        Any difference makes the lever stand down for that thread.
        """
        return ""

    @classmethod
    def remedy(cls, expiry: Expiry) -> tuple[str, str] | None:
        """If it would have helped: the setting, and the end of a sentence that begins "Turn on NAME"."""
        return None

    def can_act(self, outline: SessionOutline) -> bool:
        """False only if it surely changes nothing in such a session, which then need not be simulated."""
        return True

    def variants(self, profile: UserProfile) -> Iterable[Variant]:
        """The settings that `cgtui advise` prices. By default, that is just turning the lever on."""
        return [Variant(self.name, self.title, self.turned_on_by)] if self.turned_on_by else []
