"""The conversation holds all that the user said, and nothing else in their name."""

import json
import re

import pytest
from click.testing import CliRunner

from cgtui.agents.claude.remarks import QUEUED, remarks
from cgtui.cli import main
from cgtui.history.reader import SessionReader, read_session
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Turn
from tests.history.scribe import Scribe, call, chat, result, text
from tests.support import request

WORDS = "keep the oak\n\nand the ash"
WORDED = f"{QUEUED}\n{WORDS}\n\nA paragraph that the client adds."
REMINDER = f"<system-reminder>\n{WORDED}\n</system-reminder>"


def exported(log, folder):
    """The page's conversation, without its figures and markup."""
    source, page = log.save(folder / "s1.jsonl"), folder / "page.md"
    assert CliRunner().invoke(main, ["export", str(source), "-o", str(page)]).exit_code == 0
    lines = page.read_text().partition("## Conversation")[2].splitlines()
    kept = [line for line in lines if line and not line.startswith(("```", "*took", "*✗", "*↳"))]
    return [re.sub(r"^### (Prompt \d).*| \(\d+ tok\)", r"\1", line) for line in kept]


def said_in(blocks):
    turn = Turn(TurnRecord(uid="a", model="m"), request([{"role": "user", "content": blocks}]))
    return [each[:2] for each in remarks(turn)]


def working():
    log = Scribe()
    log.user("Prune.")
    log.reply("m1", call("c1"))
    log.user(result("c1"))
    return log


@pytest.mark.parametrize("prompt", [WORDS, [text(WORDS)]])
@pytest.mark.parametrize("wording", [{}, {"rendered": [{"content": REMINDER}], "renderedRole": "system"}])
def test_a_prompt_typed_while_the_agent_works_is_the_user_s(tmp_path, prompt, wording):
    log = working()
    log.row("attachment", attachment={"type": "queued_command", "prompt": prompt}, **wording)
    log.reply("m2")
    assert exported(log, tmp_path)[3:] == ["Prompt 2", "keep the oak", "and the ash", "reply m2"]
    assert read_session(tmp_path / "s1.jsonl", messages=False).turns[1].prompt == WORDS


@pytest.mark.parametrize(
    "sent",
    [
        [result("c1"), text(WORDED)],
        [result("c1"), text(REMINDER)],
        [result("c1", f"ok\n\n{REMINDER}\n\n<system-reminder>\n9 tokens left\n</system-reminder>")],
    ],
)
def test_it_is_the_same_in_each_form_that_the_client_sends(sent):
    assert said_in(sent) == [("typed", WORDS)]


def test_output_that_merely_quotes_the_client_is_not_the_user_s():
    sent = [result("c1", f"{REMINDER}\nmore output"), result("c2", WORDED)]
    assert not list(
        remarks(Turn(TurnRecord(uid="a", model="m"), request([{"role": "user", "content": sent}])))
    )


def test_a_queued_notification_is_not_the_user_s(tmp_path):
    log, notice = working(), "<task-notification>\n<summary>Built</summary>\n</task-notification>"
    log.row("attachment", attachment={"type": "queued_command", "prompt": notice})
    log.reply("m2")
    assert exported(log, tmp_path)[3:] == ["*· Built*", "reply m2"]


def test_questions_plans_answers_and_reasons_can_be_read(tmp_path):
    log = Scribe()
    log.user("Plant.")
    log.reply("m1", call("c1", "AskUserQuestion", questions=[{"question": "Where?"}, {"question": "When?"}]))
    answers = '"Where?"="by the "old" wall", "When?"="May". You can now continue.'
    log.user(result("c1", f"Your questions have been answered: {answers}"))
    log.reply("m2", call("c2", "ExitPlanMode", plan="Dig, then water."))
    log.user(result("c2", "Approved."))
    log.reply("m3", call("c3", command="dig"))
    log.user(result("c3", "The user doesn't want to, and the user said:\nnot there") | {"is_error": True})
    log.reply("m4")
    assert exported(log, tmp_path)[2:] == [
        *("- AskUserQuestion", "Where?", "When?", 'by the "old" wall', "May"),
        *("- ExitPlanMode", "Dig, then water."),
        *("- Bash `dig` (declined by you)", "not there", "reply m4"),
    ]


def test_tags_neither_cut_a_prompt_nor_make_one(tmp_path):
    log = chat("s1", "m1")
    for name, said in {
        "m2": '<teammate-message teammate_id="qa">\nAll pass.\n</teammate-message>',
        "m3": "What is <system-reminder> for?",
        "m4": "<ide_selection>a.py</ide_selection>\nShorten it.",
    }.items():
        log.user(said)
        log.reply(name)
    log.user("Release it.")
    assert [line for line in exported(log, tmp_path) if not line.startswith("reply")] == [
        *("Prompt 1", "ask m1", "*· from a teammate: All pass.*"),
        *("Prompt 2", "What is <system-reminder> for?"),
        *("Prompt 3", "Shorten it.", "Prompt 4", "Release it."),
    ]


def test_a_prompt_is_unanswered_only_until_its_reply_comes(tmp_path):
    log = chat("s1", "m1")
    log.user("More.")
    reader = SessionReader(path := log.save(tmp_path / "s1.jsonl"))
    reader.refresh()
    assert [event.text for event in reader.session.events] == ["More."]
    log.reply("m2")
    with path.open("a") as file:
        print(json.dumps(log.rows[-1]), file=file)
    reader.refresh()
    assert not reader.session.events
