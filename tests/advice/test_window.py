import os

import pytest

from cgtui.advice.comparison import Saving
from cgtui.advice.profile import WINDOWS, best_window, daily_profile
from cgtui.engine.config.settings import Config
from cgtui.ledger.next_turn import next_turn_cost
from cgtui.ledger.traffic import Traffic
from cgtui.model.client import USUAL_WINDOW, CompactionSizes
from cgtui.model.session.session import Event
from cgtui.model.session.tracing import trace_of
from cgtui.model.wire.threads import Thread, ThreadKind
from cgtui.paths import claude_dir
from tests.advice.sessions import OUTPUT, PRICES, READ, WRITE, Invoice, bill, transcript
from tests.support import exchange, user

SIZES = CompactionSizes()


def test_a_compaction_costs_the_summary_call_the_rewrite_and_the_rereading():
    session = Invoice().grow(7, by=20_000).session
    arm, head = bill(session, compaction_window="100k"), session.turns[0].request.head_size.modern
    after = 20_000 + 16_000 + 19_000
    summary_call = 80_000 * READ + 20_000 * WRITE + 7000 * OUTPUT
    assert arm.compactions == 1
    assert arm.costs[3:] == [
        60_000 * READ + 20_000 * WRITE,
        summary_call + head * READ + (after - head) * WRITE + 3 * after * READ,
        after * READ + 20_000 * WRITE,
        (after + 20_000) * READ + 20_000 * WRITE,
    ]


def test_a_compaction_on_the_last_turn_is_a_loss():
    session = Invoice().grow(5, by=20_000).session
    assert bill(session, compaction_window="100k").total > bill(session).total


def test_a_window_below_what_a_summary_leaves_does_not_compact_every_turn():
    assert bill(Invoice().grow(10, by=1000, start=90_000).session, compaction_window="80k").compactions == 0


def test_a_context_that_really_shrank_is_never_replayed_below_its_smallest():
    invoice = Invoice().grow(6, by=20_000).turn(*exchange("ok"), write=25_000)
    assert bill(invoice.session, compaction_window="100k").steps[-1].usage.context == 20_000


def test_the_components_go_on_working_after_an_added_compaction():
    session = (
        Invoice().grow(6, by=20_000).turn(*exchange("same line\n" * 900), read=120_000, write=5000).session
    )
    alone = bill(session, compaction_window="100k")
    both = bill(session, pipeline=["extract"], compaction_window="100k")
    assert both.costs[:-1] == alone.costs[:-1]
    assert alone.costs[-1] - both.costs[-1] == both.steps[-1].sent.removed * WRITE > 0


def test_the_clients_own_compactions_count_by_their_number():
    def sizes(compactions):
        session = Invoice().grow(8, by=20_000).session
        for number in range(compactions):
            session.turns += (
                Invoice(opening=f"Summary {number}").grow(8, by=30_000, start=76_000).session.turns
            )
        return Traffic.of(trace_of(session), PRICES).sizes

    assert sizes(0) == SIZES
    assert [sizes(count).kept for count in (1, 4)] == [(4 * 16_000 + 56_000) // 5, (16_000 + 56_000) // 2]


def curve(**gains):
    return {each: Saving(gains.get(f"k{each // 1000}", 0)) for each in WINDOWS}


def test_a_fixed_window_is_the_largest_window_that_gets_most_of_the_gain():
    assert best_window(curve(k100=100, k125=95, k150=90, k175=89, k200=70)) == 150_000
    assert best_window(curve(k80=-5)) == USUAL_WINDOW
    assert best_window(curve(k80=-5, k200=-1)) is None


def test_the_profile_is_learnt_from_the_history_once_a_day(home):
    assert daily_profile(home, Config()).window == USUAL_WINDOW
    path = transcript(claude_dir() / "projects" / "shop", turns=120, by=1200)
    assert (learnt := daily_profile(home, Config()).window) < 150_000
    path.unlink()
    assert daily_profile(home, Config()).window == learnt
    os.utime(home.data_dir / "profile.json", (0, 0))
    assert daily_profile(home, Config()).window == USUAL_WINDOW


def test_the_outlook_prices_the_next_turn_warm_cold_and_compacted():
    invoice = Invoice().turn(write=20_000).turn(*exchange("ok"), read=20_000, write=280_000, output=500)
    seen = next_turn_cost(invoice.session, PRICES)
    assert seen.expires_at == invoice.now + 300
    assert seen.next_turn == 300_000 * READ + 500 * WRITE
    assert seen.cold_turn == 300_500 * WRITE
    assert seen.cold_after_compacting == seen.next_turn + 7000 * OUTPUT + 55_000 * (WRITE + 3 * READ)
    assert seen.worth_compacting_before_expiry


def test_a_compact_repays_when_replay_says_that_it_does():
    invoice = Invoice().turn(write=2000).turn(*exchange("ok"), read=2000, write=148_000)
    turns = next_turn_cost(invoice.session, PRICES).repays_after
    invoice.turn(user("go on"), read=150_000, write=1)
    for _ in range(turns + 3):
        invoice.turn(*exchange("ok"), read=150_001, write=0)
    was, now = bill(invoice.session).costs, bill(invoice.session, compaction_window=150_001).costs
    repaid = next(count for count in range(1, len(was)) if sum(now[2 : 2 + count]) <= sum(was[2 : 2 + count]))
    assert repaid == turns


@pytest.mark.parametrize("invoice", [Invoice(), Invoice("unknown-model").turn(write=5)])
def test_there_is_no_outlook_without_a_priced_turn(invoice):
    assert next_turn_cost(invoice.session, PRICES) is None


@pytest.mark.parametrize("source", ["capture", "transcript"])
def test_once_the_user_has_compacted_the_outlook_stops_advising_it(source):
    invoice = Invoice().grow(2, by=280_000)
    if source == "capture":
        invoice.turn(user("Summarise."), read=300_000, thread=Thread(kind=ThreadKind.COMPACTION))
    else:
        invoice.session.events.append(Event(at=invoice.now + 10, kind="compaction", text="manual"))
    seen = next_turn_cost(invoice.session, PRICES)
    assert (seen.cold_turn, seen.repays_after) == (36_000 * WRITE, None)
    assert not seen.worth_compacting_before_expiry


def test_a_small_context_is_not_worth_compacting():
    seen = next_turn_cost(Invoice().grow(3, by=1000).session, PRICES)
    assert seen.repays_after is None
    assert not seen.worth_compacting_before_expiry
