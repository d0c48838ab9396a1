"""Every screen gives one figure for one question."""

from cgtui.advice.advice import Adviser
from cgtui.advice.one_session import flip_difference, lever_savings
from cgtui.engine.config.load import config_from
from cgtui.history.corpus import Corpus
from tests.advice.sessions import Invoice, transcript


def test_the_verdict_a_flip_and_advice_agree(home, tmp_path):
    corpus = Corpus.at(home, [transcript(tmp_path, turns=150, by=2000, pauses=range(9, 150, 9), pause=400)])
    [session], config = corpus.map(lambda session: session), config_from({"compaction_window": "auto"})
    advice = {each.suggestion.name: each for each in Adviser(corpus, config).recommend().advice}
    savings = lever_savings(session, config)
    assert {each.suggestion.lever for each in savings} == {"compaction", "cache_ttl", "keep_alive"}
    for suggestion, saved in savings:
        flipped, advised = sum(flip_difference(session, config, suggestion.lever)), advice[suggestion.name]
        assert saved != 0
        assert (saved, saved) == (
            (-flipped, advised.saves_now) if suggestion.is_on(config) else (flipped, advised.saving.money)
        )


def test_the_verdict_never_names_the_5m_cache_to_a_subscriber():
    savings = lever_savings(Invoice(ttl="1h").grow(20, by=2000).session, config_from({}))
    assert {each.suggestion.lever: each.saved for each in savings} == {"compaction": 0, "idle_compaction": 0}
