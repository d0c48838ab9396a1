"""Recording, reading back, pruning and deleting."""

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.errors import UserError
from cgtui.model.session.record import Form, TurnRecord
from cgtui.model.session.session import Turn
from cgtui.model.wire.jsontext import digest
from cgtui.store.captures import Captures
from cgtui.store.forms import Originals, StoredMemory
from cgtui.store.recorder import Recorder, SessionHeader
from tests.support import MODEL, exchange, request, user

DAY = 86400


def record(home, session, turns=1, at=0, prompt="Fix it."):
    recorder, messages, sent = Recorder(home), [user(prompt)], []
    for number in range(turns):
        messages += exchange("".join(digest(session, str(number), str(each)) for each in range(100)))
        sent.append(request(messages))
        recorder.record(
            SessionHeader(session), Turn(TurnRecord(uid=str(number), model=MODEL, started=at), sent[-1])
        )
    recorder.database.close()
    return sent


def held(home):
    return [each.id for each in Captures(home).sessions()]


def test_every_request_reads_back_byte_for_byte(home):
    sent = record(home, "it's \ud83d", turns=5, prompt="[/bold] \x1b[2J 漢字 \ud83d")
    (summary,) = Captures(home).sessions()
    read = [turn.request for turn in Captures(home).load(summary.id).turns]
    assert [[each.raw for each in one.history] for one in read] == [
        [each.raw for each in one.history] for one in sent
    ]
    assert [one.as_json() for one in read] == [one.as_json() for one in sent]


def test_a_session_grows_with_its_content_and_not_with_the_square_of_its_turns(home):
    record(home, "short", turns=8)
    record(home, "long", turns=80)
    long, short = (each.bytes for each in Captures(home).sessions())
    assert long < 10 * short
    assert long < 80 * 3200  # what the results alone would take as text


def test_a_reader_keeps_up_with_a_session_that_grows(home):
    record(home, "s", turns=2)
    captures = Captures(home)
    session = captures.load("s")
    record(home, "s", turns=3)
    captures.refresh(session)
    assert [turn.request.history.depth for turn in session.turns] == [3, 5, 3, 5, 7]


def test_pruning_and_deleting_take_captures_and_leave_forms_and_originals(home):
    memory, form = StoredMemory(home), Form(key="toolu_1:a", text="short", original="a" * 16)
    memory.keep_original(form.original, "long")
    memory.claim([form])
    for day, session in enumerate(["ancient", "old", "recent", "newest"]):
        record(home, session, turns=20, at=day * 10 * DAY)
    size = Captures(home).sessions()[0].bytes

    Recorder(home).prune(31 * DAY, days=30, max_bytes=1e9)
    assert held(home) == ["newest", "recent", "old"]
    Recorder(home).prune(31 * DAY, days=30, max_bytes=2.5 * size)
    assert held(home) == ["newest", "recent"]
    Recorder(home).prune(31 * DAY, days=30, max_bytes=1)
    assert held(home) == ["newest"]
    assert CliRunner().invoke(main, ["delete", "new"]).output.startswith("Deleted newest: 20 turns.\n")

    with Recorder(home).database.reading() as db:
        assert db.execute("SELECT count(*) FROM messages").fetchone() == (0,)
    assert (memory.forms([form.key])[form.key].value, Originals(home).path(form.original).read_text()) == (
        form,
        "long",
    )


def test_an_id_must_name_one_session(home):
    record(home, "abc1")
    record(home, "abc2")
    with pytest.raises(UserError, match="could be any of abc2, abc1"):
        Captures(home).find("abc")
    with pytest.raises(UserError, match="no session has the id `%`"):
        Captures(home).find("%")
