"""Turns with a bill that the test states, and conversations billed by the cache model."""

import itertools
import random

from msgspec.structs import replace

from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.summary import summarise
from cgtui.model.cache.prompt_cache import PromptCache
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.memory import InMemory
from cgtui.model.session.record import Decision, TokenCount, TurnRecord
from cgtui.model.session.session import Session, Source, Turn
from cgtui.model.wire.splice import forwarded
from cgtui.model.wire.threads import Thread
from cgtui.model.wire.usage import Usage
from tests.support import ORIGINALS, RATES, exchange, request, user

PRICES = PriceBook()
_ids = itertools.count(1)


def talk(exchanges, opening="Fix the build."):
    """A conversation in which each exchange is a few thousand tokens."""
    messages = [user(opening)]
    for number in range(exchanges):
        messages += exchange(f"line {number} of the output\n" * 400, call_id=f"toolu_{number}")
    return messages


def turn(messages, at=0, *, read=0, written=0, fresh=0, sent=None, **record):
    """`sent` holds fields of the request."""
    asked = request(messages, **(sent or {}))
    usage = Usage(input=fresh, cache_read=read, **{f"cache_write_{asked.ttl or '5m'}": written})
    name = f"msg_{next(_ids)}"
    defaults = {"uid": name, "id": name, "model": asked.model, "started": 1000 + at, "usage": usage}
    return Turn(TurnRecord(**defaults | record), asked)


def removing(total, first=0, component="extract", **fields):
    return Decision(removed={component: TokenCount(total=total, first=first)}, **fields)


def ledger_of(*turns):
    return Ledger(PRICES, turns)


async def played(policy, script):
    """Run `(time, messages[, request fields])` through the engine, and bill what it forwards."""
    engine, cache, session = Engine(InMemory(ORIGINALS)), PromptCache(), Session("played", Source.RECORDED)
    for at, messages, *sent in script:
        made = turn(messages, at, sent=dict(*sent))
        plan = await engine.plan(made.request, Conditions(policy, 1000 + at, Thread(), rates=RATES))
        usage = replace(cache.bill(forwarded(made.request, plan.edits), at).usage, output=50)
        engine.settle(plan, usage)
        session.turns.append(Turn(replace(made.record, usage=usage, decision=plan.decision), made.request))
    return session


def growing(outputs, gaps=None, command="make"):
    """A script with one turn for each output, ten seconds apart but for `gaps` by turn."""
    messages, now = [user("Fix the build.")], 0
    script = [(now, messages)]
    for number, output in enumerate(outputs, 1):
        now += (gaps or {}).get(number, 10)
        messages = [*messages, *exchange(output, command)]
        script.append((now, messages))
    return script


def prose(seed, lines=150):
    """Output that no first-send component shrinks."""
    chance = random.Random(seed)
    return "\n".join(f"item {chance.getrandbits(48):x} has value {chance.random()}" for _ in range(lines))


def session_of(*turns):
    return Session("made", Source.RECORDED, turns=list(turns))


def summary_of(session):
    return summarise(session, Ledger(PRICES, session.turns))
