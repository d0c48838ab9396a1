import asyncio
import json
import random

import pytest

from cgtui.demo.provider import error
from cgtui.engine.components.extract_llm.component import CallEstimate, TokenValue
from cgtui.engine.components.extract_llm.prompt import built_in_instructions
from cgtui.engine.components.extract_llm.settings import ModelSettings
from cgtui.engine.components.signals import needed_whole
from cgtui.errors import UserError
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import usd
from cgtui.model.services import Prompt
from cgtui.model.wire.message import ToolCall
from cgtui.model.wire.usage import Usage
from cgtui.programs.llm.endpoints import endpoint_for
from cgtui.store.filters import FilterLibrary
from tests.engine.components.extract_llm.programs import ACCEPTED, REJECTED, REPAIRED, fenced, pytest_log
from tests.engine.components.extract_llm.world import gates
from tests.support import assistant, exchange, noisy_log, request, user

pytest_plugins = ["tests.engine.components.extract_llm.fixtures"]

HAIKU = {"model": "claude-haiku-4-5"}
DEAR = {"model": "claude-fable-5"}


def run_of(tests=200, name="cart"):
    return exchange(pytest_log(tests, name), "pytest -v")


def talk(words):
    return [assistant(words), user("Go on.")]


async def test_an_accepted_program_trims_with_true_line_numbers(world):
    decision = await world.turn(run_of())
    (call,), (trail,) = decision.calls, decision.trails
    assert trail.form.text.split("\n")[:4] == [
        "collected 200 items",
        "[… 100 lines omitted: 2-101]",
        "tests/test_cart.py::test_case_100 FAILED",
        "[… 99 lines omitted: 103-201]",
    ]
    assert call.model == "claude-haiku-5-5"
    assert call.cost == PriceBook().cost(call.model, world.provider.log[0].usage) > 0
    assert call.saved_tokens == pytest.approx(trail.steps[0].removed, rel=0.02)


async def test_numbers_stay_true_after_an_earlier_trim(world):
    world.configure(["extract", "extract_llm"])
    decision = await world.turn(exchange(f"{noisy_log()}\n{pytest_log()}"))
    assert "omitted" not in decision.calls[0].program_input.text
    assert "[… 100 lines omitted: 404-503]\ntests/test_cart.py::test_case_100" in decision.trails[0].form.text


async def test_a_program_reads_the_json_that_toon_recoded(world):
    world.configure(["toon", "extract_llm"])
    rows = [{"id": n, "name": f"worker number {n}", "idle": n != 7} for n in range(300)]
    world.provider.replies.append(
        'OUTPUT = json.encode([row for row in json.decode(INPUT) if not row["idle"]])'
    )
    (trail,) = (await world.turn(exchange(json.dumps(rows)))).trails
    assert list(trail.form.removed) == ["toon", "extract_llm"]
    form = json.loads(trail.form.text.rpartition("\n")[0])
    assert form == ["[… 7 records omitted: 1-7]", rows[7], "[… 292 records omitted: 9-300]"]


async def test_a_repair_costs_no_second_call(world):
    world.provider.replies.append(fenced(REPAIRED))
    (call,) = (await world.turn(run_of())).calls
    assert call.run.repairs
    assert not call.reason


async def test_a_rejected_program_gets_one_retry_with_its_error(world):
    world.provider.replies += [fenced(REJECTED), fenced(ACCEPTED)]
    decision = await world.turn(run_of())
    first, second = decision.calls
    assert first.detail.startswith("program rejected: extract.star:3:5: ")
    assert first.detail in second.prompt.task
    assert (first.cost > 0, second.retry, gates(decision)) == (True, True, [""])

    world.provider.script = lambda request: fenced(REJECTED)
    decision = await world.turn(run_of(name="till"))
    assert (len(decision.calls), gates(decision)) == (2, ["program_rejected"])


