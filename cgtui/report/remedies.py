"""What to do about a cache miss or a refusal."""

from cgtui.engine.levers.contract import Expiry
from cgtui.engine.levers.registry import LEVERS
from cgtui.ledger.misses import Miss, Party, ThinkingRefusal
from cgtui.model.cache.difference import Cause
from cgtui.model.cache.models import caches_by_itself
from cgtui.model.wire.message import TTL_SECONDS

REMEDIES = {
    Cause.MODEL: "Each model has its own cache: switch just after /compact or /clear.",
    Cause.TOOLS: "Change tools and MCP servers between sessions, or just after /compact.",
    Cause.SYSTEM: "Change instructions between sessions, or just after /compact.",
    Cause.SETTINGS: "Set thinking, effort and fast mode at the start, or just after /compact.",
    Cause.MESSAGE: "Nothing: the client rewrote its own history, which no lever prevents.",
    Cause.LOOK_BACK: "Ask for fewer tool calls at once: the cache is sought only so far back.",
    Cause.UNKNOWN: "Nothing yet. Under `cgtui claude`, most causes can be seen.",
}
_BEFORE_A_BREAK = "Run /compact before a long break, or /clear after it."
_OF_AUTOMATIC_CACHES = REMEDIES | {
    Cause.IDLE: _BEFORE_A_BREAK,
    Cause.UNKNOWN: "Nothing: the provider decides what it keeps.",
}
_OUR_CHANGE = "If a sweep did this, `sweep.break_even: false` stops it."


def remedy(item: Miss | ThinkingRefusal, switches_key: str = "") -> str:
    """A sentence of advice. A lever that helps is named with the key that lists it, or with its setting."""
    decisions = item.record.decision.levers if isinstance(item, Miss) else ()
    if item.finding.by is Party.CGTUI:
        name = next((each.lever for each in decisions if each.effect and each.effect.hidden_tokens), None)
        return (
            f"This is charged to the `{name}` lever. Turn that off if it loses money."
            if name
            else _OUR_CHANGE
        )
    if isinstance(item, Miss) and caches_by_itself(item.record.model):
        return _OF_AUTOMATIC_CACHES[item.finding.cause]
    if isinstance(item, ThinkingRefusal) or item.finding.cause is not Cause.IDLE:
        return REMEDIES[item.finding.cause]
    usage, is_subagent = item.record.usage, item.record.thread.is_subagent
    is_long = (item.idle or 0) >= TTL_SECONDS["1h"]
    expiry = Expiry(is_long, item.tokens, bool(usage and usage.cache_write_1h), is_subagent)
    if expiry.on_long_cache and not is_long:
        return "Nothing: the cache now lasts an hour, which outlasts such a pause."
    asked = {each.lever for each in decisions}
    for name, lever in LEVERS.items():
        if found := lever.remedy(expiry):
            setting, how = found
            if name in asked and not is_subagent:
                return f"Nothing more: {name} acts once that pays." + (
                    " Or /compact before a long break." if is_long else ""
                )
            place = f"key {switches_key}" if switches_key and not is_subagent else f"`{setting}`"
            return f"Turn on {name} ({place}){how}"
    return _BEFORE_A_BREAK
