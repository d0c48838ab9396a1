"""Model calls made by the real proxy."""

import msgspec

from cgtui.engine.components.extract_llm.prompt import ProgramTask
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.services import ProgramInput
from cgtui.model.wire.jsontext import dumps
from cgtui.programs.llm.services import ProgramReply, ProgramRequest
from cgtui.proxy.client import ControlClient
from cgtui.store.charges import Charges
from tests.engine.components.extract_llm.programs import ACCEPTED, REJECTED, fenced
from tests.proxying import KEY, Agent, proxying, recorded
from tests.standin import standing_in
from tests.support import exchange


def report(service, rows):
    """Output that no other component of the preset shrinks."""
    checks = (f"{service} check {n * 7919 % 10007} on shard {n}: PASSED" for n in range(rows))
    return "\n".join([f"probing {service}", *checks])


def script(request):
    if "haiku" not in request.model:
        return "Done."
    return fenced(ACCEPTED if "billing" in request.history.message.text else REJECTED)


def test_a_cold_sweep_pays_for_two_programs_and_the_next_turn_hits(home):
    with standing_in(script) as provider, proxying(home, provider.url, preset="measured") as proxy:
        agent = Agent(proxy.url, provider)
        agent.send(*exchange(report("billing", 600), "./probe billing"))
        agent.send(*exchange(report("search", 130), "./probe search"))
        assert len(provider.log) == 2  # warm turns make no call
        provider.now += 547
        agent.send(*exchange("ok"))
        provider.now += 20
        agent.send(*exchange("ok"))
        session = recorded(proxy)

    ledger = Ledger(PriceBook())
    *_, cold, after = entries = [ledger.add(turn) for turn in session.turns]
    assert [entry.label for entry in entries] == ["cold_start", "hit", "ttl_expiry", "hit"]
    calls = cold.turn.record.decision.calls
    assert sorted(call.reason for call in calls if not call.retry) == ["", "program_rejected"]
    assert all(call.cost > 0 and not call.against_advice for call in calls)

    paid = [sent for sent in provider.log if sent.request.model == "claude-haiku-4-5"]
    billed = sum(PriceBook().cost("claude-haiku-4-5", sent.usage) for sent in paid)
    assert cold.llm == billed == Charges(home, "s1").totals().today
    assert {sent.headers["x-api-key"] for sent in paid} == {KEY}

    swept, following = provider.log[-2:]
    assert following.usage.cache_read == swept.usage.cached
    assert b"600 lines omitted: 2-601" in following.raw
    assert report("search", 130).rpartition("\n")[2].encode() in following.raw
    assert cold.saved > after.saved > 0


async def test_the_inspector_asks_with_the_key_that_the_proxy_holds(home):
    with standing_in(script) as provider, proxying(home, provider.url) as proxy:
        Agent(proxy.url, provider).send(*exchange("ok"))
        question = ProgramRequest(
            ProgramTask(program_input=ProgramInput(report("billing", 99))), "s1", paying=True
        )
        call = msgspec.json.decode(await ControlClient(proxy).ask(dumps(question)), type=ProgramReply).call
        assert len(recorded(proxy).turns) == 1
    assert (call.reason, provider.log[-1].headers["x-api-key"]) == ("", KEY)
    assert Charges(home, "s1").asked() == [call]
