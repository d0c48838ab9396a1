import pytest

from cgtui.history.corpus import Corpus
from cgtui.history.spending import billed_sessions
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Turn
from cgtui.paths import claude_dir
from cgtui.store.recorder import Recorder, SessionHeader
from tests.history.scribe import chat
from tests.support import request

CAVEAT = "<local-command-caveat>Not for the model.</local-command-caveat>\n"
CLEAR = "<command-name>/clear</command-name>\n<command-message>clear</command-message>\n"
PRINTED = "<local-command-stdout></local-command-stdout>\n"
REVIEW = "<command-message>review</command-message>\n<command-name>/review</command-name>\n"


def titles(home):
    return [each.spend.title for each in billed_sessions(Corpus.everything(home), PriceBook())]


@pytest.mark.parametrize(
    ("messages", "title"),
    [
        ([[CAVEAT, CLEAR, PRINTED, "Fix the build."]], "Fix the build."),
        ([[CAVEAT + CLEAR + PRINTED + "Fix the build."]], "Fix the build."),
        ([[CAVEAT], ["<bash-input>ls</bash-input>"], ["Why <b>that</b>?"]], "Why <b>that</b>?"),
        ([[CAVEAT, CLEAR, REVIEW + "<command-args>12</command-args>", "You are a reviewer."]], "/review 12"),
        ([["<task>Fix it.</task>"]], "<task>Fix it.</task>"),
        ([["<system-reminder>x</system-reminder>"]], ""),
    ],
)
def test_a_session_is_named_for_what_the_user_typed(home, messages, title):
    sent = [{"role": "user", "content": [{"type": "text", "text": it} for it in each]} for each in messages]
    Recorder(home).record(SessionHeader("s1"), Turn(TurnRecord(uid="a", model="m"), request(sent)))
    assert titles(home) == [title]


def test_the_last_name_that_the_user_gave_beats_the_client_s_which_beats_the_prompt(home):
    log = chat("s1", "m1")
    for row, title in [
        ({"type": "ai-title", "aiTitle": ""}, "ask m1"),
        ({"type": "ai-title", "aiTitle": "Count apples"}, "Count apples"),
        ({"type": "custom-title", "customTitle": "Pears"}, "Pears"),
        ({"type": "custom-title", "customTitle": "Orchard ledger"}, "Orchard ledger"),
        ({"type": "ai-title", "aiTitle": "Count plums"}, "Orchard ledger"),
    ]:
        log.rows.append(row)
        log.save(claude_dir() / "projects/shop/s1.jsonl")
        assert titles(home) == [title]
