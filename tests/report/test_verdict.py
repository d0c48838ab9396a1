from cgtui.engine.config.settings import Config
from cgtui.history.reader import read_session
from cgtui.ledger.conversation import Conversation
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.report.verdict import Verdict
from tests.advice.sessions import transcript
from tests.history.scribe import Scribe
from tests.story import story


def sentences(path):
    session = read_session(path)
    ledger = Ledger(PriceBook(), session.turns)
    verdict = Verdict.of(Conversation(session, ledger.entries))
    return [each.text.plain for each in verdict.with_change(session, ledger.totals.spend, Config()).sentences]


def test_it_names_the_largest_cost_the_pause_and_the_dearest_prompt_and_file(tmp_path):
    largest, pause, _, prompt, file = sentences(story(tmp_path))
    assert largest == "Writing new context to the cache cost $0.40 of the $0.53."
    assert pause == "1 pause let the cache expire, which cost $0.091."
    assert prompt == "Most expensive of 3 prompts: “Who calls it?” $0.33"
    assert file.startswith("Most expensive file: cart.py $") and file.endswith(", 2 reads")


def test_a_context_that_kept_growing_is_told_to_compact(tmp_path):
    said = sentences(transcript(tmp_path, turns=100, by=6000))
    assert said[0].startswith("Re-reading a context that grew to 6")
    assert any(each.startswith("“Compact ") and "would have saved about $" in each for each in said)


def test_an_unknown_model_is_unpriced_and_not_free(tmp_path):
    log = Scribe()
    log.reply("m1", model="house-model")
    assert sentences(log.save(tmp_path / "s1.jsonl")) == [
        "The model is unpriced; add it under `prices` in the config."
    ]
