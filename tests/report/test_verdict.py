import re
import time

from click.testing import CliRunner

from cgtui.cli import main
from cgtui.engine.config.settings import Config
from cgtui.history.reader import read_session
from cgtui.ledger.conversation import Conversation
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.paths import claude_dir
from cgtui.report.verdict import Verdict
from tests.advice.sessions import transcript
from tests.history.scribe import Scribe
from tests.live import costing, live, read_limit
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


def test_on_a_plan_the_verdict_and_advice_speak_in_its_limits(home, tmp_path):
    def printed(*command):
        return " ".join(CliRunner().invoke(main, command, catch_exceptions=False).stdout.split())

    folder, now = claude_dir() / "projects/shop", time.time()
    folder.mkdir(parents=True)
    path = str(transcript(folder, turns=100, by=6000))
    assert "limit" not in printed("verdict", path) + printed("advise") + printed("headline")
    live("other", 50, "idle", **costing(4))
    read_limit(home, now + 7200, (now - 60, 20), (now, 28))
    spend = float(re.search(r"\$([\d.]+\d)", verdict := printed("verdict", path))[1])
    assert f"On your plan that is about {2 * spend:.0f}% of a five-hour limit" in verdict
    assert re.search(r"would have saved about \$[\d.]+, or \d+% of a five-hour limit", verdict)
    saved, limits = re.search(r"Save about (\S+) a month, or (.*limits?): “", printed("headline")).groups()
    assert f"saves about {saved} a month" in (advice := printed("advise"))
    assert f"On your plan that is about {limits} a month" in advice
