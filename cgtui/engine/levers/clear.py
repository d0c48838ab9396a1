"""The lever that has the provider leave old tool results out of the prompt.

The provider takes no list of results, only how many of the newest to keep. A fixed number would clear
one more on every turn, and lose the cache each time. So the numbers grow with the history, and the set
stands still. The provider's way of counting is not documented, which is why every reply is checked.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import Field

from cgtui.engine.components.contract import Declined, Gate, Settings
from cgtui.engine.components.mask import Mask
from cgtui.engine.levers.contract import UNTRIED, Access, Lever, Moment, Situation, UserProfile, Variant
from cgtui.model.cache.expiry import has_expired
from cgtui.model.cache.prefix import THINKING, Media, is_cached, settings_of
from cgtui.model.client import RESERVE_TOKENS
from cgtui.model.session.levers import Effect
from cgtui.model.text import tokens
from cgtui.model.wire.jsontext import Json, digest, dumps
from cgtui.model.wire.message import Block, ToolCall, as_blocks
from cgtui.model.wire.request import Request
from cgtui.model.wire.tokens import size_of_block
from cgtui.model.wire.usage import Usage

CACHE_WARM = Gate("cache_warm", "Clearing waits for an expired cache.")
LITTLE_TO_CLEAR = Gate("little_to_clear", "Less than `min_tokens` would go.")
NEAR_LIMIT = Gate("near_limit", "The whole history nears the model's limit, so the client must see its size.")
CLIENT_CLEARS = Gate("client_clears", "The client already has the provider manage its history.")
LET_GO = Gate("let_go", "It is off, and the cache has expired.")

BETA = "context-management-2025-06-27"
CLEAR_USES, CLEAR_THINKING = "clear_tool_uses_20250919", "clear_thinking_20251015"
SHORT_RESULT = 64  # characters. Claude Code's own use of the edit does not count a shorter result

# Shares of the model's limit. Letting go rewrites a warm cache, so no new set starts close to it.
_LAST_START, _LAST_HELD = 0.6, 0.75
_SLACK = 3  # tool uses by which the provider may count fewer than we do, and still clear
# What is left of a cleared tool use.
_STAYS = size_of_block({"type": "tool_use", "name": "Read", "input": {}}) + size_of_block(
    {"type": "tool_result", "content": "[cleared]"}
)
_LOST = 0.2  # of the cached prefix; less is a client redoing its tail


class Clearing(Settings):
    enabled: bool = False
    """Turn it on."""
    thinking: bool = False
    """Clear old thinking too. `cgtui probe` does not try this."""
    keep_last: int = Field(default=10, ge=1)
    """How many new results stay."""
    min_tokens: int = Field(default=20_000, ge=1)
    """The least that is worth clearing."""
    keep_tools: tuple[str, ...] = (*Mask.model_fields["keep_tools"].default, "ToolSearch")
    """Tools whose results always stay."""


class _ClearableUse(NamedTuple):
    key: str  # of its result
    tokens: int  # that clearing it frees
    counts: bool  # towards the edit's numbers


class _ClearedSet(NamedTuple):
    """What is being held still. It is the effect's memo, so never rename a field."""

    through: int = 0  # the oldest tool uses, those that stay included
    tokens: int = 0  # as estimated
    loops: int = 0  # tool loops that had thinking when the set was made; 0 if thinking stays
    # What the provider said that it cleared, once it has.
    uses: int = 0
    thinking_turns: int = 0
    # Of the latest request.
    whole: int = 0  # its tokens with nothing cleared
    head: int = 0  # a digest of all but its messages
    at: int = 0
    expected: int = 0  # the tokens that were cached before it

    @classmethod
    def of(cls, effect: Effect | None) -> "_ClearedSet":
        return cls(**{name: effect.memo.get(name, 0) for name in cls._fields}) if effect else cls()


