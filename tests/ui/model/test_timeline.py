from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Source, Turn
from cgtui.ui.model.timeline import Timeline
from tests.support import request, user

OK = {"role": "assistant", "content": "ok"}
NOTE = user("<system-reminder>It is Monday.</system-reminder>")


def milestones(*histories):
    turns = [Turn(TurnRecord(uid=str(at), model="m"), request(each)) for at, each in enumerate(histories)]
    timeline = Timeline(Session("s1", Source.RECORDED, turns=turns), Ledger(PriceBook({}), turns).entries)
    timeline.arrange(None, set())
    return {position: [each.text for each in events] for position, events in timeline.events.items()}


def test_reminders_that_come_and_go_and_an_edited_message_are_no_rewind():
    first, second = [user("a"), NOTE, NOTE], [user("a"), NOTE, NOTE, OK, user("b"), NOTE, NOTE, NOTE]
    third, edited = [user("a"), OK, user("b"), OK, user("c")], [user("A"), OK, user("b"), OK, user("d")]
    assert milestones(first, second, third, edited) == {}
    assert milestones(first, second, [*first, OK, user("b, put better")]) == {
        2: ["rewound to the end of turn 1"]
    }
