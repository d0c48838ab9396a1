import json
from dataclasses import replace

import pytest

from cgtui.engine.components.extract import Extract
from cgtui.engine.components.mask import Mask
from cgtui.engine.engine import Engine
from cgtui.engine.policy import Policy, SweepSettings
from cgtui.ledger.accounts import absorb
from cgtui.ledger.cache_review import CacheReview, MissesAfterChanges, TurnGroup
from cgtui.model.cache.prompt_cache import PromptCache
from cgtui.model.session.memory import InMemory
from cgtui.model.session.session import Event
from cgtui.model.wire.request import Request
from tests import support
from tests.ledger.rehearsal import Rehearsal
from tests.model.cache.prompts import INSTRUCTIONS, chat, mark, request, text, tool

PREMIUM = 4_800_000  # picodollars a token: Opus 5.6 writes at $5 a million, and reads at $0.20
UNBOUND = "messages.1.content.0: The block is bound to a different conversation."
OPENING = [support.user("Fix the build. " + "It fails now and then. " * 400)]


def miss_after(second, after=10):
    (miss,) = Rehearsal().send(request(chat(3))).send(second, after).review().misses
    return miss


def changed(finding):
    return [line for line in finding.diff if line[0] in "-+"]


def test_a_conversation_that_only_grows_has_no_miss():
    assert Rehearsal().send(request(chat(1))).send(request(chat(2)), 299).review().misses == []


def test_an_expiry_costs_what_writing_the_prefix_does_beyond_reading_it():
    miss, prefix = miss_after(request(chat(4)), after=900), request(chat(3)).tokens
    assert (miss.finding.cause, miss.finding.by, miss.finding.diff) == ("idle_time", "client", ())
    assert (miss.position, miss.source, miss.idle, miss.tokens) == (1, 0, 900, prefix)
    assert miss.cost == prefix * PREMIUM


def test_an_expiry_names_a_change_that_came_with_it():
    finding = miss_after(request(chat(4), model="claude-sonnet-5-6"), after=900).finding
    assert (finding.cause, finding.what) == (
        "idle_time",
        "the 5m cache had expired; besides, the model changed",
    )


@pytest.mark.parametrize(
    ("change", "cause", "what", "line"),
    [
        ({"model": "claude-sonnet-5-6"}, "model", "the model changed", "+claude-sonnet-5-6"),
        ({"tools": [tool("Bash")]}, "tools", "tools.0 (Read) is gone", '-  "name": "Read",'),
        (
            {"tools": [tool("Grep"), tool("Read"), tool("Bash")]},
            "tools",
            "tools.0 (Grep) was added",
            '+  "name": "Grep",',
        ),
        (
            {"tools": [tool("Read"), tool("Bash", strict=True)], "system": "Also changed."},
            "tools",
            "tools.1 (Bash) changed",
            '+  "strict": true',
        ),
        (
            {"system": [text(INSTRUCTIONS.replace("Rule 70: read", "Rule 70: skim"), "5m")]},
            "system",
            "system.0 changed",
            "+Rule 70: skim a file before you edit it.",
        ),
        ({"output_config": {"effort": "max"}}, "settings", "effort changed", '+effort: "max"'),
        (
            {"contents": [*chat(1), "Reworded.", *chat(4)[2:]]},
            "edited_message",
            "messages.1.content.0 (text) changed",
            "+Reworded.",
        ),
    ],
)
def test_a_change_by_the_client_is_named_at_its_first_block(change, cause, what, line):
    finding = miss_after(request(**{"contents": chat(4), **change})).finding
    assert (finding.cause, finding.by, finding.what) == (cause, "client", what)
    assert line in changed(finding)


def test_a_diff_finds_a_change_deep_in_a_long_text_and_shows_little_else():
    def rules(word):
        return [text("\n".join([*[INSTRUCTIONS] * 9, word, *(f"Note {n}" for n in range(2000))]), "5m")]

    rehearsal = Rehearsal().send(request(chat(3), system=rules("Monday")))
    (miss,) = rehearsal.send(request(chat(4), system=rules("Wednesday, the 3rd"))).review().misses
    assert changed(miss.finding) == ["-Monday", "+Wednesday, the 3rd"]


def test_too_many_new_blocks_put_the_prefix_out_of_reach():
    many = [*chat(3), "Reply.", [text(f"part {number}") for number in range(25)]]
    assert miss_after(request(many)).finding.cause == "look_back"


def test_an_unpriced_models_miss_is_unpriced_not_free():
    miss = miss_after(request(chat(4), model="someone-elses-model"))
    assert miss.cost is None
    assert miss.tokens > 0


def bare(request):
    return Request(request.model, request.history, params=mark("5m"))