class Clear(Lever):
    """Has the provider leave out old tool results and their inputs, once the cache has expired anyway.

    Signed thinking stays valid. Later requests leave out the same results, so they hit the cache. If you turn
    it off, they come back at the next expiry. It is untried live until `cgtui probe` passes.
    """

    name = "clear"
    title = "Clear old results on a cold cache"
    tradeoff = "The agent must read again whatever it still needs, and no file holds the original."
    gates = (CACHE_WARM, LITTLE_TO_CLEAR, NEAR_LIMIT, CLIENT_CLEARS, LET_GO)
    moment = Moment.REQUEST
    needs = Access.WIRE
    needs_text = needs_probe = True
    lingers = True  # letting go of a warm set would write the whole history again
    turned_on_by = {("clear", "enabled"): True}

    clear: Clearing = Field(default_factory=Clearing.model_construct)

    def decide(self, situation: Situation) -> Effect | Declined:
        request, state = situation.request, situation.state
        assert request is not None
        if request.clears_results or request.is_delta or "compaction" in request.params:
            return CLIENT_CLEARS()
        held, whole = self._held(situation), situation.context
        # A side question or a compaction reads its thread's cache, so it takes the set as it finds it.
        advances = situation.thread.kind.advances
        reopens = advances and situation.cold
        if not (held.through or reopens):
            return CACHE_WARM()
        if reopens and (situation.observing or not self.on):
            return LET_GO()
        if held.through and request.tokens >= state.estimate:  # then the context comes from the last bill
            whole += state.usage.cleared_tokens or held.tokens
        head = _head(request)
        limit = situation.launch.limit_for(request.model, held.whole if held.head == head else state.context)
        if advances and whole >= limit * (_LAST_HELD if held.through else _LAST_START):
            return NEAR_LIMIT(f"{tokens(whole)} of {tokens(limit)}")
        excluded = _excluded(state.effects[self.name]) if held.through else self.clear.keep_tools
        if reopens and whole < limit * _LAST_START:
            larger = self._largest(request, situation.pointers)
            if larger.tokens - held.tokens >= self.clear.min_tokens:
                held, excluded = larger, self.clear.keep_tools
            elif not held.through:
                return LITTLE_TO_CLEAR(f"{larger.tokens:,} < {self.clear.min_tokens:,} tokens")
        held = held._replace(
            whole=whole,
            head=head,
            at=int(situation.now or 0),
            expected=state.usage.cached,
        )
        return Effect(
            params={"context_management": _edits(request, held, excluded)},
            betas=(BETA,),
            hidden_tokens=held.tokens,
            own_window=situation.launch.own.window or limit - RESERVE_TOKENS,
            memo=held._asdict(),
            note=f"about {tokens(held.tokens)} cleared",
        )

    def check(self, effect: Effect, situation: Situation, usage: Usage) -> str:
        state, sent = situation.state, _ClearedSet.of(effect)
        before = _ClearedSet.of(state.effects.get(self.name))
        if usage.incomplete:  # the provider reports its edits last
            return ""
        if (sent.through, sent.tokens) != (before.through, before.tokens):
            return "" if hidden_tokens(effect, usage) else "the provider cleared nothing"
        if sent.uses and usage.cleared_uses != sent.uses:
            return f"the cleared set moved from {sent.uses} tool uses to {usage.cleared_uses}"
        if sent.uses and sent.loops and usage.cleared_thinking != sent.thinking_turns:
            return f"the cleared thinking moved from {sent.thinking_turns} turns to {usage.cleared_thinking}"
        should_hit = sent.head == before.head and not has_expired(sent.at + 1 - before.at, state.ttl)
        # Any conversation misses now and then, and standing down would cost a larger rewrite.
        by_chance = sent.uses and _read_enough(state.usage, before.expected)
        if should_hit and not by_chance and not _read_enough(usage, sent.expected):
            return f"the cache was lost: {usage.cache_read:,} of {sent.expected:,} tokens were read"
        return ""

    def variants(self, profile: UserProfile) -> Iterable[Variant]:
        tradeoff = "" if self.name in profile.probed else f"{UNTRIED} {self.tradeoff}"
        return [Variant(self.name, self.title, self.turned_on_by, tradeoff, recommendable=False)]

    def _held(self, situation: Situation) -> _ClearedSet:
        held, usage = _ClearedSet.of(situation.state.effects.get(self.name)), situation.state.usage
        if held.through and not held.uses:
            return held._replace(uses=usage.cleared_uses, thinking_turns=usage.cleared_thinking)
        return held

    def _largest(self, request: Request, pointers: Mapping[str, str]) -> _ClearedSet:
        """All but the newest, unless that would clear a result at which a remaining one points."""
        uses = list(_tool_uses(request, self.clear.keep_tools))
        counted = [use for use in uses if use.counts]
        number = {use.key: at for at, use in enumerate(counted)}
        cleared = len(counted) - self.clear.keep_last
        spans = ((number[to], number.get(of, len(counted))) for of, to in pointers.items() if to in number)
        for target, pointer in sorted(spans, reverse=True):
            if target < cleared <= pointer + _SLACK:
                cleared = target
        if cleared <= 0:
            return _ClearedSet()
        loops = _thinking_by_loop(request) if self.clear.thinking and _may_clear_thinking(request) else []
        tokens = sum(use.tokens for use in counted[:cleared]) + sum(map(sum, loops[:-1]))
        return _ClearedSet(uses.index(counted[cleared]), tokens, len(loops))


