"""The parts of a context have names, and add up to the bill in every view."""

import json
import re
from collections import Counter

import pytest

from cgtui.history.reader import read_session
from cgtui.ledger.tools import take_inventory
from cgtui.paths import bundled
from cgtui.report.contents import Contents, ContextPart, Group
from cgtui.ui.launch import app_for
from cgtui.ui.screens.context.rows import context_rows
from tests.history.scribe import Scribe, call, result
from tests.support import prose
from tests.ui.pilot import SMALL, running, screen_text, state_of, walk

SAMPLES = bundled("sample_sessions")


def opened(path):
    view = state_of(read_session(path)).view
    return view, Contents(view.entries, view.session.project)


@pytest.fixture
def overestimated(tmp_path):
    """A transcript whose characters suggest far more tokens than were billed."""
    log = Scribe()
    log.user("go")
    for at in range(4):
        log.reply(f"m{at}", call(f"t{at}"), usage={"input_tokens": 9000 + 1500 * at})
        log.user(result(f"t{at}", prose(at, 400)))
    log.reply("last", usage={"input_tokens": 15_000})
    return log.save(tmp_path / "s1.jsonl")


@pytest.mark.parametrize("name", ["rounding-bug.cgtui", "cache-misses.cgtui", "transcript.jsonl", ""])
def test_the_rows_add_up_to_each_billed_context_and_to_the_sessions_spend(name, overestimated):
    view, contents = opened(SAMPLES / name if name else overestimated)
    for entry in (entry for entry in view.entries if entry.turn.record.usage):
        sizes = contents.sizes(view.sizes(entry))
        rows = list(context_rows(contents, sizes, sizes, set(), by_cost=False))
        assert sum(row.tokens for row in rows) == entry.turn.record.usage.context
        assert sum(row.cost for row in rows) == view.ledger.totals.spend
        assert min(min(row.tokens, row.cost) for row in rows) >= 0


async def test_the_turn_pane_and_the_context_screen_show_the_same_sums(overestimated):
    async with running(app_for(overestimated)) as pilot:
        await walk(pilot, ("", "Turn 1 of 5"), ("G", "Turn 5 of 5"))
        request = screen_text(pilot.app).partition("▼ reply")[0]
        sizes = [int(each.replace(",", "")) for each in re.findall(r"([\d,]+) tok\b", request)]
        regions = re.search(r"frozen ([\d,]+),.* ([\d,]+) attempted", request).groups()
        assert sum(sizes) == sum(int(each.replace(",", "")) for each in regions) == 15_000
        await walk(pilot, ("i", "15,000 tokens billed", f"{sizes[0]:,}"))


def test_a_tool_has_one_size_and_one_cost_wherever_it_is_shown():
    view, contents = opened(SAMPLES / "rounding-bug.cgtui")
    main = [entry for entry in view.entries if entry.turn.record.thread == view.entries[0].turn.record.thread]
    part = ContextPart(Group.TOOLS, "Bash")
    assert len({contents.sizes(view.sizes(entry))[part].tokens for entry in main[:16]}) == 1
    assert take_inventory(view.entries).tools["Bash"].cost == contents.costs[part] > 0


def test_servers_memory_files_and_skills_are_named(tmp_path):
    def reminder(text):
        return f"<system-reminder>\n{text}\n</system-reminder>"

    memory = f"Contents of /p/CLAUDE.md (project):\n{prose(1)}\nContents of /u/CLAUDE.md (user):\nBe brief."
    texts = [
        reminder(memory),
        reminder("# MCP Server Instructions\n## tracker\nFile bugs here."),
        reminder("The following skills are available:\n- deploy"),
        "Base directory for this skill: /p/skills/deploy\nShip it.",
        "Deploy, please.",
    ]
    nested = reminder(f"Contents of /p/api/CLAUDE.md:\n{prose(2)}")
    messages = [
        {"role": "user", "content": [{"type": "text", "text": text} for text in texts]},
        {"role": "assistant", "content": [call("t1", "Read", file_path="/p/api/a.py")]},
        {"role": "user", "content": [result("t1", f"x = 1\n{nested}")]},
    ]
    tools = [{"name": name, "input_schema": {}} for name in ("Read", "mcp__wiki__find", "mcp__wiki__get")]
    request = {"model": "claude-sonnet-5", "system": "Help.", "tools": tools, "messages": messages}
    (path := tmp_path / "wire.jsonl").write_text(
        json.dumps({"request": request, "usage": {"input_tokens": 9000}}) + "\n"
    )
    view, contents = opened(path)
    sizes = Counter({part: size.tokens for part, size in contents.sizes(view.sizes(view.entries[0])).items()})
    assert {(part.group, part.name) for part in sizes} >= {
        (Group.SYSTEM, ""),
        (Group.TOOLS, "Read"),
        (Group.MCP, "wiki"),
        (Group.MCP, "tracker"),
        (Group.MEMORY, "/u/CLAUDE.md"),
        (Group.SKILLS, "list of skills"),
        (Group.SKILLS, "deploy"),
        (Group.FILES, "/p/api/a.py"),
        (Group.PROMPTS, ""),
    }
    assert {part.name for part, _ in sizes.most_common(2)} == {"/p/CLAUDE.md", "/p/api/CLAUDE.md"}


async def test_a_miss_shows_what_changed():
    async with running(app_for(SAMPLES / "cache-misses.cgtui"), SMALL) as pilot:
        await walk(pilot, ("", "Turn 1 of"), ("g i", "tokens billed"))
        seen = ""
        for _ in range(5):
            await walk(pilot, ("n", "cache miss, +$"))
            seen += screen_text(pilot.app)
        assert "system.0 changed" in seen and re.search(r"^ \+", seen, re.MULTILINE)
