"""Checks what the levers assume of a provider, with a few small made-up conversations.

Each goes through the engine, so the provider gets just what the proxy would send it.
"""

import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePath
from typing import NamedTuple

import httpx

from cgtui.engine.components.extract import Extract
from cgtui.engine.engine import Engine
from cgtui.engine.levers.cache_ttl import CacheTtl
from cgtui.engine.levers.clear import BETA, CLEAR_THINKING, Clear, Clearing
from cgtui.engine.levers.keep_alive import LONG_PING
from cgtui.engine.levers.runner import LONG_CACHE_BETA, combined
from cgtui.engine.policy import Conditions, Policy
from cgtui.errors import UserError
from cgtui.model.cache.models import traits_of
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money, Rates, usd
from cgtui.model.session.memory import InMemory
from cgtui.model.wire.credentials import Credential
from cgtui.model.wire.jsontext import Json, dumps, loads
from cgtui.model.wire.message import TTL_SECONDS, Ttl
from cgtui.model.wire.reply import Reply, ReplyReader
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.splice import Edits, as_prewarm, splice
from cgtui.model.wire.usage import Usage

_BINDING_BETA = "thinking-binding-controls-2026-08-01"  # has the provider say when it drops thinking
_PUZZLE = "Think it through, then give the number alone: what is the sum of the primes between 310 and 380?"
_THINKING_TOKENS, _REPLY_TOKENS = 2000, 16  # the most that a reply may hold
_SYSTEM_TOKENS = 1000  # beyond the model's least cached prefix, at most
_MARGIN, _TOOL_PROMPT_TOKENS = 1.5, 700  # by which a bill may exceed our estimate
_HELD_REQUESTS = 10
_PAST_5M = TTL_SECONDS["5m"] + 70  # a 5m entry can last about a minute longer
_TIMEOUT_SECONDS = 180


class _Broken(Exception):
    """The provider did not do what a lever assumes."""


class _Unclear(Exception):
    """The model's reply gave a check nothing to go on."""


class Finding(NamedTuple):
    """What came of one check."""

    check: str
    passed: bool | None  # None if it could not be told
    detail: str


@dataclass(slots=True)
class Probe:
    """One run of the checks. With `wait`, it also sits out the 5m cache to see what outlives it."""

    client: httpx.AsyncClient
    upstream: str
    headers: Mapping[str, str] = field(repr=False)  # the API key, and what else the gateway needs
    model: str
    prices: PriceBook
    wait: Callable[[float], Awaitable[None]] | None = None
    spent: Money = 0
    _costliest: Money = 0  # request so far. A gateway may add to each what no estimate can know

    @property
    def rates(self) -> Rates:
        if (rates := self.prices.rates(self.model)) is None:
            raise UserError(
                f"{self.model} is unpriced, so there can be no quote: add it to `prices` in the config"
            )
        return rates

    @property
    def checks(self) -> dict[str, "_Assumption"]:
        return {name: check for name, check in CHECKS.items() if self.wait or not check.optional}

    @property
    def quote(self) -> Money:
        """The most that all the checks can cost, even if nothing is ever read from the cache."""
        system = traits_of(self.model).min_prefix_tokens + _SYSTEM_TOKENS
        return sum(
            check.requests * self._most(system + check.tokens, check.ttl, _REPLY_TOKENS)
            + check.thinks * _THINKING_TOKENS * self.rates.output
            for check in self.checks.values()
        )

    async def check(self, name: str) -> Finding:
        """Raises `UserError` if the provider cannot be asked, which says nothing of the assumption."""
        try:
            return Finding(name, True, await CHECKS[name].run(self))
        except _Broken as broken:
            return Finding(name, False, str(broken))
        except _Unclear as unclear:
            return Finding(name, None, str(unclear))

    async def post(self, raw: bytes, betas: tuple[str, ...], *, plain: bool = False) -> Reply:
        """A billed reply. A `plain` request holds nothing in doubt, so its refusal is no finding."""
        request = RequestReader().read(raw).request
        most = self._most(request.tokens, request.ttl, request.params["max_tokens"])
        if self.spent + max(most, self._costliest * _MARGIN) > self.quote:
            raise UserError(f"stopped at ${usd(self.spent):.2f}, since one more request could pass the quote")
        headers = {**self.headers, "anthropic-version": "2023-06-01", "content-type": "application/json"}
        headers |= {"anthropic-beta": ",".join(dict.fromkeys(betas))} if betas else {}
        try:
            response = await self.client.post(
                f"{self.upstream}/v1/messages", content=raw, headers=headers, timeout=_TIMEOUT_SECONDS
            )
        except (httpx.HTTPError, UnicodeError) as error:  # only its kind, since some quote a header
            raise UserError(f"no reply from {self.upstream} ({type(error).__name__})") from None
        reader = ReplyReader({})
        reader.feed(response.content)
        reply = reader.finish()
        cost = (reply.usage and self.prices.cost(self.model, reply.usage)) or 0
        self.spent, self._costliest = self.spent + cost, max(self._costliest, cost)
        if response.status_code != 200 or reply.error or reply.usage is None:
            said = reply.error or "no usage in the reply"
            for secret in Credential.of(self.headers).secrets:
                said = said.replace(secret, "(the key)")
            complaint = f"status {response.status_code}: {' '.join(said.split())[:200]}"
            if response.status_code == 400 and not plain:
                raise _Broken(complaint)
            raise UserError(f"{self.upstream} answered with {complaint}")
        if b'"thinking_dropped"' in response.content or b'"thinking_mismatch_allowed"' in response.content:
            raise _Broken("the provider took the earlier thinking as bound to another conversation")
        return reply

    def _most(self, tokens: int, ttl: Ttl | None, output: int) -> Money:
        return (
            round(tokens * _MARGIN + _TOOL_PROMPT_TOKENS) * self.rates.write(ttl) + output * self.rates.output
        )