@pytest.mark.parametrize(
    ("capture", "record", "why"),
    [
        (lambda sent: sent, {}, "the requests match"),
        (lambda sent: sent, {"started": None}, "no clock"),
        (lambda sent: sent, {"seconds": 30}, "before the earlier turn had ended"),
        (bare, {}, "the transcript lacks tools"),
    ],
)
def test_where_the_capture_cannot_tell_it_says_so(capture, record, why):
    rehearsal = Rehearsal().send(capture(request(chat(3))), **record)
    rehearsal.cache = PromptCache()
    (miss,) = rehearsal.send(capture(request(chat(4))), **record).review().misses
    assert (miss.finding.cause, miss.finding.by) == ("cannot_tell", "unknown")
    assert why in miss.finding.what


def test_a_transcripts_miss_after_a_tool_search_points_at_the_tools():
    call = {"type": "tool_use", "id": "t", "name": "ToolSearch", "input": {}}
    found = {"type": "tool_result", "tool_use_id": "t", "content": [{"type": "tool_reference"}]}
    rehearsal = Rehearsal().send(bare(request(chat(3))))
    rehearsal.cache = PromptCache()
    (miss,) = rehearsal.send(bare(request([*chat(3), [call], [found]]))).review().misses
    assert (miss.finding.cause, "tool search" in miss.finding.what) == ("cannot_tell", True)


def test_a_sweep_of_a_warm_cache_is_cgtuis_miss():
    sweeping = Policy((Mask(),), sweep=SweepSettings(break_even=True, min_tokens=1))
    rehearsal, messages = Rehearsal(sweeping), list(OPENING)
    for number in range(14):
        messages += support.exchange(support.noisy_log(number, 3000 if number == 0 else 1))
        rehearsal.send(support.request(messages))
    while not rehearsal.session.turns[-1].record.decision.sweeps:
        messages += [support.assistant("Yes."), support.user("Sure?")]
        rehearsal.send(support.request(messages))
    (miss,) = rehearsal.review().misses
    assert (miss.finding.cause, miss.finding.by) == ("edited_message", "cgtui")
    assert miss.finding.what == "messages.2.content.0 (tool_result) changed in a sweep"


def reduced_twice():
    messages = [*OPENING, *support.exchange(support.noisy_log())]
    rehearsal = Rehearsal(Policy((Extract(),))).send(support.request(messages))
    messages += support.exchange(support.noisy_log(1))
    return rehearsal.send(support.request(messages)), [*messages, *support.exchange("ok")]


def test_a_form_that_cgtui_failed_to_replay_is_its_miss():
    rehearsal, messages = reduced_twice()
    rehearsal.engine = Engine(InMemory(support.ORIGINALS))
    (miss,) = rehearsal.send(support.request(messages)).review().misses
    assert (miss.finding.by, miss.finding.what) == ("cgtui", "messages.2.content.0 (tool_result) changed")
    assert "+waiting for the lock on the build directory" in miss.finding.diff


def test_the_clients_change_stays_the_clients_when_cgtui_has_reduced_the_history():
    rehearsal, messages = reduced_twice()
    review = rehearsal.send(support.request(messages, tool_choice={"type": "any"})).review()
    assert [(miss.finding.cause, miss.finding.by) for miss in review.misses] == [("settings", "client")]
    after_change = TurnGroup(0, after_change=True)
    assert (review.aftermath.misses[after_change], review.aftermath.turns[after_change]) == (1, 2)


def test_the_excess_is_what_misses_after_a_change_cost_beyond_the_usual():
    aftermath, changes, others = MissesAfterChanges(), TurnGroup(60_000, True), TurnGroup(60_000, False)
    aftermath.turns.update({changes: 10, others: 100, TurnGroup(0, True): 5})
    aftermath.cost.update({changes: 900, others: 3000})
    assert (aftermath.excess(60_000), aftermath.excess(0)) == (900 - 10 * 30, None)


def test_a_hidden_thinking_400_is_shown_with_the_change_that_drew_it():
    rehearsal = Rehearsal().send(request(chat(2)))
    changes = {"model": "claude-sonnet-5-6", "system": "New rules."}
    rehearsal.send(request(chat(3), **changes), status=400, error=UNBOUND)
    rehearsal.send(request(chat(3)), status=400, error="prompt is too long")
    rehearsal.send(request(chat(3)), refused_first=UNBOUND)
    rehearsal.session.events.append(Event(at=0, kind="incident", text=f"API Error: 400 {UNBOUND}"))
    seen = [(each.position, each.finding.cause, each.finding.by) for each in rehearsal.review().refusals]
    assert seen == [(1, "system", "client"), (3, "edited_message", "cgtui"), (None, "cannot_tell", "unknown")]


def test_reviews_add_up_and_become_json():
    rehearsal = Rehearsal().send(request(chat(3))).send(request(chat(4)), 900)
    total = CacheReview()
    for name in ("one", "two"):
        rehearsal.session = replace(rehearsal.session, id=name)
        absorb(total, rehearsal.review())
    printed = json.loads(json.dumps(total.as_json(60)))
    assert [(miss["session"], miss["turn"], miss["cause"]) for miss in printed["misses"]] == [
        ("one", 2, "idle_time"),
        ("two", 2, "idle_time"),
    ]
    assert {"said_cold": True, "was_cold": True, "turns": 2, "usd": 0} in printed["predictor"]["confusion"]
