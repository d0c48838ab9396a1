import pytest

from cgtui.advice.filters import Backtester, read_outputs, recorded_uses, uncovered
from cgtui.advice.outputs import command_costs
from cgtui.engine.components.programs import Programs
from cgtui.engine.config.load import config_from
from cgtui.history.corpus import Corpus
from cgtui.history.reader import read_session
from cgtui.ledger.ledger import Ledger
from cgtui.model.services import SavedFilter, Services
from cgtui.programs.sandbox.process import StarlarkSandbox
from cgtui.report.filters import findings
from cgtui.store.filters import FilterLibrary
from cgtui.ui.model.finding import rejections
from tests.engine.components.extract_llm.programs import pytest_log
from tests.histories import DROP_COPIES, sync_log, write_session
from tests.proxying import Agent, proxying, recorded
from tests.standin import standing_in
from tests.support import RATES, assistant, exchange, run, user


@pytest.fixture(scope="module")
def sandbox():
    with StarlarkSandbox() as sandbox:
        yield sandbox


@pytest.fixture
def backtest(home, tmp_path, sandbox):
    def test(*exchanges, program=DROP_COPIES, rule="mirror*", **settings):
        config = config_from(settings)
        corpus = Corpus.at(home, [write_session(tmp_path / "session.jsonl", *exchanges)])
        return Backtester(program, home, config, sandbox).run("mine", rule, read_outputs([corpus], config))

    return test


def said(backtest):
    return " ".join(line.plain for line in findings(backtest))


def test_a_removed_token_saves_one_write_and_a_read_on_each_later_turn(backtest):
    found = backtest(exchange("ok"), exchange(sync_log(), "mirror sync"), exchange("ok"), exchange("ok"))
    assert (len(found.results), found.searched) == (1, 4)
    expected = found.saved_tokens * (RATES.cache_write_5m + 2 * RATES.cache_read)
    assert found.saved_tokens > 500 and found.saved == pytest.approx(expected, rel=0.02)
    assert found.is_sound and "✓" in said(found)


def test_the_form_is_the_live_one_with_the_names_in_play_put_back(backtest, sandbox):
    asked, synced = [assistant("Done."), user("Did `part_0_7.bin` go?")], exchange(sync_log(), "mirror sync")
    [result] = backtest(asked, synced).results
    services = Services(sandbox=sandbox, filters=(SavedFilter("mine", "mirror*", DROP_COPIES),))
    live = run([Programs()], asked, synced, services=services).form.text
    assert "part_0_7.bin" in live and result.form.split("\n")[:-1] == live.split("\n")[:-1]
    assert result.dropped == set(range(2, 62)) - {9}


def test_a_dropped_line_that_the_agent_used_is_named_and_earns_no_tick(backtest):
    found = backtest(exchange(sync_log(), "mirror sync"), exchange("ok", "stat part_0_7.bin"))
    assert found.harmed[0].used_lines == ((9, "copied part_0_7.bin to the mirror", "part_0_7.bin"),)
    assert "drops 1 line that the agent went on to use" in said(found) and "✓" not in said(found)


@pytest.mark.parametrize(
    ("before", "between"),
    [
        ([exchange("ok", "touch part_0_7.bin")], []),
        ([], [exchange("part_0_7.bin", "ls")]),
        ([], [exchange("ok") for _ in range(3)]),
    ],
    ids=["it knew the name", "a later result showed it", "it came much later"],
)
def test_a_name_that_came_from_elsewhere_is_no_harm(backtest, before, between):
    found = backtest(
        *before, exchange(sync_log(), "mirror sync"), *between, exchange("ok", "stat part_0_7.bin")
    )
    assert found.shortened and not found.harmed


@pytest.mark.parametrize(
    ("options", "finding"),
    [
        ({"rule": "grep*"}, "fits every grep"),
        ({"rule": "*"}, "fits every grep"),
        ({"rule": "rsync*"}, "untested"),
        ({"program": "OUTPUT = INPUT"}, "saved nothing"),
        ({"program": DROP_COPIES + 'x = 1 // INPUT.count("batch 0")'}, "fails on 1 output"),
    ],
)
def test_only_a_sound_filter_gets_a_tick(backtest, options, finding):
    command = "mirror sync | grep -v debug"
    found = backtest(exchange(sync_log(0), command), exchange(sync_log(1), command), **options)
    assert finding in said(found) and "✓" not in said(found)


