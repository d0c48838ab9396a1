import pytest

from cgtui.history.reader import read_session
from cgtui.ledger.anatomy import dissect
from cgtui.ledger.conversation import Conversation
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.sources import sources_of
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import usd
from cgtui.paths import bundled
from tests.history.scribe import Scribe, call, result
from tests.story import story


def read(path):
    session = read_session(path)
    return Conversation(session, Ledger(PriceBook(), session.turns).entries)


def sources(conversation):
    return sources_of(dissect(conversation.entries), conversation.session.project)


def test_a_prompt_carries_its_subagent_and_a_notice_opens_none(tmp_path):
    first, second, third = read(story(tmp_path)).prompts
    assert [each.title for each in (first, second, third)] == [
        "Fix the **rounding**.",
        "Who calls it?",
        "Back from lunch.",
    ]
    assert [len(each.positions) for each in (first, second, third)] == [4, 4, 1]
    assert usd(second.cost) == pytest.approx((51_000 * 0.2 + 63_000 * 5 + 400 * 20) / 1e6)
    assert (second.context_before, second.context_after) == (16_000, 19_000)


@pytest.mark.parametrize("name", ["rounding-bug.cgtui", "cache-misses.cgtui", "transcript.jsonl"])
def test_prompts_add_up_to_the_session(name):
    conversation = read(bundled("sample_sessions") / name)
    positions = sorted(at for prompt in conversation.prompts for at in prompt.positions)
    assert positions == list(range(len(conversation.entries)))
    spend = Ledger(PriceBook(), conversation.session.turns).totals.spend
    assert sum(prompt.cost for prompt in conversation.prompts) == spend > 0


def test_a_file_is_one_source_however_it_was_read(tmp_path):
    files, commands = sources(read(story(tmp_path)))
    assert [(each.name, len(each.reads), each.again) for each in files] == [("cart.py", 2, 1)]
    assert {each.name for each in commands} == {"pytest", "Agent"}
    assert files[0].cost > commands[0].cost > 0


def test_a_windows_path_is_named_within_its_project(tmp_path):
    log = Scribe(cwd="D:\\shop")
    log.user("go")
    log.reply("m1", call("t1", "Read", file_path="D:\\shop\\src\\cart.py"))
    log.user(result("t1"))
    log.reply("m2")
    assert [each.name for each in sources(read(log.save(tmp_path / "s1.jsonl"))).files] == ["src/cart.py"]
