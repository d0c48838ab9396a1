"""What is masked is gone from every copy in a session, and the session still adds up."""

import json
from pathlib import Path

import pytest
import zstandard
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.engine.components.format import Format
from cgtui.engine.components.toon import Toon
from cgtui.history.export import read_export, write_export
from cgtui.history.masking import session as masking
from cgtui.history.masking.masker import Masker
from cgtui.history.masking.session import masked, masker_for
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Source, Turn
from tests.history.scribe import Scribe, call, result, text
from tests.support import MODEL, decide, exchange, request, user

SAMPLES = Path(__file__).parents[2] / "sample_sessions"
TOTALS = "requests usage spend_usd saved_usd llm_cost_usd overhead_usd net_usd components turns".split()


def exported(session, path):
    write_export(masked(session)[0], path)
    return zstandard.decompress(path.read_bytes()).decode()


def totals(path):
    report = json.loads(CliRunner().invoke(main, ["report", str(path), "--json"]).stdout)
    assert report["spend_usd"] > 0
    return {name: report[name] for name in TOTALS}


@pytest.mark.parametrize("component", [Toon(), Format()])
@pytest.mark.parametrize("password", ["correct-horse-battery", "horse", 'horse, "é" \\ staple'])
async def test_a_password_is_gone_from_a_form_that_no_longer_names_it(tmp_path, component, password):
    rows = [{"id": number, "login": f"dev{number}", "password": password} for number in range(60)]
    pair = exchange(json.dumps(rows, indent=2))
    record = TurnRecord(uid="t1", model=MODEL, decision=await decide([component], pair))
    session = Session("abc", Source.RECORDED, turns=[Turn(record, request([user("List them."), *pair]))])

    assert "horse" not in exported(session, tmp_path / "out")
    back = read_export(tmp_path / "out")
    (turn,) = back.turns
    original = turn.request.history.message.blocks[0].result.text
    form = SessionForms(back).forwarded(turn).history.message.blocks[0].result.text
    assert len(form) < len(original)
    assert form.count("MASKED_1") == original.count("MASKED_1") == 60


def test_a_password_is_gone_from_prompts_inputs_results_and_replies(tmp_path):
    log = Scribe()
    log.user("Is horse still right?")
    log.reply("m1", call("c1", command="cat .env"))
    log.user(result("c1", 'DB_PASS="horse"'))
    thought = {"type": "thinking", "thinking": "So horse it is.", "signature": "c2ln"}
    log.reply(
        "m2", thought, call("c2", "login", user={"name": "horse"}, accounts={"horse": 1}, password=90817263)
    )
    log.user(result("c2", [text("rejected horse and 90817263")]))
    log.reply("m3", text("It refused `horse`."))
    session = log.read(tmp_path)

    whole = exported(session, tmp_path / "out")
    assert ("horse" in whole, "90817263" in whole) == (False, False)
    assert masker_for(session).mask("# Is horse still right?") == "# Is MASKED_1 still right?"


@pytest.mark.parametrize("name", ["rounding-bug.cgtui", "cache-misses.cgtui"])
def test_words_of_the_format_as_passwords_leave_the_totals_alone(tmp_path, monkeypatch, name):
    words = "user assistant text tool_use tool_result ephemeral main subagent proxy acted toon opus medium"
    monkeypatch.setattr(masking, "masker_for", lambda _: Masker([*words.split(), "invoice", "Swedish"]))
    assert "Swedish" not in exported(read_export(SAMPLES / name), tmp_path / "out.cgtui")
    assert totals(tmp_path / "out.cgtui") == totals(SAMPLES / name)
