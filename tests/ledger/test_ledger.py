import asyncio
import random

import pytest

from cgtui.engine.components.dedup import Dedup
from cgtui.engine.components.extract import Extract
from cgtui.engine.components.mask import Mask
from cgtui.engine.levers.cachesplit import CacheSplit
from cgtui.engine.policy import Policy, SweepSettings
from cgtui.ledger.accounts import PROMPT_TIERS, share_out
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.overrides import PriceOverride
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import DOLLAR, usd
from cgtui.model.services import Completion, ModelCall, Prompt
from cgtui.model.session.record import ComponentDecision, Decision, Form, Result, TokenCount, Trail
from cgtui.model.wire.threads import Thread, ThreadKind
from tests.advice.sessions import bill
from tests.ledger.turns import PRICES, growing, ledger_of, played, prose, removing, talk, turn
from tests.support import RATES, noisy_log

READ, WRITE = RATES.cache_read, RATES.cache_write_5m
FIRST = turn(talk(1), written=23_000)
CALL = ModelCall("extract_llm", "key", "haiku", Prompt("", "", ""), Completion(), cost=DOLLAR, reason="bad")


def after_first(decision, at=10, read=23_000, written=3000, **options):
    return ledger_of(FIRST, turn(talk(2), at, read=read, written=written, decision=decision, **options))


@pytest.mark.parametrize(
    ("options", "first_tier", "replay_tier"),
    [
        ({}, "cache_write_5m", "cache_read"),
        ({"sent": {"ttl": "1h"}}, "cache_write_1h", "cache_read"),
        ({"at": 900, "read": 20_000, "written": 6000}, "cache_write_5m", "cache_write_5m"),
        ({"sent": {"ttl": None}, "read": 0, "written": 0, "fresh": 26_000}, "input", "input"),
    ],
)
def test_removed_tokens_are_worth_the_tier_they_would_have_paid(options, first_tier, replay_tier):
    savings = after_first(removing(1000, first=300), **options).totals.overall.savings
    assert savings.parts == {
        (first_tier, True): (300, 300 * getattr(RATES, first_tier)),
        (replay_tier, False): (700, 700 * getattr(RATES, replay_tier)),
    }


def test_a_cold_token_is_worth_twelve_and_a_half_warm_ones():
    sent = {"model": "claude-opus-4-7"}
    warm, cold = ledger_of(
        turn(talk(1), written=23_000, sent=sent, decision=removing(1000, 1000)),
        turn(talk(2), 10, read=23_000, written=3000, sent=sent, decision=removing(1000)),
        turn(talk(3), 900, written=29_000, sent=sent, decision=removing(1000)),
    ).entries[1:]
    assert cold.saved / warm.saved == 12.5


def test_re_anchoring_150k_tokens_takes_about_93_turns_to_repay():
    # context-guru's $0.71 against $0.0076 a turn imply this rate and 20,000 tokens removed. That
    # counts the whole write. The ledger charges only what the write adds to a read, and gets 86.
    book = PriceBook({"blend": PriceOverride(input=3.8, output=19)})
    sent, messages = {"model": "blend"}, talk(60)
    swept = removing(20_000, component="mask", sweeps=("anchor",))
    before = turn(messages, written=170_000, sent=sent)
    sweep = turn(messages, 10, written=150_000, sent=sent, decision=swept)
    entry = Ledger(book, [before, sweep]).entries[-1]
    assert usd(entry.spend) == pytest.approx(0.71, abs=0.005)
    assert usd(entry.saved) == pytest.approx(0.0076)
    assert entry.spend // entry.saved == 93
    assert entry.overhead // entry.saved == 86


def test_a_failed_turn_saves_nothing_but_its_bill_and_calls_are_charged():
    entry = after_first(removing(1000, 1000, calls=(CALL,)), error="overloaded").entries[-1]
    assert (entry.saved, entry.net) == (0, -DOLLAR)
    assert entry.spend == 23_000 * READ + 3000 * WRITE


def test_what_was_only_observed_is_kept_out_of_the_net():
    overall = after_first(Decision(would_remove={"extract": TokenCount(total=50, first=50)})).totals.overall
    assert (overall.would_save, overall.saved, overall.net) == (50 * WRITE, 0, 0)


def test_an_original_that_is_read_back_is_charged_to_its_component():
    totals = after_first(removing(100, 100, read_back={"extract": TokenCount(total=900, first=900)})).totals
    assert totals.components["extract"].net == -800 * WRITE
    assert totals.net_share < 0


def test_a_miss_that_the_client_caused_is_not_charged_to_a_sweep():
    swept = removing(1000, component="mask", sweeps=("anchor",))
    ours = after_first(swept, read=20_000, written=5000).entries[-1]
    theirs = after_first(swept, read=0, written=25_000, sent={"system": "New rules."}).entries[-1]
    assert ours.saved == 1000 * READ
    assert ours.components["mask"].overhead > 0
    assert (theirs.saved, theirs.overhead) == (1000 * WRITE, 0)


@pytest.mark.parametrize(("at", "shared", "rescued"), [(290, 0, 0), (500, 0, 23_000), (500, 1000, 22_000)])
def test_a_ping_is_overhead_and_earns_only_the_expiry_that_it_prevented(at, shared, rescued):
    first = turn(talk(1), 0, read=shared, written=23_000 - shared)  # another session keeps `shared` warm
    ping = turn(talk(1), 280, read=23_000, thread=Thread(kind=ThreadKind.PING), decision=removing(500))
    ledger = ledger_of(first, ping, turn(talk(2), at, read=23_000, written=3000))
    account = ledger.totals.components["keep_alive"]
    assert account.overhead == ledger.entries[1].spend == 23_000 * READ
    assert ledger.totals.overall.saved == account.saved == rescued * (WRITE - READ)


