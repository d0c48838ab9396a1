import pytest

from cgtui.engine.components.programs import Programs, call_of, filter_behind, fits, names_of, suggested_rule
from cgtui.model.services import Services
from cgtui.model.wire.message import ToolCall
from cgtui.store.filters import FilterLibrary
from tests.engine.components.extract_llm.programs import ACCEPTED, REJECTED, REPAIRED, pytest_log
from tests.support import exchange

pytest_plugins = ["tests.engine.components.extract_llm.fixtures"]


def bash(command):
    return ToolCall("id", "Bash", {"command": command})


async def test_a_saved_filter_runs_from_the_next_turn_at_no_cost(world):
    world.configure(["programs"])
    assert (await world.step(exchange(pytest_log(), "pytest"))).gate == "no_saved_filter"
    FilterLibrary(world.home).save("passes", "pytest*", REPAIRED)
    step = await world.step(exchange(pytest_log(), "cd app && uv run pytest -v"))
    assert (step.removed > 0, step.detail) == (True, "filter passes: dropped 199 passing tests")
    assert (await world.step(exchange(pytest_log(), "make"))).gate == "no_saved_filter"
    assert not world.provider.log


@pytest.mark.parametrize(
    ("program", "command", "gate"),
    [
        (REJECTED, "pytest", "program_rejected"),
        ('OUTPUT = "all good"', "pytest", "output_invented"),
        (ACCEPTED, "cat log.txt", "skip_file_reads"),
    ],
)
async def test_it_is_held_to_the_same_checks(world, program, command, gate):
    world.configure(["programs"])
    FilterLibrary(world.home).save("mine", "*", program)
    assert (await world.step(exchange(pytest_log(), command))).gate == gate


async def test_the_trail_says_what_was_put_back_and_which_filter_came_nearest(world):
    world.configure(["programs"])
    library = FilterLibrary(world.home)
    library.save("build", "cargo build*", ACCEPTED)
    library.save("first", "pytest -v*", 'OUTPUT = INPUT.split("\\n")[0]')
    step = await world.step(exchange(pytest_log(), "pytest -v"))
    assert step.removed and "put back" in step.detail and filter_behind(step.detail) == "first"
    assert "nearest is first (pytest -v*)" in (await world.step(exchange(pytest_log(), "pytest -q"))).detail
    library.switch(library.filters()[1], on=False)
    assert (await world.step(exchange(pytest_log(), "pytest -v"))).detail.endswith("which is disabled")


async def test_the_longest_rule_wins_and_a_broken_file_stops_no_other(world):
    world.configure(["programs"])
    library = FilterLibrary(world.home)
    library.save("any", "*", REJECTED)
    library.save("verbose", "pytest -v*", ACCEPTED)
    library.path_of("ruleless").write_text(ACCEPTED)
    assert (await world.step(exchange(pytest_log(), "pytest -v"))).detail.startswith("filter verbose")
    library.path_of("any").unlink()
    assert "ruleless.star needs a line" in (await world.step(exchange(pytest_log(), "tox"))).detail
    assert "ruleless.star needs a line" in Programs().obstacle(Services(filters=library.filters()))


@pytest.mark.parametrize(
    "call",
    [
        bash("CI=1 npx jest | tail"),
        bash("git -C app log -3"),
        ToolCall("id", "mcp__db__query", {"query": "x"}),
    ],
)
def test_the_suggested_rule_fits_its_call_and_not_others(call):
    assert fits(suggested_rule(call), names_of(call))
    assert not fits(suggested_rule(call), names_of(bash("git status")))
    assert suggested_rule(call_of(names_of(call)[0])) == suggested_rule(call)


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("cd app && uv run pytest -v", "pytest*"),
        ("python -m tally audit 200", "tally audit*"),
        ("python3 tools/check.py --all", "python tools/check.py*"),
        ("pytest tests -k cart", "pytest*"),
        ("npm run lint -- --fix", "npm run lint*"),
        ("git add . && git commit -m fix", "git commit*"),
        ("go vet ./...", "go vet*"),
        ("gh pr checks 12", "gh pr checks*"),
        ("grep -c x go.mod; mise run lint 2>&1 | grep -v ok", "mise run lint*"),
        ("grep -v '^ok' /tmp/lint-12.log | head", "grep */tmp/lint-*.log*"),
        ("grep -rn [a] .", "grep -rn [[]a] .*"),
    ],
)
def test_the_suggested_rule_names_the_verb_or_script(command, rule):
    assert suggested_rule(bash(command)) == rule
