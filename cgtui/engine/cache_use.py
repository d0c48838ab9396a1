"""Records when each request used the cache, and predicts from that whether the next finds it warm."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from cgtui.engine.policy import Conditions
from cgtui.model.cache.expiry import has_expired
from cgtui.model.cache.models import traits_of
from cgtui.model.session.history_state import HistoryState
from cgtui.model.session.levers import ThreadState
from cgtui.model.session.memory import CacheUse, Memory
from cgtui.model.session.record import Prediction
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import MAIN, Thread

_LOOK_BACK = 12  # messages, to find where the previous turn ended


class ThreadPast(NamedTuple):
    """What is known from earlier turns when a new one is planned."""

    prediction: Prediction = Prediction()
    state: ThreadState = ThreadState()
    may_sweep: bool = False
    bound: bool = True  # the history's thinking may be signed over everything before it
    denied_tokens: int = 0  # of the launch's denied tools, when a request last declared them


class ConversationKeys(NamedTuple):
    """The keys of facts about a whole conversation, whichever branch established them."""

    used: str
    bound: str  # by a model that binds its thinking, to which the user may switch back
    refused: str  # the provider refused a sweep, so none is tried again

    @classmethod
    def of(cls, state: HistoryState) -> "ConversationKeys":
        return cls(*(f"{name}:{state.opening}" for name in cls._fields))


def thread_key(session: str, thread: str) -> str:
    """The key of a thread's latest turn, which outlives the history when that is compacted."""
    return f"thread:{session}:{thread}"


def tool_sizes(request: Request, thread: Thread) -> dict[str, CacheUse]:
    """The tokens of each tool and MCP server. A request that lacks one cannot tell what that saves."""
    sizes = Counter[str]()
    for tool in request.tools.blocks:
        for name in filter(None, (tool.name, tool.name.rpartition("__")[0])):
            sizes[_tool_key(thread, name)] += tool.size.at(request.family)
    return {key: CacheUse(cached_tokens=tokens) for key, tokens in sizes.items()}


def _tool_key(thread: Thread, name: str) -> str:
    return f"tool:{thread.agent_type if thread.is_subagent else MAIN}:{name}"


def look_back(memory: Memory, request: Request, conditions: Conditions, state: HistoryState) -> ThreadPast:
    """What the memory holds about the earlier turns of a request. Raises `Unavailable`."""
    keys, history, margin = (
        ConversationKeys.of(state),
        request.history,
        conditions.policy.sweep.margin_seconds,
    )
    own, main = (thread_key(conditions.session, thread) for thread in (conditions.thread.id, MAIN))
    ends = list(history.ends(_LOOK_BACK))
    denied = {_tool_key(conditions.thread, name) for name in conditions.launch.setup.denied_tools}
    if denied:
        denied -= tool_sizes(request, conditions.thread).keys()
    cache_uses = memory.cache_uses([*ends, *keys, *denied, own, main])
    denied_tokens = sum(cache_uses[key].cached_tokens for key in denied & cache_uses.keys())
    previous = next(filter(None, map(cache_uses.get, ends)), None)
    continued = previous if state.replies else None  # another conversation may have opened alike
    thread = _thread_state(
        conditions, *(each.state if each else None for each in (continued, *map(cache_uses.get, (own, main))))
    )
    if previous is None:
        return ThreadPast(Prediction(ttl=request.ttl, margin=margin), thread, denied_tokens=denied_tokens)
    # Reading a longer prefix renews the shorter ones, so any branch's last use counts.
    used = cache_uses.get(keys.used, previous).at
    idle = None if used is None or conditions.now is None else max(conditions.now - used, 0)
    prediction = Prediction(
        cold=has_expired(idle, previous.ttl, margin),
        idle=idle,
        ttl=previous.ttl,
        margin=margin,
        cached_tokens=previous.cached_tokens,
    )
    may_sweep = (
        conditions.thread.kind.advances
        and not (conditions.observing or request.is_delta)
        # A branch may already go on from a history that was sent before, with thinking bound to it.
        and history.lineage not in cache_uses
        and state.answered < history.depth
        and keys.refused not in cache_uses
    )
    bound = traits_of(request.model).binds_thinking or keys.bound in cache_uses
    return ThreadPast(prediction, replace(thread, at=used), may_sweep, bound, denied_tokens)


def _thread_state(
    conditions: Conditions,
    continued: ThreadState | None,
    latest: ThreadState | None,
    main: ThreadState | None,
) -> ThreadState:
    """The state after the turn that this history continues, so a fork or a rewind keeps its own past."""
    if continued:
        return replace(continued, stood_down=continued.stood_down | (latest.stood_down if latest else {}))
    if latest:  # the history was compacted, and the effects that leaned on it went with it
        return replace(latest, effects={})
    return ThreadState(held_out=main.held_out if main else conditions.launch.held_out)
