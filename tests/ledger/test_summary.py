import pickle
from dataclasses import replace

import pytest

from cgtui.engine.components.cmdfilter import CmdFilter
from cgtui.engine.components.extract import Extract
from cgtui.engine.components.mask import Mask
from cgtui.engine.policy import Policy, SweepSettings
from cgtui.ledger.summary import Subtotal, Summary
from cgtui.model.session.record import Decision, Outcome
from cgtui.model.wire.request import NO_SYSTEM, NO_TOOLS
from tests.ledger.turns import growing, played, prose, removing, session_of, summary_of, talk, turn
from tests.support import RATES, TOOLS, noisy_log

READ, WRITE = RATES.cache_read, RATES.cache_write_5m


async def test_a_block_costs_its_write_its_reads_and_a_write_again_after_an_expiry():
    summary = summary_of(
        await played(Policy(), growing([prose(1), *["ok"] * 9], {6: 900}, "cd app && go vet"))
    )
    block = summary.costliest[0]
    assert (block.kind, block.about) == ("tool results", "Bash cd app && go vet")
    assert (block.position, block.turns) == (1, 10)
    assert block.cost == pytest.approx(block.tokens * (2 * WRITE + 8 * READ), rel=0.001)
    assert summary.results["Bash go vet"].count == 10
    assert summary.results["Bash go vet"].cost == summary.kinds["tool results"]
    assert summary.kinds.total() == summary.totals.spend


async def test_a_shortened_result_costs_only_what_was_forwarded():
    policy = Policy((Extract(), Mask(keep_last=1)), sweep=SweepSettings(cold=True))
    script = growing([noisy_log(), prose(1), *["ok"] * 8], {6: 900})
    untouched, summary = [summary_of(await played(each, script)) for each in (Policy(), policy)]
    gain = untouched.kinds["tool results"] - summary.kinds["tool results"]
    assert gain == pytest.approx(summary.totals.overall.saved, rel=0.01)
    assert summary.kinds["tool calls"] == pytest.approx(untouched.kinds["tool calls"], rel=0.01)


async def test_an_unrecorded_head_is_what_the_messages_leave_over():
    session = await played(Policy(), growing([prose(1), prose(2)]))
    kinds = summary_of(session).kinds
    session.turns = [
        replace(each, request=replace(each.request, tools=NO_TOOLS, system=NO_SYSTEM))
        for each in session.turns
    ]
    assert summary_of(session).kinds["tools and system"] == kinds["tools"] + kinds["system"]


def test_the_same_tokens_are_valued_each_way():
    value = summary_of(
        session_of(
            turn(talk(1), written=9000, decision=removing(1000, 1000)),
            turn(talk(2), 10, read=9000, written=3000, decision=removing(1000)),
            turn(talk(3), 20, status=500, usage=None, decision=removing(1000)),
        )
    ).removed
    assert (value.gross_at_fresh, value.unique_at_fresh) == (2000 * RATES.input, 1000 * RATES.input)
    assert value.at_billed_tier == 1000 * (WRITE + READ)
    assert value.inflation == pytest.approx(8 / 5.2)


def test_turns_that_saved_nothing_are_totalled_by_reason_and_all_by_frozen_share():
    def idle(outcome, frozen):
        decision = Decision(outcome=outcome, frozen_tokens=frozen, attempted_tokens=100 - frozen)
        return turn(talk(0), fresh=100, decision=decision)

    saving = turn(talk(1), fresh=5, decision=removing(9, frozen_tokens=1, attempted_tokens=1))
    turns = idle(Outcome.ALL_FROZEN, 100), idle(Outcome.ALL_FROZEN, 99), idle(Outcome.BELOW_FLOOR, 0), saving
    summary = summary_of(session_of(*turns))
    assert summary.saved_nothing == {
        "all_frozen": Subtotal(2, 200, 200 * RATES.input),
        "below_floor": Subtotal(1, 100, 100 * RATES.input),
    }
    assert summary.frozen_shares == {0: 1, 50: 1, 99: 2}


async def test_commands_that_no_filter_matched_are_listed_with_their_lifetime_cost():
    summary = summary_of(
        await played(Policy((CmdFilter(),)), growing([prose(1), "ok"], command="./audit -v"))
    )
    assert list(summary.unmatched) == ["audit"]
    assert summary.unmatched["audit"].cost == summary.costliest[0].cost


def test_the_inventory_names_tools_that_were_paid_for_and_never_called():
    lookup = {**TOOLS[0], "name": "mcp__wiki__lookup"}
    turns = [turn(talk(count), fresh=9000, sent={"tools": [*TOOLS, lookup]}) for count in range(3)]
    summary = summary_of(session_of(*turns))
    inventory = summary.tools
    assert (inventory.tools["Bash"].calls, inventory.tools["Bash"].requests) == (2, 3)
    assert list(inventory.unused()) == ["mcp__wiki__lookup"] and not inventory.by_server()["mcp__wiki"].calls
    assert sum(use.cost for use in inventory.tools.values()) == pytest.approx(
        summary.kinds["tools"], rel=0.01
    )
    assert inventory.search_off
    deferred = turn(talk(0), fresh=9000, sent={"tools": [*TOOLS, {**lookup, "defer_loading": True}]})
    searching = summary_of(session_of(deferred)).tools
    assert (searching.search_off, list(searching.unused())) == (False, ["Bash"])


async def test_summaries_of_sessions_add_up_across_processes():
    one = summary_of(await played(Policy((Extract(),)), growing([noisy_log(), *map(prose, range(7))])))
    both = Summary()
    for _ in range(2):
        both.add(pickle.loads(pickle.dumps(one)))
    assert (both.sessions, both.totals.spend) == (2, 2 * one.totals.spend)
    assert both.totals.overall.saved == 2 * one.totals.overall.saved > 0
    assert both.totals.components["extract"].runs["acted"] == 2
    assert both.results["Bash make"].count == 16
    assert both.costliest[:2] == [one.costliest[0]] * 2
    assert len(both.costliest) == 10
