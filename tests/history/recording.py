"""Sessions as the proxy records them."""

from contextlib import closing

from cgtui.engine.components.extract import Extract
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Turn
from cgtui.model.wire.usage import Usage
from cgtui.store.recorder import Recorder, SessionHeader
from tests.history.scribe import START
from tests.support import MODEL, decide, exchange, noisy_log, request, user


async def reduced_turn(output, prompt="Fix the build.", at=START):
    """A turn in which `extract` shrinks a noisy log that ends with `output`."""
    pair = exchange(f"{noisy_log()}\n{output}")
    record = TurnRecord(
        uid=f"turn-{at}",
        model=MODEL,
        started=at,
        usage=Usage(input=3, cache_write_5m=20_000, output=100),
        decision=await decide([Extract()], pair),
    )
    return Turn(record, request([user(prompt), *pair], metadata={"user_id": "device-1234"}))


def record(home, session, turn, project="/home/dev/shop"):
    recorder = Recorder(home)
    with closing(recorder.database):
        recorder.record(SessionHeader(session, project), turn)