def test_it_is_not_credited_with_what_another_component_removes(backtest):
    program = 'OUTPUT = "\\n".join([line for line in INPUT.split("\\n") if "PASSED" not in line])'
    tests, options = exchange(pytest_log(), "pytest -v"), {"program": program, "rule": "pytest*"}
    assert backtest(tests, **options).saved_tokens < backtest(tests, **options, pipeline=[]).saved_tokens / 20


def test_the_live_gates_and_a_longer_rule_hold(backtest, home):
    FilterLibrary(home).save("dry", "mirror sync -n*", DROP_COPIES)
    FilterLibrary(home).save("mine", "mirror sync --all*", "its earlier text")
    commands = {"mirror sync -n": 60, "mirror sync --all": 60, "mirror sync; cat a.txt": 60, "mirror sync": 1}
    found = backtest(*(exchange(sync_log(0, lines), command) for command, lines in commands.items()))
    assert {each.output.call.command: each.decision.gate for each in found.results} == {
        "mirror sync -n": "another_filter",
        "mirror sync --all": "",
        "mirror sync; cat a.txt": "skip_file_reads",
        "mirror sync": "below_output_floor",
    }


def test_an_output_that_two_sessions_hold_counts_once_and_is_paid_for_in_both(home, tmp_path):
    synced = exchange(sync_log(), "mirror sync")
    first = Corpus.at(home, [write_session(tmp_path / "a.jsonl", synced)])
    write_session(tmp_path / "b.jsonl", [*synced, assistant("Done."), user("Again.")])
    config = config_from({})
    [alone], [twice] = (
        read_outputs([first, first], config),
        read_outputs([Corpus.at(home, [tmp_path])], config),
    )
    assert twice.token_worth == pytest.approx(2 * alone.token_worth, rel=0.05)


def test_recurring_commands_are_ranked_unless_a_filter_covers_them(home, tmp_path):
    runs = {"mirror sync": 3, "deploy": 4, "rare": 2, "pytest -v": 3, "cat a.log": 3, "grep -r x .": 3}
    exchanges = [exchange(sync_log(n), command) for command, times in runs.items() for n in range(times)]
    exchanges += [
        exchange("\n".join(f"a.go:{n}:2: undefined: x" for n in range(99)), "vet") for _ in range(3)
    ]
    session, config = read_session(write_session(tmp_path / "a.jsonl", *exchanges)), config_from({})
    costs = command_costs(Ledger(config.price_book(), session.turns).entries)
    ranked = uncovered(costs, config, home)
    assert [(rule, cost.outputs) for rule, cost in ranked] == [("deploy*", 4), ("mirror sync*", 3)]
    FilterLibrary(home).save("mine", "mirror*", DROP_COPIES)
    assert [each.rule for each in uncovered(costs, config_from({"pipeline": []}), home)] == [
        "deploy*",
        "pytest*",
    ]


def test_a_filters_uses_saving_and_failures_come_from_the_captures(home):
    FilterLibrary(home).save("mine", "mirror*", DROP_COPIES + 'x = 1 // INPUT.count("batch 0")')
    with standing_in() as provider, proxying(home, provider.url, pipeline=["programs"]) as proxy:
        agent = Agent(proxy.url, provider)
        for pair in (exchange("ok"), exchange(sync_log(0), "mirror"), exchange(sync_log(1), "mirror")):
            agent.send(*pair)
        config = config_from({})
        entries = Ledger(config.price_book(), recorded(proxy).turns).entries
    assert [len(rejections(entry)) for entry in entries] == [0, 0, 1]
    use = recorded_uses(home, config)["mine"]
    assert use.uses == 1 and use.saved == pytest.approx(sum(entry.saved for entry in entries), rel=0.05)
    assert [failure[:14] for failure in use.failures] == ["run-time error"]
