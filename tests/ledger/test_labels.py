import pytest

from cgtui.ledger.labels import CacheLabeller
from cgtui.model.wire.threads import Thread, ThreadKind
from tests.ledger.turns import ledger_of, talk, turn
from tests.support import assistant, exchange, user

HEAD = 20_000  # tools and system, as billed


def last(*turns):
    entry = ledger_of(*turns).entries[-1]
    return entry.label, entry.source


def opening(**options):
    return [
        turn(talk(0), 0, written=HEAD, **options),
        turn(talk(1), 10, read=HEAD, written=3000, **options),
        turn(talk(2), 20, read=HEAD + 3000, written=3000, **options),
    ]


def test_a_conversation_starts_cold_and_then_hits():
    labels = [(entry.label, entry.source) for entry in ledger_of(*opening()).entries]
    assert labels == [("cold_start", None), ("hit", 0), ("hit", 1)]


@pytest.mark.parametrize(
    ("ttl", "idle", "label"),
    [
        ("5m", 299, "prefix_change"),
        ("5m", 300, "ttl_expiry"),
        ("1h", 1000, "prefix_change"),
        ("1h", 3600, "ttl_expiry"),
    ],
)
def test_a_hit_on_tools_and_system_alone_is_a_miss_named_by_the_idle_time(ttl, idle, label):
    sent = {"ttl": ttl}
    assert last(*opening(sent=sent), turn(talk(3), 20 + idle, read=HEAD, written=9000, sent=sent)) == (
        label,
        2,
    )


def test_losing_every_message_is_a_miss_however_small_they_are():
    first = [user("Hello. " * 100)]
    second = [*first, assistant("Hello."), user("Again.")]
    turns = turn(first, written=HEAD + 200), turn(second, 900, read=HEAD, written=220)
    assert last(*turns) == ("ttl_expiry", 0)


def test_the_bill_outranks_the_clock():
    assert last(*opening(), turn(talk(3), 340, read=HEAD + 6000, written=3000)) == ("hit", 2)


def test_a_rewind_reads_from_the_turn_it_leaves_and_later_turns_kept_that_warm():
    later = turn(talk(3), 310, read=HEAD + 6000, written=3000)
    rewound = turn(
        [*talk(1), assistant("Done."), user("Try another way.")], 400, read=HEAD + 3000, written=20
    )
    entry = ledger_of(*opening(), later, rewound).entries[-1]
    assert (entry.label, entry.source, entry.cache.idle) == ("hit", 1, 90)


def test_a_side_question_is_not_what_the_thread_reads_from_next():
    question = [*talk(2), assistant("Working."), user("By the way, why?")]
    side = turn(question, 25, read=HEAD + 6000, written=10, fresh=200, thread=Thread(kind=ThreadKind.SIDE))
    assert last(*opening(), side) == ("hit", 2)
    assert last(*opening(), side, turn(talk(3), 30, read=HEAD + 6000, written=3000)) == ("hit", 2)


def test_the_turn_after_a_compaction_starts_cold():
    assert last(*opening(), turn([user("Summary. " * 500)], 30, read=HEAD, written=1500)) == (
        "cold_start",
        None,
    )


def test_an_edit_of_an_early_message_is_a_prefix_change():
    assert last(*opening(), turn(talk(3, "Fix it."), 30, read=HEAD, written=9000)) == ("prefix_change", 2)
    cleared = talk(3)
    cleared[1:3] = exchange("[cleared]", call_id="toolu_0")
    assert last(*opening(), turn(cleared, 30, read=HEAD, written=6000)) == ("prefix_change", 2)


def test_a_model_switch_is_a_prefix_change():
    switched = turn(talk(3), 30, written=HEAD + 9000, sent={"model": "claude-sonnet-5-6"})
    assert last(*opening(), switched) == ("prefix_change", 2)


def test_threads_that_open_alike_do_not_read_from_each_other():
    agents = [turn(talk(0), written=HEAD, thread=Thread(name, ThreadKind.SUBAGENT, "main")) for name in "ab"]
    assert last(*agents) == ("cold_start", None)


def test_a_capture_can_start_warm_or_cold():
    assert last(turn(talk(5), read=HEAD + 12_000, written=3000)) == ("hit", None)
    assert last(turn(talk(5), read=HEAD, written=15_000)) == ("cold_start", None)


def test_turns_that_cached_nothing_are_passed_over():
    failed = turn(talk(3), 25, status=529, usage=None)
    assert last(*opening(), failed) == ("uncached", None)
    assert last(turn(talk(0), fresh=300), turn(talk(1), 5, written=3300)) == ("cold_start", None)
    assert last(*opening(), failed, turn(talk(3), 30, read=HEAD + 6000, written=3000)) == ("hit", 2)


def test_a_labeller_forgets_all_but_its_latest_turns():
    labeller = CacheLabeller(memory=2)
    for position, each in enumerate(opening()):
        labeller.read(each, position)
    assert labeller.read(turn(talk(1), 30, read=HEAD + 3000), 3).source.position == 1
    assert labeller.read(turn(talk(0), 30, read=HEAD), 4).source is None


def test_a_clock_may_start_at_zero():
    assert last(turn(talk(1), started=0, written=3000), turn(talk(2), started=900, written=6000)) == (
        "ttl_expiry",
        0,
    )


def test_a_capture_that_leaves_the_text_out_is_labelled_by_its_bills():
    bills = [(0, 0, 50_000), (10, 50_000, 1000), (900, 0, 52_000), (910, 0, 53_000), (920, 0, 9000)]
    turns = (turn([user(f"redacted {at}")], at, read=read, written=written) for at, read, written in bills)
    labels = [entry.label for entry in ledger_of(*turns).entries]
    assert labels == ["cold_start", "hit", "ttl_expiry", "prefix_change", "cold_start"]
