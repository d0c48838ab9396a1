"""Replay as today's client, and of sessions that resume another."""

import pytest

from cgtui.advice.what_if import Baseline, what_if
from cgtui.history.corpus import Corpus
from cgtui.ledger.traffic import Traffic
from cgtui.model.session.tracing import trace_of
from tests.advice.sessions import OUTPUT, PRICES, READ, WRITE, WRITE_1H, Invoice, arm, bill, transcript
from tests.support import exchange, user

AFTER_IDLING = (20_000 + 35_000) * (WRITE_1H + 3 * READ)  # the rewrite, and three look-ups


def returning(context, after):
    invoice = Invoice(ttl="1h").turn(write=20_000).turn(*exchange("ok"), read=20_000, write=context - 20_000)
    read = context if after < 3600 else 0
    return invoice.turn(user("Go on."), read=read, write=context + 100 - read, after=after).session


def test_an_api_key_gets_the_5m_cache():
    assert bill(returning(50_000, 900), as_client="api-key").costs[2] == 50_100 * WRITE


def test_a_subscriber_s_client_compacts_a_large_context_before_it_expires():
    session = returning(250_000, 9000)
    summary_call, rewrite = 250_000 * READ + 7000 * OUTPUT, AFTER_IDLING
    assert bill(session, as_client="subscription").costs[2] == summary_call + rewrite
    assert bill(session).compactions == bill(session, as_client="api-key").compactions == 0
    result = what_if(session, Baseline.of(arm(), "subscription"), {})
    assert result.recorded - result.baseline == 250_100 * WRITE_1H - summary_call - rewrite


def test_idle_compaction_lowers_that_size_and_is_paid_for_if_nobody_returns():
    session = returning(120_000, 9000)
    assert bill(session, as_client="subscription").compactions == 0
    assert bill(session, as_client="subscription", idle_compaction="100k").total < bill(session).total
    del session.turns[2:]
    assert bill(session, as_client="subscription", idle_compaction="100k").total > bill(session).total


@pytest.mark.parametrize("settings", [{"compaction_window": "200k"}, {"preset": "max"}])
def test_a_resumed_session_goes_on_from_its_parents_replayed_state(home, tmp_path, settings):
    child = transcript(tmp_path, turns=60, by=8000)
    lines = child.read_text().splitlines(keepends=True)
    parent = tmp_path / "a-parent.jsonl"
    parent.write_text("".join(lines[: len(lines) * 2 // 3]))
    child.touch()
    alone, together = (
        what_if(Corpus.at(home, paths), Baseline.of(arm()), {"arm": arm(**settings)}, with_text=True)
        for paths in ([child], [parent, child])
    )
    assert together.recorded == alone.recorded
    assert (len(together.sessions), together.requests) == (2, alone.requests)
    assert together.saving("arm").money == alone.saving("arm").money > 0
    assert together.total("arm").compactions == alone.total("arm").compactions


def test_a_context_that_really_shrank_gives_back_its_share_of_what_was_summarised():
    invoice = Invoice().grow(9, by=20_000).turn(*exchange("ok"), write=135_000)
    *_, before, last = bill(invoice.session, compaction_window="160k").steps
    assert last.extra == before.extra * 135 // 180 < 0


def test_what_a_miss_still_reads_is_learnt_from_the_threads_real_misses():
    tools = [{"name": "Bash", "description": "Runs it. " * 3000}]
    invoice = (
        Invoice(tools=tools).turn(read=4000, write=16_000).turn(*exchange("ok"), read=20_000, write=90_000)
    )
    assert invoice.session.turns[0].request.head_size.modern > 8000
    assert [step.head for step in Traffic.of(trace_of(invoice.session), PRICES).steps.values()] == [
        4000,
        4000,
    ]


def test_a_pause_that_ends_before_the_idle_timer_brings_no_compaction():
    assert bill(returning(250_000, 3000), as_client="subscription").steps[-1].usage.context == 250_100


def test_the_pause_before_a_resume_is_paid_for_by_the_parent_alone():
    session = returning(250_000, 9000)
    session.copied, session.turns = session.turns[:2], session.turns[2:]
    assert bill(session, as_client="subscription").costs == [AFTER_IDLING]
