import random

from cgtui.replay.forwarding import Forwarder
from cgtui.wire.splice import Edits, MessageEdit, forwarded
from tests.replay.sessions import script


def test_it_builds_what_the_splice_builds_through_rewinds_and_changing_edits():
    chance, forwarder = random.Random(1), Forwarder()
    requests, edits = [request for request, _ in script(turns=8, thinking=True)], {}
    for round_ in range(120):
        index = chance.randrange(1, 15)
        edit = MessageEdit(dropped=(0,)) if index % 2 else MessageEdit(forms=((0, f"form {round_}"),))
        edits = {at: each for at, each in (edits | {index: edit}).items() if chance.random() < 0.9}
        request = chance.choice(requests)
        held = Edits({at: each for at, each in edits.items() if at < request.history.depth})
        assert forwarder.forward(request, held).history.id == forwarded(request, held).history.id
