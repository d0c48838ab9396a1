import json

import pytest

from cgtui.history.reader import read_session
from cgtui.model.wire.threads import Thread, ThreadKind
from tests.history.scribe import START, USAGE, Scribe, call, chat, ids, result, sent, text

SHAPE = {"system": [text("Be brief.")], "tools": [{"name": "Bash", "input_schema": {}}]}


def test_the_rows_of_one_reply_are_one_turn_with_the_largest_output(tmp_path):
    log = Scribe()
    log.user("go")
    log.reply("m1", text("a"), output=9, stop=None)
    log.reply("m1", text("b"), output=159)
    log.reply("m1", text("c"), output=9, stop=None)
    (turn,) = log.read(tmp_path).turns
    assert (turn.record.usage.output, turn.record.usage.prompt) == (159, 1003)
    assert not turn.record.usage.incomplete
    assert turn.reply.text == "a\nb\nc"
    assert (turn.record.started, turn.record.seconds) == (START + 1, 3)


def test_output_with_no_stop_reason_is_a_lower_bound(tmp_path):
    log = Scribe()
    log.reply("m1", output=1, stop=None)
    assert log.read(tmp_path).turns[0].record.usage.incomplete


def test_what_the_client_made_up_is_no_turn(tmp_path):
    log = chat("s1", "m1")
    log.reply("e", text("API Error: 500"), model="<synthetic>", isApiErrorMessage=True)
    zeroed = {"input_tokens": 0, "cache_creation": {"ephemeral_5m_input_tokens": 50}}
    log.reply("carried", output=0, usage=zeroed)
    log.reply("made-up", model="<synthetic>")
    session = log.read(tmp_path)
    assert ids(session) == ["m1"]
    assert [(event.kind, event.text) for event in session.events] == [("incident", "API Error: 500")]


def test_a_turn_that_only_reads_keeps_the_lifetime_last_written(tmp_path):
    log = Scribe()
    log.reply("m1", usage=USAGE | {"cache_creation": {"ephemeral_1h_input_tokens": 100}})
    log.reply("m2", usage=USAGE | {"cache_creation_input_tokens": None})
    log.reply("m3", usage={"input_tokens": 50})
    assert [turn.request.ttl for turn in log.read(tmp_path).turns] == ["1h", "1h", None]


def test_attachments_that_were_sent_join_the_request(tmp_path):
    log = Scribe()
    log.user("go")
    log.row("attachment", attachment={"type": "hook_success", "content": "never sent"})
    log.row("attachment", attachment={"type": "skill_listing", "content": "- deploy"})
    log.row(
        "attachment", attachment={"type": "date"}, rendered=[{"content": "Friday"}], renderedRole="system"
    )
    log.reply("m1")
    assert sent(log.read(tmp_path).turns[0]) == [
        ("user", [text("<system-reminder>\n- deploy\n</system-reminder>"), text("go")]),
        ("system", [text("Friday")]),
    ]


def test_the_newest_client_gives_tools_system_and_the_true_start(tmp_path):
    log = Scribe()
    log.user("go")
    log.rows.append({"type": "api-request-shape", "shapeHash": "h", "shape": SHAPE})
    params = {"model": "claude-opus-5-6", "max_tokens": 99}
    log.rows.append(
        {"type": "api-request", "id": "r", "shapeHash": "h", "params": params, "timestamp": START + 1.5}
    )
    log.reply("m1", requestRef="r")
    (turn,) = log.read(tmp_path).turns
    assert [block.name for block in turn.request.tools.blocks] == ["Bash"]
    assert (turn.request.system.text, turn.request.params["max_tokens"]) == ("Be brief.", 99)
    assert turn.record.started == START + 1.5


@pytest.mark.parametrize("style", ["preservedMessages", "preservedSegment"])
def test_a_compaction_starts_anew_but_for_what_it_preserved(tmp_path, style):
    log = chat("s1", "m1", "m2")
    ends = {"headUuid": log.tip, "tailUuid": log.tip}
    kept = {"anchorUuid": "summary"} | ({"uuids": [log.tip]} if style == "preservedMessages" else ends)
    about = {"trigger": "auto", "preTokens": 150_000, "postTokens": 4000, style: kept}
    log.row("system", subtype="compact_boundary", parentUuid=None, compactMetadata=about)
    log.user("so far", uuid="summary", isCompactSummary=True)
    log.user("next")
    log.reply("m3")
    session = log.read(tmp_path)
    assert [message.text for message in session.turns[-1].request.history] == ["so far", "reply m2", "next"]
    (event,) = session.events
    assert (event.kind, event.tokens_before, event.tokens_after) == ("compaction", 150_000, 4000)