async def test_there_is_no_retry_that_the_gate_or_a_cap_refuses(world):
    world.provider.script = lambda request: fenced(REJECTED)
    world.configure(llm_max_per_request=1)
    assert "no retry: request_cap" in (await world.step(run_of())).detail
    world.configure(model={**HAIKU, "prices": {"input": 2, "output": 5}})
    assert "no retry: saving_below_call_cost" in (await world.step(run_of())).detail
    assert len(world.provider.log) == 2


async def test_after_a_failed_call_a_later_component_gets_the_result_and_the_credit(world):
    world.configure(["extract_llm", "extract"])
    world.provider.replies.append(error(500, "Internal"))
    decision = await world.turn(exchange(noisy_log()))
    assert gates(decision) == ["model_call_failed"]
    assert list(decision.removed) == ["extract"]


@pytest.mark.parametrize(
    ("settings", "gate"),
    [
        ({}, ""),
        ({"allow_on_caching_backend": False}, "warm_cache"),
        ({"min_tokens": 50_000}, "below_output_floor"),
        ({"trigger": {"min_request_tokens": 50_000}}, "below_request_trigger"),
        ({"trigger": {"min_request_tokens": 50_000}, "fire_on": "size"}, ""),
        ({"model": DEAR}, "saving_below_call_cost"),
        ({"model": DEAR, "fire_on": "size"}, ""),
        ({"min_tokens": 50_000, "fire_on": "size"}, "below_output_floor"),
        ({"llm_max_per_request": 0, "fire_on": "size"}, "request_cap"),
        ({"llm_max_usd_per_day": 0.0001, "fire_on": "size"}, "daily_cap"),
        ({"deadline_seconds": 1e-9}, "deadline"),
        ({"top": {"mode": "observe"}}, "no_model"),
    ],
)
async def test_a_setting_decides_whether_there_is_a_call(world, settings, gate):
    world.configure(**settings)
    assert (await world.step(run_of())).gate == gate
    assert len(world.provider.log) == (0 if gate else 1)


async def test_an_uncached_request_needs_no_leave_to_attempt_warm_turns(world):
    world.configure(allow_on_caching_backend=False)
    assert (await world.step(run_of(), ttl=None)).removed > 0


async def test_without_per_output_only_a_cold_cache_is_attempted(world):
    world.configure(per_output=False, cold_cache={"enabled": True})
    assert not (await world.turn(run_of())).calls
    world.now += 60
    assert not (await world.turn(exchange("ok"))).calls
    world.now += 547
    assert (await world.turn(exchange("ok"))).sweep.trails[0].form.removed


@pytest.mark.parametrize("cold_cache", [{"enabled": False}, {"enabled": True, "min_tokens": 50_000}])
async def test_cold_cache_has_a_switch_and_a_floor(world, cold_cache):
    world.configure(per_output=False, cold_cache=cold_cache, top={"sweep": {"cold": True}})
    await world.turn(run_of())
    world.now += 547
    assert not (await world.turn(exchange("ok"))).calls


@pytest.mark.parametrize(("skip", "calls"), [("auto", [0, 1]), (True, [0, 0]), (False, [1, 0])])
async def test_file_reads_are_skipped_as_the_setting_says(world, skip, calls):
    world.configure(skip_file_reads=skip, cold_cache={"enabled": True})
    first = await world.turn(exchange(pytest_log(), "cat results.txt"))
    world.now += 547
    cold = await world.turn(exchange("ok"))
    assert [len(first.calls), len(cold.calls)] == calls


async def test_aggressiveness_changes_what_is_asked_and_expected(world):
    calls = []
    for level in ("low", "high"):
        world.configure(aggressiveness=level)
        calls += (await world.turn(run_of())).calls
    assert "about 30%" in calls[0].prompt.task
    assert "about 70%" in calls[1].prompt.task
    assert calls[0].advice.partition("saving")[2] < calls[1].advice.partition("saving")[2]


