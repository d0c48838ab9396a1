"""Random conversations, written down with the client's oddities and read back."""

import copy
import random

import pytest

from cgtui.errors import UserError
from cgtui.history.export import read_export, write_export
from cgtui.history.files import identify
from cgtui.history.index import Index
from cgtui.history.masking.session import masked
from cgtui.history.reader import SessionReader, read_growing, read_session
from cgtui.paths import Home
from tests.history.scribe import Scribe, call, result, sent, text

SEEDS = range(25)


def conversation(rng):
    """A transcript, and the messages and output of each request that it stands for."""
    log, history, requests, prompts = Scribe(), [], {}, []
    for number in range(40):
        if not history or history[-1][0] == "assistant":
            if prompts and rng.random() < 0.2:
                log.tip, history = rng.choice(prompts)
            elif history and rng.random() < 0.1:
                log.row("system", subtype="compact_boundary", parentUuid=None)
                history = []
            prompts.append((log.tip, history))
            log.user(words := f"ask {number} 漢字")
            history = [*history, ("user", [text(words)])]
        if rng.random() < 0.3:
            log.row("attachment", attachment={"type": "hook_success"})
            log.rows.append({"type": "ai-title"})
            log.at -= 5
        name, calls = f"m{number}", [call(f"t{number}-{n}") for n in range(rng.choice([0, 1, 1, 3]))]
        requests[name] = (history, 50 + number)
        blocks, owed, results = [text(name), *calls], [], []
        for block in blocks:
            last = block is blocks[-1]
            row = log.reply(name, block, output=50 + number if last else 1)
            owed += [(block["id"], row)] if "id" in block else []
            rng.shuffle(owed)
            while owed and (last or rng.random() < 0.5):
                call_id, parent = owed.pop()
                results.append(result(call_id, f"output of {call_id}"))
                log.user(results[-1], parentUuid=parent)
                if log.rows[-2].get("uuid") == parent and rng.random() < 0.2:
                    log.rows[-2:] = log.rows[:-3:-1]
        history = [*history, ("assistant", blocks)] + ([("user", results)] if results else [])
    return log, requests


def requests_of(session):
    return {turn.record.id: (sent(turn), turn.record.usage.output) for turn in session.turns}


@pytest.mark.parametrize("seed", SEEDS)
def test_every_request_is_rebuilt_and_shares_its_past(tmp_path, seed):
    log, requests = conversation(random.Random(seed))
    session = log.read(tmp_path)
    assert list(requests_of(session).items()) == list(requests.items())
    nodes = {prefix for turn in session.turns for prefix in turn.request.history.prefixes()}
    assert len(nodes) <= 2 * len(session.turns)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_file_cut_anywhere_and_followed_reads_as_it_does_whole(tmp_path, seed):
    rng = random.Random(seed)
    log, requests = conversation(rng)
    whole, path = log.bytes(), tmp_path / "s1.jsonl"
    path.write_bytes(whole[: whole.index(b"\n")])
    reader = SessionReader(path)
    for end in [*sorted(rng.sample(range(path.stat().st_size, len(whole)), 60)), len(whole)]:
        path.write_bytes(whole[:end])
        before = list(reader.session.turns)
        kept = reader.refresh()
        assert reader.session.turns[:kept] == before[:kept]
        assert kept >= len(before) - 1
    assert (requests_of(reader.session), reader.session.skipped_lines) == (requests, 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_value_anywhere_costs_at_most_its_own_row(tmp_path, home, seed):
    rng = random.Random(seed)
    log, requests = conversation(rng)
    log.rows = copy.deepcopy(log.rows)
    for row in rng.sample(log.rows, 20):
        holder, key = row, rng.choice([*row, "message", "message", "data", "attachment", "rendered", "shape"])
        while isinstance(inner := _at(holder, key), dict | list) and inner:
            holder, key = inner, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        holder[key] = rng.choice([None, -1, 1e300, True, "", "\ud83d", [], [[]], {}, {"type": []}, [{}]])
    session = log.read(tmp_path)
    assert len(session.turns) >= len(requests) - 20
    assert session.skipped_lines <= 20
    assert bills(skimmed(home, tmp_path / "s1.jsonl")) == bills(session)


def skimmed(home, path):
    with Index(home) as index:
        return read_growing(identify(path), index)


def bills(session):
    records = (turn.record for turn in session.turns)
    return (
        {each.id: (each.model, each.usage) for each in records},
        session.skipped_lines,
        session.first_skipped,
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_skim_that_goes_on_from_the_index_is_as_a_cold_one(tmp_path, home, seed):
    rng = random.Random(seed)
    whole, path = conversation(rng)[0].bytes(), tmp_path / "s1.jsonl"
    ends = [at for at, byte in enumerate(whole) if byte == ord("\n")]
    # A client that was killed before a line's end goes on in the same line.
    whole = whole[: ends[9]] + whole[ends[9] + 1 :]
    for end in sorted([ends[9], *rng.sample(ends, 4), *rng.sample(range(ends[0], len(whole)), 6)]):
        path.write_bytes(whole[:end])
        assert skimmed(home, path) == skimmed(Home.at(tmp_path / f"cold-{end}"), path)
    assert bills(skimmed(home, path)) == bills(read_session(path))


def _at(holder, key):
    return holder.get(key) if isinstance(holder, dict) else holder[key]


@pytest.mark.parametrize("seed", range(5))
def test_an_export_gives_the_session_back_or_says_that_it_is_damaged(tmp_path, seed):
    rng = random.Random(seed)
    log, requests = conversation(rng)
    session, path = log.read(tmp_path), tmp_path / "out.cgtui"
    write_export(masked(session)[0], path)
    back = read_export(path)
    assert requests_of(back) == requests
    assert [turn.record for turn in back.turns] == [turn.record for turn in session.turns]
    assert back.events == session.events
    path.write_bytes(path.read_bytes()[: rng.randrange(5, path.stat().st_size - 10)])
    with pytest.raises(UserError, match="is damaged"):
        read_export(path)
