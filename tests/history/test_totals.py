"""A total counts each request once, and says what it left out."""

import json
import os

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.history.export import write_export
from cgtui.history.reader import read_session
from tests.history.scribe import START, Scribe, call, chat, result, text

MODEL = "claude-opus-5"
SHARED = ("requests", "spend_usd", "usage", "skipped_lines", "skipped_files", "unpriced_models")
RANDOM_ID = "msg_01XyZk3Vb7Qw9Lm2Np5Rs8Tu"


def report(*paths, command="report"):
    done = CliRunner().invoke(main, [command, "--json", *map(str, paths)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    figures, warnings = json.loads(done.stdout), done.stderr.splitlines()
    if command == "report":  # `usage` reads in its own way, and then from the index
        for _ in range(2):
            totals, its_warnings = report(*paths, command="usage")
            assert ([totals[name] for name in SHARED], its_warnings) == (
                [figures[name] for name in SHARED],
                warnings,
            )
    return figures, warnings


def spent(*paths):
    figures, warnings = report(*paths)
    assert not warnings
    return figures["requests"], figures["spend_usd"]


def six_cents(scribe, name, *blocks, fresh=10_000, **fields):
    output = (12_000 - fresh) // 5
    scribe.reply(name, *blocks, usage={"input_tokens": fresh}, output=output, model=MODEL, **fields)


@pytest.mark.parametrize("ids", [["msg_1"] * 12, [RANDOM_ID] * 12, ["1", "2", "3", "4"] * 3])
@pytest.mark.parametrize("between", ["a prompt", "a longer prompt", "a request id", "a block index"])
def test_replies_that_share_an_id_are_separate_requests(tmp_path, ids, between):
    scribe = Scribe()
    for number, name in enumerate(ids):
        scribe.user("Go on." if between == "a prompt" else result(f"t{number - 1}"))
        for index, block in enumerate([text("Next."), call(f"t{number}")]):
            fields = {
                "a longer prompt": {"fresh": 10_000 + 5 * number},
                "a request id": {"requestId": f"req_{number}"},
                "a block index": {"apiBlockIndex": index},
            }
            six_cents(scribe, name, block, **fields.get(between, {}))
    path = scribe.save(tmp_path / "s1.jsonl")
    assert spent(path) == (12, 0.72)
    assert len({turn.record.uid for turn in read_session(path).turns}) == 12
    scribe.save(tmp_path / "fork.jsonl")
    assert spent(tmp_path) == (12, 0.72)


def test_ids_that_start_again_in_each_session_are_not_taken_for_copies(tmp_path):
    for day in range(3):
        scribe = Scribe(f"s{day}", START + day * 86_400)
        for number in range(4):
            scribe.user("Go on.")
            six_cents(scribe, f"chatcmpl-{number:024}")
        scribe.save(tmp_path / f"s{day}.jsonl")
    assert spent(tmp_path) == (12, 0.72)


@pytest.mark.parametrize("name", ["1", RANDOM_ID])
def test_a_tool_result_between_a_reply_s_lines_does_not_split_it(tmp_path, name):
    scribe = Scribe()
    scribe.user("Go.")
    for each in "ab":
        six_cents(scribe, name, call(each))
        scribe.user(result(each))
    assert spent(scribe.save(tmp_path / "s1.jsonl")) == (1, 0.06)


def printed(name, parent=None):
    usage = {"input_tokens": 10_000, "output_tokens": 1}
    message = {"id": name, "model": MODEL, "content": [text("Hi.")], "usage": usage}
    return {"type": "assistant", "message": message, "parent_tool_use_id": parent}


def totals(requests, **others):
    return {f"{MODEL}[1m]": {"inputTokens": 10_000 * requests, "outputTokens": 400 * requests}, **others}


def ending(**fields):
    return {"type": "result", "usage": {"input_tokens": 10_000, "output_tokens": 400}, **fields}


def log(folder, *lines):
    rows = (line | {"session_id": "s1", "uuid": f"p{number}"} for number, line in enumerate(lines))
    (folder / "run.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "run.jsonl"


TITLES = {"claude-haiku-5-5": {"inputTokens": 200_000}}  # many short prompts, not one long one


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([printed("a"), printed("b", "t1"), ending(modelUsage=totals(3, **TITLES))], (2, 0.2)),
        ([printed("a"), ending(modelUsage=totals(1)), printed("b"), ending(modelUsage=totals(2))], (2, 0.12)),
        ([printed("a"), ending(modelUsage=totals(1)), printed("b"), ending(modelUsage=totals(1))], (2, 0.12)),
        ([printed("a"), ending(modelUsage=totals(9), model_usage_since_last_result=totals(1))], (1, 0.06)),
        ([printed("a"), ending()], (1, 0.06)),
        ([ending(modelUsage=totals(3))], (1, 0.18)),
    ],
    ids=["unprinted calls", "two prompts", "two runs", "resumed", "no totals by model", "totals alone"],
)
def test_the_output_of_claude_p_costs_what_its_results_say(tmp_path, lines, expected):
    path = log(tmp_path, {"type": "system", "subtype": "init"}, *lines)
    assert spent(path) == expected
    assert report(path)[0]["requests_with_output_at_least"] == 0
    assert report(path, command="replay")[0]["recorded_usd"] == expected[1]


def test_output_that_ends_before_its_result_is_a_lower_bound(tmp_path):
    figures, _ = report(log(tmp_path, printed("a"), printed("b", "t1")))
    assert figures["requests_with_output_at_least"] == 2
    assert [turn["kind"] for turn in figures["turns"]] == ["main", "subagent"]


def test_printed_output_and_its_transcript_count_once(tmp_path):
    log(tmp_path, printed(RANDOM_ID), ending(modelUsage=totals(1)))
    scribe = Scribe()
    six_cents(scribe, RANDOM_ID)
    scribe.save(tmp_path / "s1.jsonl")
    assert spent(tmp_path) == (1, 0.06)


def test_linked_folders_are_read_once_and_a_workflow_s_journal_is_no_warning(tmp_path):
    projects = tmp_path / "projects"
    chat("s1", "m1").save(projects / "shop/s1.jsonl")
    chat("s2", "m2").save(tmp_path / "elsewhere/s2.jsonl")
    for name, target in {"a": tmp_path / "elsewhere", "b": projects / "shop", "loop": projects}.items():
        (projects / name).symlink_to(target)
    for folder in ("s1/workflows/wf", "s1/subagents/workflows/wf"):
        (projects / "shop" / folder).mkdir(parents=True)
        (projects / "shop" / folder / "journal.jsonl").write_text('{"type": "result", "key": "k"}\n')
    figures, warnings = report(projects)
    assert (figures["sessions"], figures["requests"], warnings) == (2, 2, [])


@pytest.mark.parametrize("name", ["s1/subagents/agent-a.jsonl", "s1/subagents", "s2.jsonl", "project"])
def test_a_dead_link_is_one_warning(tmp_path, name):
    chat("s1", "m1").save(tmp_path / "s1.jsonl")
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).symlink_to(tmp_path / "gone")
    figures, (warning,) = report(tmp_path)
    assert (figures["requests"], figures["skipped_files"] + figures["skipped_lines"]) == (1, 1)
    assert (tmp_path / name).name in warning


@pytest.mark.skipif(os.geteuid() == 0, reason="no folder is closed to root")
@pytest.mark.parametrize("mode", [0o000, 0o400])
def test_a_closed_folder_is_one_warning(tmp_path, mode):
    chat("s1", "m1").save(tmp_path / "s1.jsonl")
    closed = chat("s2", "m2").save(tmp_path / "closed/s2.jsonl").parent
    closed.chmod(mode)
    try:
        figures, (warning,) = report(tmp_path)
    finally:
        closed.chmod(0o700)
    assert (figures["requests"], "Permission denied" in warning) == (1, True)


@pytest.mark.parametrize("command", ["report", "advise"])
def test_a_cut_export_is_one_warning_in_a_folder_and_an_error_by_name(tmp_path, command):
    cut = tmp_path / "cut.cgtui"
    write_export(chat("s1", "m1").read(tmp_path), cut)
    cut.write_bytes(cut.read_bytes()[:-20])
    figures, warnings = report(tmp_path, command=command)
    assert (figures["spend_usd"] > 0, sum("cut.cgtui is damaged" in line for line in warnings)) == (True, 1)
    assert CliRunner().invoke(main, [command, str(cut)]).exit_code != 0