@pytest.mark.parametrize(
    ("settings", "seen"),
    [
        ({"context_messages": 0}, []),
        ({"context_messages": 4}, ["Later."]),
        ({"context_messages": 6}, ["Earlier.", "Later."]),
        ({"context": "full", "context_messages": 0}, ["an old result", "Earlier.", "Later."]),
    ],
)
async def test_context_says_how_much_the_model_sees(world, settings, seen):
    world.configure(**settings)
    world.messages += [*exchange("an old result"), *talk("Earlier."), *talk("Later.")]
    await world.turn(run_of())
    sent = world.provider.log[0].raw.decode()
    assert [text for text in ("an old result", "Earlier.", "Later.") if text in sent] == seen


def test_strategy_accepts_only_code(world):
    world.configure(strategy="code")
    with pytest.raises(UserError, match="strategy"):
        world.configure(strategy="rewrite")


@pytest.mark.parametrize("agent", ["claude-opus-5", "claude-opus-5-6", "claude-fable-5"])
@pytest.mark.parametrize("messages", [3, 801])
def test_a_small_result_behind_a_huge_prompt_is_refused(agent, messages):
    prices = PriceBook()
    history = request([user("Go."), *talk("Done.") * (messages // 2)], ttl="1h")
    cost = prices.cost("claude-haiku-4-5", Usage(input=138_000, output=400))
    wager = CallEstimate(
        "claude-haiku-4-5", 138_000, cost, 3433 // 2, TokenValue.of(history, prices.rates(agent))
    )
    assert usd(cost) == 0.14
    assert not wager.pays


async def test_the_gate_prices_the_prompt_that_would_be_sent(world):
    world.messages += talk("The plan, at great length. " * 19_000)
    world.configure(model=HAIKU, context="full")
    refusal = await world.step(run_of())
    assert refusal.gate == "saving_below_call_cost"
    assert f"({refusal.tokens // 2:,} tokens × ($5 now + 10 turns × $0.2)/MTok)" in refusal.detail

    world.messages[-2:] = []
    world.configure(model=HAIKU, context="full", fire_on="size")
    (call,) = (await world.turn(run_of())).calls
    assert call.against_advice
    assert call.completion.usage.prompt > 100_000
    assert float(refusal.detail.split()[1][1:]) == pytest.approx(usd(call.cost), rel=0.03)

    world.configure(model=HAIKU)
    assert (await world.step(run_of())).removed > 0


async def test_an_unpriced_agent_model_gets_only_free_calls(world):
    assert "the saving is unpriced" in (await world.step(run_of(), model="mystery")).detail
    assert not world.provider.log
    world.configure(
        model={"source": "anthropic", "base_url": "http://localhost", "model": "tiny"}, llm_max_usd_per_day=0
    )
    (call,) = (await world.turn(run_of(), model="mystery")).calls
    assert (call.cost, call.reason) == (0, "")


async def test_the_largest_results_get_the_requests_calls(world):
    world.configure(llm_max_per_request=2)
    assert gates(await world.turn(run_of(150), run_of(400), run_of(300))) == ["request_cap", "", ""]


async def test_the_session_cap_outlives_a_restart_and_is_that_sessions_alone(world):
    world.configure(llm_max_per_session=2)
    assert [(await world.step(run_of())).gate for _ in range(3)] == ["", "", "session_cap"]
    world.session = "another"
    assert (await world.step(run_of())).removed > 0


async def test_the_daily_cap_holds_over_all_sessions(world):
    world.configure(model=HAIKU, llm_max_usd_per_day=0.03)
    spent = 0
    for world.session in "abcdefgh":
        decision = await world.turn(run_of(300), run_of(300))
        spent += sum(call.cost for call in decision.calls)
    assert gates(decision) == ["daily_cap", "daily_cap"]
    assert 0.015 < usd(spent) <= 0.03


@pytest.mark.parametrize(("words", "results", "cached"), [(2000, 3, True), (2000, 1, False), (10, 3, False)])
async def test_shared_context_is_cached_only_when_that_pays(world, words, results, cached):
    world.configure(model=HAIKU, context="full" if words > 10 else "recent", fire_on="size")
    world.messages += talk("A long plan, in words. " * words)
    calls = (await world.turn(*(run_of(name=f"part{n}") for n in range(results)))).calls
    first, *others = (call.completion.usage for call in calls)
    assert [b"cache_control" in sent.raw for sent in world.provider.log] == [cached] * results
    assert (first.cache_write > 4096) == cached
    assert [usage.cache_read for usage in others] == [first.cache_write] * (results - 1)


async def test_the_first_call_goes_alone_until_one_has_written_the_cache(world):
    world.configure(context="full")
    world.provider.replies.append(error(529, "Overloaded"))
    order = []

    async def note(message):
        order.append(type(message).__name__)
        await asyncio.sleep(0)

    world.client.event_hooks = {"request": [note], "response": [note]}
    await world.turn(*(run_of(name=f"part{n}") for n in range(4)))
    assert order[:6] == ["Request", "Response", "Request", "Response", "Request", "Request"]


async def test_the_users_prompt_applies_at_once_and_its_version_is_recorded(world):
    versions = []
    for text in ("", "Be brief.", "Be very brief."):
        path = FilterLibrary(world.home).editable_prompt(built_in_instructions())
        if text:
            path.write_text(text)
        (call,) = (await world.turn(run_of())).calls
        assert world.provider.log[-1].request.system.content[0]["text"] == path.read_text()
        versions.append(call.prompt_version)
    assert [version.partition("@")[0] for version in versions] == ["built-in", "custom", "custom"]
    assert len(set(versions)) == 3


def words(n):
    return " ".join(
        random.Random(n).choices("the cart keeps its total when we round each of them".split(), k=14)
    )


@pytest.mark.parametrize(
    ("text", "command", "gate"),
    [
        ("\n".join(f"- {words(n)}." for n in range(150)), "gh issue view 1", "needed_whole"),
        ("\n".join(f"\tmodified:   src/part_{n}/cart.py" for n in range(300)), "git status", "needed_whole"),
        ("\n".join(f"?? src/part_{n}/" for n in range(400)), "git status -s", "needed_whole"),
        ("\n".join(f"./a.go:{n}:2: undefined: x" for n in range(300)), "go vet", "nothing_to_drop"),
    ],
    ids=["prose", "status", "short status", "diagnostics"],
)
async def test_no_call_is_paid_for_where_every_line_counts(world, text, command, gate):
    world.configure(fire_on="size")
    assert (await world.step(exchange(text, command))).gate == gate
    assert not world.provider.log


def test_a_plan_or_a_report_is_needed_whole_and_a_wordy_log_is_not():
    for tool in ("ExitPlanMode", "Agent"):
        assert needed_whole(ToolCall("id", tool, {}), pytest_log())
    log = "\n".join(f"worker {n} has finished its batch and is waiting for more" for n in range(99))
    assert not needed_whole(ToolCall("id", "Bash", {"command": "./run"}), log)


def test_a_local_model_gets_its_limit_and_thinking_and_may_answer_in_parts():
    local = {"source": "openai", "base_url": "http://127.0.0.1/v1", "model": "qwen3"}
    endpoint = endpoint_for(
        ModelSettings(**local, max_reply_tokens=9000, thinking="none"), None, PriceBook({})
    )
    body = endpoint.write(Prompt("a", "", "b"))
    assert (body["max_tokens"], body["reasoning_effort"]) == (9000, "none")
    parts = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "OUTPUT = INPUT"}]
    assert endpoint.read({"choices": [{"message": {"content": parts}}]}).text == "OUTPUT = INPUT"
