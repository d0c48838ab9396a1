"""Sessions to replay: with stated bills, or played through the engine against the cache model."""

from typing import NamedTuple

from cgtui.advice.arm import Arm
from cgtui.advice.rewriter import EngineRewriter
from cgtui.advice.what_if import Baseline, what_if
from cgtui.engine.config.load import config_from
from cgtui.ledger.traffic import Traffic
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Source, Turn
from cgtui.model.session.tracing import trace_of
from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.usage import Usage
from tests.history.scribe import START, Scribe, call, result
from tests.ledger.rehearsal import Rehearsal
from tests.support import MODEL, body, exchange, noisy_log, user

PRICES = PriceBook()
UNBOUND = "claude-opus-4-8"
# Picodollars a token on `MODEL`, from the price list.
READ, WRITE, WRITE_1H, OUTPUT = 200_000, 5_000_000, 8_000_000, 20_000_000
SWEEPS = {"pipeline": ["mask"], "sweep": {"cold": True, "break_even": True}}


def arm(**settings):
    return config_from(settings, None if "pipeline" in settings or "preset" in settings else "off")


class Bill(NamedTuple):
    costs: list  # by step
    steps: list  # as simulated
    decisions: list
    compactions: int
    pings: int

    @property
    def total(self):
        return sum(self.costs)


def bill(session, as_model=None, as_client=None, probed=(), **settings):
    """One arm, with all that it did."""
    traffic, policy = Traffic.of(trace_of(session), PRICES, as_model), arm(**settings).policy()
    subscription = as_client == "subscription" or any(turn.record.subscription for turn in session.turns)
    own = Baseline(arm(), PRICES, as_client).setup
    with EngineRewriter.running(session, traffic, policy) as rewriter:
        run = Arm(traffic, policy, own, subscription, frozenset(probed), rewriter)
        run.run()
    decisions = [turn.record.decision for turn in rewriter.replayed.values()]
    return Bill([*run.costs.values()], [*run.simulated.values()], decisions, run.compactions, run.pings)


def cost(sessions, as_client=None, with_text=False, **settings):
    """What the sessions cost under these settings, by the call that every screen makes."""
    return what_if(sessions, Baseline.of(arm(**settings), as_client), {}, with_text=with_text).baseline


def source_file(seed, lines=150):
    """Output that no first-send component shrinks."""
    return "\n".join(f"total_{seed}_{line} = price({line * seed}) + {line}" for line in range(lines))


class Invoice:
    """A session whose every bill the test states."""

    def __init__(self, model=MODEL, ttl="5m", opening="Fix the build.", **fields):
        self.session, self.now = Session("invoice", Source.WIRE), START
        self._messages, self._reader = [user(opening)], RequestReader()
        self._model, self._ttl, self._fields = model, ttl, fields

    def turn(self, *messages, read=0, write=0, output=0, after=10, **record):
        self.now += after
        self._messages += messages
        request = self._reader.read(
            dumps(body(self._messages, self._model, self._ttl, **self._fields))
        ).request
        usage = Usage(cache_read=read, output=output, **{f"cache_write_{self._ttl}": write})
        uid = f"turn-{len(self.session.turns)}"
        record = TurnRecord(uid=uid, model=self._model, started=self.now, usage=usage, **record)
        self.session.turns.append(Turn(record, request))
        return self

    def restart(self):
        """The history is a summary from now on."""
        self._messages = [user("The summary.")]
        return self

    def grow(self, turns, by, start=20_000):
        """Every turn reads all that the one before it left."""
        self.turn(write=start)
        for number in range(turns - 1):
            self.turn(*exchange("ok"), read=start + number * by, write=by)
        return self


def script(pauses=(), turns=14, model=UNBOUND, thinking=False, ttl="5m"):
    """Requests, each with the wait before it. Noisy logs and source files alternate."""
    reader, messages, requests = RequestReader(), [user("Fix the build.")], []
    for number in range(turns):
        requests.append(
            (reader.read(dumps(body(messages, model, ttl))).request, 900 if number in pauses else 10)
        )
        asked, answer = exchange(source_file(number) if number % 2 else noisy_log(number), f"step {number}")
        if thinking:
            asked["content"].insert(
                0, {"type": "thinking", "thinking": "", "signature": f"{number:04}" * 400}
            )
        messages += [asked, answer]
    return requests


def played(requests, **settings):
    """The session that the proxy would have recorded under these settings."""
    rehearsal = Rehearsal(arm(**settings).policy())
    for request, wait in requests:
        rehearsal.send(request, wait)
    return rehearsal.session


def transcript(folder, name="s1", turns=30, by=12_000, model=MODEL, at=START, noisy=1, pauses=(), pause=900):
    """A file whose context grows by `by` tokens a turn, and whose first results are noisy logs."""
    scribe, context = Scribe(name, at), 0
    scribe.user("Fix the build.")
    for number in range(turns):
        write = by if number else 20_000
        if number in pauses:
            write, context = context + write, 0
        usage = {"input_tokens": 1, "cache_read_input_tokens": context, "cache_creation_input_tokens": write}
        scribe.reply(
            f"msg_{name}_{number}", call(f"{name}_{number}"), usage=usage, model=model, stop="tool_use"
        )
        scribe.at += pause * (number + 1 in pauses)
        scribe.user(result(f"{name}_{number}", noisy_log(number) if number < noisy else "ok"))
        context += write
    return scribe.save(folder / f"{name}.jsonl")
