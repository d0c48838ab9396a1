import pytest

from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Turn
from cgtui.store.captures import Captures
from cgtui.store.recorder import Recorder, SessionHeader
from tests.support import request

CAVEAT = "<local-command-caveat>Not for the model.</local-command-caveat>\n"
CLEAR = "<command-name>/clear</command-name>\n<command-message>clear</command-message>\n"
PRINTED = "<local-command-stdout></local-command-stdout>\n"
REVIEW = "<command-message>review</command-message>\n<command-name>/review</command-name>\n"


@pytest.mark.parametrize(
    ("messages", "title"),
    [
        ([[CAVEAT, CLEAR, PRINTED, "Fix the build."]], "Fix the build."),
        ([[CAVEAT + CLEAR + PRINTED + "Fix the build."]], "Fix the build."),
        ([[CAVEAT], ["<bash-input>ls</bash-input>"], ["Why <b>that</b>?"]], "Why <b>that</b>?"),
        ([[CAVEAT, CLEAR, REVIEW + "<command-args>12</command-args>", "You are a reviewer."]], "/review 12"),
        ([["<task>Fix it.</task>"]], "<task>Fix it.</task>"),
        ([["<system-reminder>x</system-reminder>"]], "(no text)"),
    ],
)
def test_a_session_is_named_for_what_the_user_typed(home, messages, title):
    sent = [{"role": "user", "content": [{"type": "text", "text": it} for it in each]} for each in messages]
    Recorder(home).record(SessionHeader("s1"), Turn(TurnRecord(uid="a", model="m"), request(sent)))
    assert [session.first_prompt for session in Captures(home).sessions()] == [title]
