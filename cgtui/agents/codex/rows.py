"""The lines of a rollout, `{timestamp, type, payload}`, each decoded only as far as it is needed."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Generic, Self, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from cgtui.model.wire.jsontext import Json, mended

T = TypeVar("T")
_Count = Annotated[int, Meta(ge=0, lt=10**12)] | None
_Figure = Annotated[float, Meta(ge=0, lt=10**6)] | None


class Kind(Struct, gc=False):
    """What a payload is. An unknown event may use these names for anything."""

    type: Any = None
    role: Any = None

    @classmethod
    def of(cls, item: Json) -> Self:
        return cls(item.get("type"), item.get("role"))

    @property
    def is_reply(self) -> bool:
        """Whether the model wrote the item."""
        return self.role == "assistant" or self.type == "reasoning" or str(self.type).endswith("_call")


class Row(Struct, gc=False):
    """A line without its content."""

    type: str
    timestamp: Any = None
    payload: Kind | list[Any] | str | float | bool | None = None

    @property
    def kind(self) -> Kind:
        return self.payload if isinstance(self.payload, Kind) else Kind()


class _Line(Struct, Generic[T], gc=False):
    payload: T


class HistoryBase(Struct):
    """Where a fork's conversation begins: in the first bytes of another thread's rollout."""

    thread_id: str
    end_byte_offset: int = 0


class SessionMeta(Struct):
    """The header of a thread."""

    id: str
    timestamp: Any = None
    cwd: str | None = None
    source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    agent_role: str | None = None
    agent_path: str | None = None
    history_base: HistoryBase | None = None

    @property
    def parent(self) -> str:
        """The thread whose subagent this is."""
        match self.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
                return parent
        return self.parent_thread_id or ""

    @property
    def role(self) -> str:
        """What a subagent is for, such as "review" or "explorer"."""
        match self.source:
            case {"subagent": str(role) | {"other": str(role)}}:
                return role
        return self.agent_role or (self.agent_path or "").rpartition("/")[2]


class Tokens(Struct, gc=False):
    """A bill. The input includes what was read from the cache and written to it."""

    input_tokens: _Count = 0
    cached_input_tokens: _Count = 0
    cache_write_input_tokens: _Count = 0
    output_tokens: _Count = 0


class UsageRecord(Struct, gc=False):
    """One request's bill. Older clients write none."""

    usage: Tokens
    response_id: str | None = None
    thread_id: str | None = None
    model: str | None = None
    thread_token_usage: Tokens | None = None


class Totals(Struct, gc=False):
    """A thread's running total, and the last bill in it."""

    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class Window(Struct, gc=False):
    """How much of one of a plan's limits is used."""

    used_percent: _Figure = None
    window_minutes: _Figure = None
    resets_at: float | str | None = None


class RateLimits(Struct, gc=False):
    """A plan's limits. Only its length says which window is which."""

    limit_id: str | None = None
    primary: Window | None = None
    secondary: Window | None = None

    @property
    def windows(self) -> dict[str, Window]:
        """The windows of the plan as a whole, by names such as "5h" and "7d"."""
        if self.limit_id not in (None, "codex"):  # some models have a limit of their own
            return {}
        found = {}
        for window in (self.primary, self.secondary):
            if window and window.window_minutes and window.used_percent is not None:
                hours = round(window.window_minutes / 60)
                found[f"{hours}h" if hours < 24 else f"{round(hours / 24)}d"] = window
        return found


class TokenCount(Struct, gc=False):
    """The event that follows each reply. It is also sent again, unchanged, when only the limits are new."""

    info: Totals | None = None
    rate_limits: Raw = Raw(b"null")

    @property
    def limits(self) -> RateLimits | None:
        """Decoded apart, so that limits in a shape that is not known cannot lose the bill."""
        try:
            return _decode_limits(self.rate_limits)
        except ValueError:
            return None


class Settings(Struct):
    """How a thread's next requests are made."""

    model: str | None = None
    service_tier: str | None = None


class Activity(Struct):
    """What the client shows of a step. Only the start of a subagent is read."""

    id: Any = None
    kind: Any = None
    agent_thread_id: Any = None


class Details(Struct):
    """The fields of the remaining payloads that bear on bills."""

    turn_id: Any = None
    model: str | None = None
    thread_settings: Settings | None = None
    thread_name: str | None = None
    compaction_response_id: str | None = None
    call_id: str | None = None
    new_thread_id: str | None = None
    item: Activity | None = None


_decode_row = msgspec.json.Decoder(Row).decode
_decode_limits = msgspec.json.Decoder(RateLimits | None, strict=False).decode


def read_row(line: bytes) -> Row:
    """Raises `ValueError` for a line that is not a rollout's."""
    try:
        return _decode_row(line)
    except (ValueError, RecursionError):
        return _decode_row(mended(line))


def payload_of(line: bytes, kind: type[T]) -> T:
    """Raises `ValueError` if the line's payload is not of that kind."""
    decode = _decoder(kind)  # type: ignore[arg-type]
    try:
        payload: T = decode(line).payload
    except (ValueError, RecursionError):
        payload = decode(mended(line)).payload
    return payload


@cache
def _decoder(kind: Any) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(_Line[kind], strict=False).decode
