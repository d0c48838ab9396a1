"""Whether and when to read a waiting thread's cache, so that it does not expire."""

from cgtui.cache.passes import single_pass
from cgtui.money.rates import DOLLAR, Money, Rates
from cgtui.wire.message import TTL_SECONDS
from cgtui.wire.request import Request
from cgtui.wire.threads import Kind
from cgtui.wire.usage import Usage

# How often a pause that has lasted until a ping ends within the time that the ping buys.
# Of 46 and 32 such pauses in public transcripts, 14 and 3 did.
_CHANCE_OF_RETURN = (0.30, 0.09)
_LEAD_SECONDS = 30
_LEAST_GAIN = DOLLAR // 100


def ping_delay(
    request: Request, usage: Usage, rates: Rates | None, *, kind: Kind, stop_reason: str, sent: int
) -> float | None:
    """Seconds from the start of a thread's last request, or last ping, to its next ping.

    `sent` is how many this pause has had. None means that no more are worth sending.
    """
    waits = kind is Kind.MAIN or (kind is Kind.SUBAGENT and stop_reason == "tool_use")
    if not (waits and rates and request.ttl and sent < len(_CHANCE_OF_RETURN) and _can_prewarm(request)):
        return None
    rewrite = single_pass(usage).cached * (rates.write(request.ttl) - rates.cache_read)
    gain = _CHANCE_OF_RETURN[sent] * rewrite - ping_cost(usage, rates)
    return TTL_SECONDS[request.ttl] - _LEAD_SECONDS if gain >= _LEAST_GAIN else None


def ping_cost(usage: Usage, rates: Rates) -> Money:
    """A ping repeats the request that was billed `usage`, and asks for no output."""
    prompt = single_pass(usage)
    return prompt.cached * rates.cache_read + prompt.input * rates.input


def _can_prewarm(request: Request) -> bool:
    """The provider refuses `max_tokens: 0` beside these, and without them the prefix is another."""
    match request.params:
        case (
            {"thinking": {"type": "enabled"}}
            | {"output_config": {"format": dict()}}
            | {"tool_choice": {"type": "any" | "tool"}}
        ):
            return False
    return not request.is_delta