class _MadeUpHistory:
    """A history that is shaped like the client's, and that nothing has cached yet."""

    def __init__(self, probe: Probe, policy: Policy) -> None:
        self._probe, self._policy, self._engine = probe, policy, Engine(InMemory(PurePath("/originals")))
        traits, self._ids = traits_of(probe.model), count()
        self.signs = traits.binds_thinking
        self._system = f"Probe {secrets.token_hex(8)}. Never call a tool. " + "word " * (
            traits.min_prefix_tokens + 400
        )
        self._messages: list[Json] = [_said("user", "Build the project.")]
        self._sent: tuple[bytes, tuple[str, ...]] = b"", ()
        self.now = time.time()  # only the engine reads this clock

    def add_result(self, output: str, tool: str = "Bash") -> None:
        id = f"toolu_probe{next(self._ids):04}"
        self._messages += [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": id, "name": tool, "input": {"command": id}}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]},
            _said("assistant", "It ran."),
            _said("user", "Say ok."),
        ]

    async def think(self) -> Usage:
        """Have the model reply with thinking, which is then signed over all that came before."""
        self._messages[-1]["content"] = _said("user", _PUZZLE)["content"]
        reply = await self._send(_THINKING_TOKENS, plain=True)
        blocks = reply.message.content if reply.message else []
        if self.signs and not (
            reply.stop_reason == "end_turn" and any("signature" in each for each in blocks)
        ):
            raise _Unclear("the model gave no whole reply with signed thinking; try again")
        self._messages += [
            {"role": "assistant", "content": blocks} if self.signs else _said("assistant", "ok"),
            _said("user", "Go on."),
        ]
        return _billed(reply)

    async def send(self) -> Usage:
        return _billed(await self._send(_REPLY_TOKENS))

    async def ping(self, ttl: Ttl | None = None) -> Usage:
        raw, betas = self._sent
        if ttl:
            raw, betas = splice(RequestReader().read(raw), Edits(ttl=ttl)), (*betas, LONG_CACHE_BETA)
        return _billed(await self._probe.post(as_prewarm(raw), betas))

    async def _send(self, max_tokens: int, *, plain: bool = False) -> Reply:
        mark, messages = {"type": "ephemeral"}, loads(dumps(self._messages))
        messages[-1]["content"][-1]["cache_control"] = mark
        tools = ({"name": name, "input_schema": {"type": "object"}} for name in ("Bash", "Skill"))
        thinking = {
            "thinking": {"type": "adaptive"},
            "context_management": {"edits": [{"type": CLEAR_THINKING, "keep": "all"}]},
        }
        fields = {
            "model": self._probe.model,
            "max_tokens": max_tokens,
            "stream": True,
            "tools": list(tools),
            "system": [{"type": "text", "text": self._system, "cache_control": mark}],
            "messages": messages,
        }
        body = RequestReader().read(dumps(fields | thinking if self.signs else fields))
        plan = await self._engine.plan(
            body.request, Conditions(self._policy, self.now, rates=self._probe.rates)
        )
        betas = (BETA, _BINDING_BETA) * self.signs + combined(plan.levers).betas
        self._sent = splice(body, plan.edits), betas
        reply = await self._probe.post(*self._sent, plain=plain)
        self._engine.settle(plan, reply.usage)
        return reply


async def _forms(probe: Probe) -> str:
    talk = _MadeUpHistory(probe, Policy((Extract.model_validate({}),)))
    talk.add_result("\n".join(["building", *["waiting for the lock on the build directory"] * 100, "done"]))
    first = await talk.think()
    _expect_hit(await talk.send(), first, "the request after a shortened result")
    return "a shortened result was replayed" + " under signed thinking" * talk.signs + ", and the cache hit"


