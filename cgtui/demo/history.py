"""Stages what Home shows in the demo: six weeks of transcripts, three live sessions and a plan's limits."""

import json
import os
import tomllib
from contextlib import closing
from datetime import UTC, datetime
from importlib.resources import files
from itertools import accumulate
from random import Random
from typing import NamedTuple

import msgspec

from cgtui.agents.claude.layout import history_folder
from cgtui.model.limits import LimitReading
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import DOLLAR
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.usage import read_usage
from cgtui.paths import Home, claude_dir
from cgtui.store.launched import LaunchedSessions

_HOUR, _DAY, _DAYS = 3600, 86_400, 42
_MODELS = ("claude-opus-5-6", "claude-opus-5-6", "claude-sonnet-4-6")
# Each limit's length, the time left of it, and the points that are used here and elsewhere.
_LIMITS = {"5h": (5 * _HOUR, 1.9 * _HOUR, 67, 4), "7d": (7 * _DAY, 2.5 * _DAY, 35, 3)}


class _Live(msgspec.Struct):
    project: str
    title: str
    status: str  # as the client says it
    turns: int
    idle: float  # seconds
    returns_at: int = -1  # the turn before which the user is away for over an hour
    call: str = ""  # that has no result yet


class _Cast(msgspec.Struct):
    follow_ups: list[str]
    projects: dict[str, list[str]]  # the titles of each one's sessions
    live: list[_Live]


class _Turn(NamedTuple):
    at: float  # seconds from its session's start
    prompt: str  # if it answers one
    usage: Json


def stage_history(home: Home, now: float) -> None:
    """Write it all where this process finds Claude Code's files, which must be the demo's own folder."""
    script = (files("cgtui.demo") / "scripts/history.toml").read_text("utf-8")
    cast, lots, bills = msgspec.convert(tomllib.loads(script), _Cast), Random(7), []
    sessions = [(project, title) for project, titles in cast.projects.items() for title in titles]
    for day in range(1, _DAYS):
        for project, title in lots.sample(sessions, lots.choice((0, 1, 2, 2, 3))):
            turns = _turns(lots, [title, *cast.follow_ups], lots.randint(15, 140), lots.randint(30, 150))
            ended = now - day * _DAY + lots.uniform(-3, 3) * _HOUR
            bills += _write(lots.randbytes(8).hex(), project, lots.choice(_MODELS), turns, ended)
    (claude_dir() / "sessions").mkdir()
    for each in cast.live:
        turns = _turns(lots, [each.title, *cast.follow_ups], each.turns, each.returns_at)
        id = lots.randbytes(8).hex()
        bills += _write(id, each.project, _MODELS[0], turns, now - each.idle, each.call)
        client = {"pid": os.getpid(), "sessionId": id, "status": each.status}
        waiting = {"waitingFor": "permission prompt"} if each.status == "waiting" else {}
        (claude_dir() / f"sessions/{id}.json").write_text(json.dumps(client | waiting))
    with closing(LaunchedSessions(home)) as log:
        log.keep_limits(each for window in _LIMITS for each in _readings(window, sorted(bills), now))


def _turns(lots: Random, prompts: list[str], count: int, returns_at: int) -> list[_Turn]:
    """A context that grows on the one-hour cache, which a long pause lets expire."""
    turns, at, context = list[_Turn](), 0.0, 0
    for number in range(count):
        prompt = lots.choice(prompts[1:]) if lots.random() < 0.1 or number == returns_at else ""
        pause = 1.1 * _HOUR if number == returns_at else lots.uniform(8, 300 if prompt else 30)
        added = lots.randint(300, 4200) if number else 21_000
        read = context if pause < _HOUR else 0
        at, context = at + pause, context + added
        written = {"ephemeral_1h_input_tokens": context - read}
        usage = {"input_tokens": 3, "output_tokens": lots.randint(80, 1400), "cache_read_input_tokens": read}
        cached = {"cache_creation_input_tokens": context - read, "cache_creation": written}
        turns.append(_Turn(at, prompt if number else prompts[0], usage | cached))
    return turns


def _write(
    id: str, project: str, model: str, turns: list[_Turn], ended: float, open_call: str = ""
) -> list[tuple[float, float]]:
    """Write a transcript, and return the time and the dollars of each reply."""
    rows, bills, prices = list[Json](), [], PriceBook()

    def add(at: float, message: Json) -> None:
        row = {"type": message["role"], "uuid": f"{id}-{len(rows)}", "message": message, "sessionId": id}
        place = {"parentUuid": rows[-1]["uuid"] if rows else None, "cwd": f"/home/dev/{project}"}
        rows.append(row | place | {"timestamp": datetime.fromtimestamp(at, UTC).isoformat()})

    for number, (turn, after) in enumerate(zip(turns, [*turns[1:], None], strict=True)):
        at = ended - turns[-1].at + turn.at
        result = {"type": "tool_result", "tool_use_id": f"toolu_{id}{number - 1}", "content": "(staged)"}
        add(at - 4, {"role": "user", "content": turn.prompt or [result]})
        command = open_call if after is None else "" if after.prompt else "make test"
        call = {
            "type": "tool_use",
            "id": f"toolu_{id}{number}",
            "name": "Bash",
            "input": {"command": command},
        }
        content = call if command else {"type": "text", "text": "That is done, and the tests pass."}
        reply = {"role": "assistant", "id": f"msg_{id}{number}", "model": model, "usage": turn.usage}
        add(at, reply | {"content": [content], "stop_reason": "tool_use" if command else "end_turn"})
        bills.append((at, prices.charge(model, read_usage(turn.usage), at)[0] / DOLLAR))
    file = history_folder() / project / f"{id}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    os.utime(file, (ended, ended))
    return bills


def _readings(window: str, bills: list[tuple[float, float]], now: float) -> list[LimitReading]:
    length, left, here, elsewhere = _LIMITS[window]
    start = now + left - length
    times, costs = zip(*(each for each in bills if each[0] > start), strict=True)
    totals = list(accumulate(costs))
    used = (elsewhere + round(here * total / totals[-1]) for total in totals)
    first = LimitReading(start + 1, window, elsewhere, now + left)
    return [first, *(first._replace(at=at, used_percent=each) for at, each in zip(times, used, strict=True))]
