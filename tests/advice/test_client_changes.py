from cgtui.advice.client_changes import CLIENT_CHANGES, LOWER_EFFORT
from cgtui.advice.what_if import Baseline, what_if
from cgtui.model.wire.threads import Thread, ThreadKind
from tests.advice.sessions import OUTPUT, READ, WRITE, Invoice, arm
from tests.history.scribe import Scribe, call, result

ESTIMATES = {suggestion.name: estimate for suggestion, estimate in [*CLIENT_CHANGES, LOWER_EFFORT]}


def saved(session, name):
    return what_if(session, Baseline.of(arm()), {}, with_text=True, estimates=ESTIMATES).saving(name).money


def test_lower_effort_saves_half_of_writing_the_thinking_and_of_carrying_it(tmp_path):
    scribe = Scribe()
    scribe.user("Fix it.")
    thought = {"type": "thinking", "thinking": "", "signature": "x" * 8000}
    scribe.reply("a", thought, call("a"), output=5000, usage={"cache_creation_input_tokens": 20_000})
    scribe.user(result("a"))
    scribe.reply("b", call("b"), usage={"cache_creation_input_tokens": 25_000})
    scribe.user(result("b"))
    scribe.reply("c", usage={"cache_read_input_tokens": 25_000})
    session = scribe.read(tmp_path)
    tokens = session.turns[0].reply.blocks[0].size.modern
    assert saved(session, "effort") == tokens * (OUTPUT + WRITE + READ) // 2 > 0


def test_only_subagents_move_to_the_cheaper_model_and_a_yet_cheaper_one_loses():
    agent = Thread("a", ThreadKind.SUBAGENT, "main")
    session = Invoice().turn(write=50_000).turn(write=8000, output=100, thread=agent).session
    assert saved(session, "subagent_model") == (8000 * WRITE + 100 * OUTPUT) // 2
    assert saved(Invoice("claude-haiku-4-5").turn(write=8000, thread=agent).session, "subagent_model") < 0


def test_a_shorter_fixed_prompt_is_written_once_and_then_read():
    assert saved(Invoice().grow(5, by=1000).session, "fixed_prompt") == 3000 * (WRITE + 4 * READ)
    assert saved(Invoice().grow(5, by=100, start=2000).session, "fixed_prompt") == 0
