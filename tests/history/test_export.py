from dataclasses import replace
from pathlib import Path

import pytest
import zstandard
from click.testing import CliRunner
from msgspec import structs

from cgtui.cli import main
from cgtui.engine.components.extract_llm.acceptance import assess
from cgtui.errors import UserError
from cgtui.history.export import VERSION, read_export
from cgtui.model.services import Completion, ModelCall, ProgramInput, Prompt
from cgtui.model.session.forms import SessionForms
from cgtui.paths import claude_dir
from cgtui.programs.sandbox.process import StarlarkSandbox
from tests.history.recording import record, reduced_turn
from tests.history.scribe import chat, ids

# Built from parts, so that no scanner takes this file for a leak.
KEY = "sk-" + "ant-api03-" + "Zq7x" * 10
PROGRAM = 'OUTPUT = "\\n".join([line for line in INPUT.split("\\n") if "waiting" not in line])'


def export(*arguments):
    return CliRunner().invoke(main, ["export", *map(str, arguments)])


def unzipped(path):
    return zstandard.decompress(path.read_bytes()).decode()


async def turn_with_a_model_call():
    turn = await reduced_turn(f"using {KEY}")
    result = turn.request.history.message.blocks[0].result
    prompt = Prompt("Write a filter.", f"The user pasted {KEY}", result.text)
    call = ModelCall(
        "extract_llm",
        result.key,
        "claude-haiku-5-5",
        prompt,
        Completion(PROGRAM),
        10**9,
        PROGRAM,
        program_input=ProgramInput(result.text),
    )
    decision = structs.replace(turn.record.decision, calls=(call,))
    return replace(turn, record=structs.replace(turn.record, decision=decision))


async def test_a_masked_export_keeps_its_forms_and_its_verdicts(home, tmp_path):
    record(home, "abc-123", await turn_with_a_model_call())
    out = tmp_path / "out.cgtui"
    done = export("abc", "-o", out)
    assert (done.exit_code, done.stdout) == (0, "")
    assert "1 likely secret masked" in done.stderr
    assert KEY not in unzipped(out)
    assert "device-1234" not in unzipped(out)
    assert not out.stat().st_mode & 0o077

    session = read_export(out)
    (turn,) = session.turns
    forwarded = SessionForms(session).forwarded(turn).history.message.blocks[0].result.text
    assert "using MASKED_1" in forwarded
    assert forwarded.count("waiting") < 5
    (call,) = turn.record.decision.calls
    assert call.candidate == turn.request.history.message.blocks[0].result.key
    with StarlarkSandbox() as sandbox:
        assert assess(await sandbox.run(call.program, call.program_input.text), call.program_input).accepted


async def test_no_mask_keeps_every_byte(home, tmp_path):
    turn = await reduced_turn(f"{KEY} \ud83d")
    record(home, "abc", turn)
    export("abc", "-o", tmp_path / "out", "--no-mask")
    (back,) = read_export(tmp_path / "out").turns
    assert (back.record, back.request.history.id) == (turn.record, turn.request.history.id)
    assert back.request.as_json() == turn.request.as_json()


def test_a_session_in_the_clients_history_is_found_by_its_id(tmp_path):
    source = chat("f00d", "m1").save(claude_dir() / "projects/shop/f00d.jsonl")
    export("f0", "-o", tmp_path / "out")
    assert ids(read_export(tmp_path / "out")) == ["m1"]
    assert "own file" in export("f0", "-o", source).stderr
    assert "neither a file nor a session's id" in export("beef", "-o", tmp_path / "out").stderr
    assert "cannot write" in export("f0", "-o", tmp_path / "no/such/folder").stderr


def test_the_first_format_still_reads():
    session = read_export(Path(__file__).parent / "fixtures/export-v1.cgtui")
    (turn,) = session.turns
    assert (session.id, session.project, turn.record.usage.cache_write_5m) == (
        "abc",
        "/home/dev/shop",
        20_000,
    )
    assert turn.record.decision.calls[0].program == PROGRAM
    assert "using MASKED_1" in SessionForms(session).form(turn, turn.record.decision.calls[0].candidate).text


def test_a_newer_format_is_refused_by_name(tmp_path):
    header = b'{"format": "cgtui-session", "version": %d}\nanything' % (VERSION + 1)
    (tmp_path / "new.cgtui").write_bytes(zstandard.compress(header))
    with pytest.raises(UserError, match=f"export format {VERSION + 1}.*upgrade cgtui"):
        read_export(tmp_path / "new.cgtui")