def hidden_tokens(effect: Effect, usage: Usage) -> int:
    """What the provider left out: its own count, or where that is missing, ours if the bill bears it out."""
    shrank = usage.context < _ClearedSet.of(effect).whole - effect.hidden_tokens / 4
    return usage.cleared_tokens or effect.hidden_tokens * shrank


def _edits(request: Request, held: _ClearedSet, excluded: Sequence[str]) -> Json:
    """The request's `context_management`, with ours among the client's own edits."""
    uses = list(_tool_uses(request, excluded))
    total, kept = (sum(use.counts for use in part) for part in (uses, uses[held.through :]))
    ours = {
        "type": CLEAR_USES,
        "trigger": {"type": "tool_uses", "value": total - 1 - min(_SLACK, (total - kept) // 4)},
        "keep": {"type": "tool_uses", "value": kept},
        "exclude_tools": list(excluded),
        "clear_tool_inputs": True,
    }
    edits = request.context_edits
    if held.loops and _may_clear_thinking(request):
        keep = {"type": "thinking_turns", "value": _thinking_to_keep(request, held)}
        others = [edit for edit in edits if edit.get("type") != CLEAR_THINKING]
        edits = [{"type": CLEAR_THINKING, "keep": keep}, *others]  # the provider wants it first
    return (request.params.get("context_management") or {}) | {"edits": [*edits, ours]}


def _excluded(effect: Effect) -> Sequence[str]:
    """The tools that a set was made without. The setting may have changed since."""
    return list(effect.params["context_management"]["edits"][-1]["exclude_tools"])


def _tool_uses(request: Request, excluded: Sequence[str]) -> Iterator[_ClearableUse]:
    calls: dict[str, tuple[ToolCall, Block]] = {}
    for message in request.history:
        for position, block in enumerate(message.blocks):
            if block.call:
                calls[block.call.id] = block.call, block
            elif block.type == "tool_result" and (
                found := calls.get(block.result.call_id if block.result else block.identity)
            ):
                call, asked = found
                # A token is a character at least, so most results need not be parsed.
                short = block.size.modern < 2 * SHORT_RESULT and is_short(message.content[position])
                tokens = max((asked.size + block.size - _STAYS).at(request.family), 0)
                yield _ClearableUse(block.identity, tokens, counts=call.name not in excluded and not short)


def is_short(result: Json) -> bool:
    """Whether a `tool_result` holds too little for the provider to count it."""
    parts = as_blocks(result.get("content"))
    return all("text" in part for part in parts) and sum(len(part["text"]) for part in parts) < SHORT_RESULT


def _read_enough(usage: Usage, cached: int) -> bool:
    return usage.cache_read >= cached * (1 - _LOST)


def _head(request: Request) -> int:
    """Equal for two requests unless the client changed something that loses the cached messages."""
    blocks = filter(is_cached, request.tools.blocks + request.system.blocks)
    settings = dumps(settings_of(request, Media()))
    return int(digest(request.model, settings, *(block.digest for block in blocks))[:12], 16)


def _may_clear_thinking(request: Request) -> bool:
    """Not where thinking is off, which is a 400, or where the client clears it by itself."""
    theirs = (edit for edit in request.context_edits if edit.get("type") == CLEAR_THINKING)
    is_off = request.params.get("thinking") == {"type": "disabled"}
    return not is_off and all(edit.get("keep") in ("all", {"type": "all"}) for edit in theirs)


def _thinking_by_loop(request: Request) -> list[list[int]]:
    """For each tool loop that has thinking, the tokens of it in each reply that has some."""
    loops: list[list[int]] = [[]]
    for message in request.history:
        if message.role == "user" and not any(block.type == "tool_result" for block in message.blocks):
            loops.append([])
        elif thoughts := [block for block in message.blocks if block.type in THINKING]:
            loops[-1].append(sum(block.size.at(request.family) for block in thoughts))
    return list(filter(None, loops))


def _thinking_to_keep(request: Request, held: _ClearedSet) -> int:
    """A thinking turn may be a tool loop or one reply. The provider's first report tells which."""
    loops = _thinking_by_loop(request)
    if held.uses and held.thinking_turns != held.loops - 1:
        return max(sum(map(len, loops)) - held.thinking_turns, 1)
    return max(len(loops) - (held.loops - 1), 1)
