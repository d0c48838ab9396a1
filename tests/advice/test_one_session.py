from cgtui.advice.one_session import lever_savings
from cgtui.engine.config.settings import Config
from tests.advice.sessions import READ, WRITE, WRITE_1H, Invoice
from tests.support import user


def test_each_lever_is_priced_against_the_bill_with_the_change_that_turns_it_on():
    session = Invoice().turn(write=50_000).turn(user("Go on."), write=50_100, after=900).session
    best, *others = lever_savings(session, Config())
    assert best.saved == 100_100 * WRITE - (50_100 * WRITE_1H + 50_000 * READ)
    assert (best.suggestion.lever, best.suggestion.changes(Config())) == (
        "cache_ttl",
        {("cache_ttl", "main"): "1h"},
    )
    assert {each.saved for each in others if each.suggestion.lever == "compaction"} == {0}