def test_the_call_that_wrote_a_summary_is_billed_too(tmp_path):
    log = chat("s1", "m1")
    own = Scribe(at=log.at, isSidechain=True, agentId="model-calls")
    asked = {"model": "claude-opus-5-6", "from": {"runs": [{"last": log.tip}, {"agentId": "model-calls"}]}}
    own.row("attachment", attachment={"type": "model_call", "source": "compact", "sent": asked})
    own.user("Summarise.")
    came = {"requestId": "req_1", "stop_reason": "end_turn", "usage": USAGE | {"output_tokens": 700}}
    own.row("attachment", attachment={"type": "model_call", "source": "compact", "came": came})
    own.save(tmp_path / "s1/subagents/model-calls/calls.jsonl.record")
    turn = log.read(tmp_path).turns[-1]
    assert (turn.record.thread, turn.record.usage.output) == (Thread(kind=ThreadKind.COMPACTION), 700)
    assert [message.text for message in turn.request.history] == ["ask m1", "reply m1", "Summarise."]


@pytest.mark.parametrize("layout", ["beside", "folder", "progress", "progress and folder", "inline"])
def test_a_subagent_nests_under_its_call_in_every_layout(tmp_path, layout):
    log = Scribe()
    log.user("go")
    asking = log.reply("m1", call("t1", "Agent", prompt="look around", subagent_type="Explore"))
    agent = Scribe(at=log.at, isSidechain=True, **({} if layout == "inline" else {"agentId": "a7"}))
    agent.user("look around")
    agent.reply("a1", call("t2"))
    agent.user(result("t2"))
    agent.reply("a2")
    if layout == "beside":
        agent.save(tmp_path / "agent-a7.jsonl")
        chat("another", "x", isSidechain=True, agentId="b8").save(tmp_path / "agent-b8.jsonl")
    if "folder" in layout:
        agent.save(tmp_path / "s1/subagents/agent-a7.jsonl")
    for row in agent.rows if "progress" in layout else ():
        nested = {name: row[name] for name in ("type", "message", "uuid", "timestamp")}
        log.row(
            "progress",
            data={"type": "agent_progress", "agentId": "a7", "message": nested},
            parentToolUseID="t1",
        )
    log.rows += agent.rows if layout == "inline" else []
    log.at = agent.at
    log.user(result("t1"), parentUuid=asking)
    log.reply("m2")
    session = log.read(tmp_path)
    assert ids(session) == ["m1", "a1", "a2", "m2"]
    first, second = (turn.record.thread for turn in session.turns[1:3])
    assert first == second == Thread(first.id, ThreadKind.SUBAGENT, "main", "Explore", "t1")
    assert [turn.request.history.depth for turn in session.turns] == [1, 1, 3, 3]


def test_a_meta_file_names_the_call_and_so_the_parent_of_a_nested_subagent(tmp_path):
    outer = Scribe(isSidechain=True, agentId="outer")
    outer.reply("o1", call("t9", "Agent", prompt="deeper"))
    outer.save(tmp_path / "s1/subagents/agent-outer.jsonl")
    chat("s1", "i1", isSidechain=True, agentId="inner").save(tmp_path / "s1/subagents/agent-inner.jsonl")
    meta = {"agentType": "Plan", "toolUseId": "t9"}
    (tmp_path / "s1/subagents/agent-inner.meta.json").write_text(json.dumps(meta))
    threads = {turn.record.id: turn.record.thread for turn in chat("s1", "m1").read(tmp_path).turns}
    assert threads["i1"] == Thread("inner", ThreadKind.SUBAGENT, "outer", "Plan", "t9")


def test_bad_lines_are_counted_and_the_conversation_is_joined_across_them(tmp_path):
    log = chat("s1", "m1", "m2", "m3")
    log.rows[2]["message"]["content"] = [{"type": "text", "text": 7}]
    log.rows.append({"type": "yet-to-be-invented", "message": "not an object", "data": 1})
    path = tmp_path / "s1.jsonl"
    path.write_bytes(b"\xff\xfe\n" + log.bytes() + b'[1]\n{"type": "user", "mess')
    session = read_session(path)
    assert (ids(session), session.skipped_lines) == (["m1", "m2", "m3"], 4)
    assert next(iter(session.turns[-1].request.history)).text == "ask m1"


def test_a_file_as_an_editor_saves_it_reads_like_a_clean_one(tmp_path):
    log = chat("s1", "m1")
    log.user("one\u2028line, cut inside \ud83d")
    log.reply("m2")
    path = tmp_path / "saved.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + log.bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    session = read_session(path)
    assert session.skipped_lines == 0
    assert session.turns[1].request.history.message.text == "one\u2028line, cut inside \ud83d"


def test_rows_that_are_their_own_ancestors_end(tmp_path):
    log = chat("s1", "m1", "m2")
    log.rows[0]["parentUuid"] = log.tip
    assert ids(log.read(tmp_path)) == ["m1", "m2"]