async def _cache_ttl(probe: Probe) -> str:
    talk = _MadeUpHistory(probe, Policy(levers=(CacheTtl().changed({("cache_ttl", "main"): "1h"}),)))
    first = await talk.send()
    if first.cache_write_5m or not first.cache_write_1h:
        raise _Broken(f"{first.cache_write_1h:,} of {first.prompt:,} tokens were written for 1h")
    if probe.wait:
        await probe.wait(_PAST_5M)
    _expect_hit(await talk.send(), first, "a request after six minutes" if probe.wait else "the next request")
    return "5m marks switched to 1h were billed so, and " + (
        "outlived five minutes" if probe.wait else "read"
    )


async def _keep_alive(probe: Probe) -> str:
    talk = _MadeUpHistory(probe, Policy())
    first = await talk.send()
    if probe.wait:
        await probe.wait(_PAST_5M / 2)
    ping = await talk.ping()
    _expect_hit(ping, first, "the ping")
    if ping.output:
        raise _Broken(f"the ping was billed {ping.output:,} tokens of output")
    if probe.wait:
        await probe.wait(_PAST_5M / 2)
        _expect_hit(await talk.send(), first, "a request three minutes after the ping")
    return "a ping read the cache, " + "renewed it, " * bool(probe.wait) + "and was billed no output"


async def _long_ping(probe: Probe) -> str:
    assert probe.wait is not None
    talk = _MadeUpHistory(probe, Policy())
    first = await talk.send()
    ping = await talk.ping("1h")
    _expect_hit(ping, first, "a ping with a 1h mark")
    if ping.cache_write:
        raise _Broken(f"a ping with a 1h mark was billed for writing {ping.cache_write:,} tokens")
    await probe.wait(_PAST_5M)
    _expect_hit(await talk.send(), first, "a request six minutes after a ping with a 1h mark")
    return "one ping with a 1h mark extended a 5m entry, at the price of a read"


async def _clear(probe: Probe) -> str:
    talk = _MadeUpHistory(
        probe, Policy(levers=(Clear(clear=Clearing(enabled=True, keep_last=3, min_tokens=1)),))
    )
    for number in range(8):
        talk.add_result(_log(number))
    await talk.think()
    talk.now += _PAST_5M
    talk.add_result("ok")
    before = first = await talk.send()
    if not first.cleared_uses:
        raise _Broken("the provider reported no cleared result")
    for number in range(1, _HELD_REQUESTS):
        # The provider may count short results and excluded tools in another way than the lever does.
        talk.add_result("ok" if number == 3 else _log(number), "Skill" if number == 6 else "Bash")
        usage = await talk.send()
        if usage.cleared_uses != first.cleared_uses:
            raise _Broken(
                f"the cleared set moved from {first.cleared_uses} tool uses to {usage.cleared_uses}"
            )
        _expect_hit(usage, before, "a request with the same cleared set")
        before = usage
    return (
        f"{first.cleared_uses} cleared results stood still for {_HELD_REQUESTS} requests, and the cache hit"
    )


def _expect_hit(usage: Usage, before: Usage, what: str) -> None:
    if not before.cached:
        raise _Broken("the provider cached nothing")
    if usage.cache_read < before.cached:
        raise _Broken(f"{what} read {usage.cache_read:,} of {before.cached:,} cached tokens")


def _billed(reply: Reply) -> Usage:
    assert reply.usage is not None
    return reply.usage


def _said(role: str, text: str) -> Json:
    return {"role": role, "content": [{"type": "text", "text": text}]}


def _log(number: int) -> str:
    return "\n".join(f"compiled module {number} part {part} without a warning" for part in range(6))


class _Assumption(NamedTuple):
    run: Callable[[Probe], Awaitable[str]]  # says what it saw, or raises `_Broken`
    otherwise: str  # what to do if it fails
    requests: int
    tokens: int  # of its messages, at most
    thinks: bool = False
    ttl: Ttl = "5m"
    optional: bool = False  # a lever gains from it, but does not assume it. It can be checked only by waiting


CHECKS = {
    "forms": _Assumption(
        _forms, "Use `preset: off` with this provider.", 2, 500 + _THINKING_TOKENS, thinks=True
    ),
    "cache_ttl": _Assumption(_cache_ttl, "Leave `cache_ttl` off.", 2, 100, ttl="1h"),
    "keep_alive": _Assumption(_keep_alive, "Leave `keep_alive` off.", 3, 100),
    LONG_PING: _Assumption(_long_ping, "Pings keep their 5m marks.", 3, 100, ttl="1h", optional=True),
    "clear": _Assumption(
        _clear, "Leave `clear` off.", 1 + _HELD_REQUESTS, 3500 + _THINKING_TOKENS, thinks=True
    ),
}