@pytest.mark.parametrize(("read", "gain"), [(9000, 4000), (5000, 0), (0, 0)])
def test_cachesplit_is_credited_only_when_the_bill_shows_its_read(read, gain):
    step = ComponentDecision(component="cachesplit", result=Result.ACTED)
    decision = Decision(ran=("cachesplit",), split=step, split_gain=4000, split_gain_ends=9000)
    account = ledger_of(turn(talk(1), read=read, written=9000, decision=decision)).totals.overall
    assert account.saved == gain * (WRITE - READ)
    assert account.runs == {"ran": 1, "mutated": 1}


@pytest.mark.parametrize("second", ["two", "one"])
async def test_the_net_of_cachesplit_is_what_the_second_conversation_paid_less(second):
    def opening(at, branch):
        text = f"{prose(1)}\ngitStatus: on branch {branch}\n{prose(2, lines=10)}"
        system = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
        return at, talk(0, f"Fix it at {at}."), {"system": system}

    script = [opening(0, "one"), opening(10, second), opening(900, "three")]
    sessions = [await played(Policy(levers=on), script) for on in ((), (CacheSplit(),))]
    direct, split = (Ledger(PRICES, each.turns) for each in sessions)
    assert [bool(entry.saved) for entry in split.entries] == [False, second == "two", False]
    assert split.totals.overall.net == pytest.approx(direct.totals.spend - split.totals.spend, rel=0.02)
    own, off = [await asyncio.to_thread(bill, sessions[1], pipeline=on) for on in (["cachesplit"], [])]
    assert (own.total, off.total) == (split.totals.spend, pytest.approx(direct.totals.spend, rel=0.002))


def test_real_dollars_stay_apart_from_api_equivalent_savings():
    totals = after_first(removing(1000, 1000, calls=(CALL,)), subscription=True).totals
    assert totals.equivalent_net == 1000 * WRITE
    assert totals.overall.net - totals.equivalent_net == -DOLLAR


def test_an_unpriced_model_has_tokens_but_no_dollars():
    ledger = ledger_of(turn(talk(1), written=500, sent={"model": "mystery"}, decision=removing(10, 10)))
    assert ledger.entries[0].spend is None
    assert (ledger.totals.unpriced, ledger.totals.overall.savings.of()) == ({"mystery"}, (10, 0))


def test_runs_count_turns_and_gates_count_candidates():
    def trail(result, **step):
        steps = (ComponentDecision(component="toon", result=result, tokens=100, **step),)
        return Trail(form=Form(key="key"), tool="Bash", subject="", tokens=100, tokens_after=100, steps=steps)

    trails = (
        *(trail(Result.ACTED, removed=removed) for removed in (20, 60)),
        *[trail(Result.DECLINED, gate="not_json_shaped")] * 2,
        trail(Result.REVERTED),
        trail(Result.DISCARDED),
    )
    account = after_first(Decision(ran=("toon",), frozen_candidates=7, trails=trails)).totals.overall
    assert account.runs == dict.fromkeys(("ran", "acted", "mutated", "reverted", "discarded"), 1)
    assert account.gates == {"cached_prefix": 7, "not_json_shaped": 2}
    assert account.reduction == 0.4


def test_shares_add_up_exactly():
    assert share_out(100, {"a": 1, "b": 1, "c": 1, "none": 0}) == {"a": 33, "b": 33, "c": 34, "none": 0}


SWEEPING = Policy((Dedup(), Extract(), Mask(keep_last=2)), sweep=SweepSettings(cold=True, break_even=True))


@pytest.mark.parametrize("seed", range(4))
async def test_the_net_is_the_difference_between_the_bills_and_every_part_adds_up(seed):
    chance = random.Random(seed)
    outputs = [chance.choice([noisy_log(number), prose(number), prose(-1)]) for number in range(50)]
    script = growing(outputs, gaps={chance.randrange(40, 50): 900})
    direct, ledger = [Ledger(PRICES, (await played(policy, script)).turns) for policy in (Policy(), SWEEPING)]
    overall = ledger.totals.overall
    assert overall.overhead > 0
    assert overall.net == pytest.approx(direct.totals.spend - ledger.totals.spend, rel=0.005)
    assert overall.net == sum(entry.net for entry in ledger.entries)
    assert overall.saved == sum(overall.savings.of(tier).money for tier in PROMPT_TIERS)
    assert ledger.totals.spend == sum(entry.spend for entry in ledger.entries)


async def test_a_sweep_of_a_warm_cache_pays_only_after_some_turns():
    session = await played(SWEEPING, growing([*map(prose, range(14)), *["ok"] * 30]))
    ledger = Ledger(PRICES, session.turns)
    sweep = next(iter(ledger.sweeps.values()))
    entry = ledger.entries[sweep.position]
    assert sweep.cost == entry.overhead > 0
    assert sweep.paid_at == sweep.position + sweep.cost // (sweep.tokens * READ) > sweep.position


def test_a_saving_is_a_share_of_the_bill_without_it():
    totals = after_first(removing(26_000, first=26_000)).totals
    assert totals.total_share == pytest.approx(totals.total_net / (totals.spend + 26_000 * WRITE))


@pytest.mark.parametrize(("status", "unknown"), [(200, 1), (529, 0)])
def test_a_request_with_no_usage_has_an_unknown_cost_unless_it_was_refused(status, unknown):
    assert ledger_of(turn(talk(1), usage=None, status=status)).totals.unbilled == unknown
