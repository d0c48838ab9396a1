"""Fit the token estimator to the usage billed in Claude Code transcripts.

    python -m benchmarks.fit_tokens PATH...

Prints the constants of cgtui/model/wire/tokens.py, and the error on pairs left out of the fit.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.inputs import read_sessions
from cgtui.model.session.session import Session, Turn
from cgtui.model.wire import tokens
from cgtui.model.wire.message import as_blocks
from cgtui.model.wire.tokens import Family

LARGE = 1000  # characters, from which a block's frame hardly matters
# Tokens for each count, for the fit to fall back on where the data says little.
PRIOR = np.array([0.1, 0.5, 0.3, 0.3, 0.05, 0.3, 1.0, 2.0, 1.0, 0.5, 0.8, 1.0, 0.6, 0.8])
PRIOR_STRENGTH = 0.5


@dataclass(frozen=True)
class Pair:
    """A text, and the tokens that were billed for it."""

    session: str
    kind: str
    text: str
    billed: int


def pairs_of(session: Session) -> Iterator[tuple[Family, Pair]]:
    last: dict[str, Turn] = {}
    for turn in session.turns:
        family, usage = turn.request.family, turn.record.usage
        if not usage or not turn.reply:
            continue
        if not usage.incomplete and [block.type for block in turn.reply.blocks] == ["text"]:
            yield family, Pair(session.id, "reply", turn.reply.text, usage.output)
        before, last[turn.record.thread.id] = last.get(turn.record.thread.id), turn
        if before and (pair := result_between(session, before, turn)):
            yield family, pair


def result_between(session: Session, before: Turn, turn: Turn) -> Pair | None:
    """Where one tool result is all that is new, it is the prompt's growth less the last reply."""
    assert before.record.usage and turn.record.usage and before.reply
    history, family = turn.request.history, turn.request.family
    if history.parent.parent is not before.request.history or before.record.model != turn.record.model:
        return None
    match history.message.content:
        case [{"type": "tool_result", "content": content}] if len(parts := as_blocks(content)) == 1:
            text = parts[0].get("text", "")
        case _:
            return None
    growth = turn.record.usage.prompt - before.record.usage.prompt
    reply = before.record.usage.output
    if before.record.usage.incomplete:
        # Older clients did not record the output. An estimate will do where it is a small part.
        reply = before.reply.size.at(family)
        if reply > growth / 5 or any(block.signature for block in before.reply.blocks):
            return None
    return Pair(session.id, "result", text, growth - reply - tokens.RESULT_FRAME.at(family))


def fit(rows: np.ndarray, billed: np.ndarray, prior: np.ndarray, strength: float = 0) -> np.ndarray:
    """The non-negative weights with the least absolute relative error, so outliers count for little."""
    rows, weights = rows / billed[:, None], prior.astype(float)
    for _ in range(60):
        trust = 1 / np.maximum(abs(rows @ weights - 1), 0.01)
        normal = rows.T @ (rows * trust[:, None]) + strength * np.eye(len(prior))
        target = rows.T @ trust + strength * prior
        for _ in range(30):
            for i in range(len(weights)):
                weights[i] = max(0, weights[i] + (target[i] - normal[i] @ weights) / normal[i, i])
    return weights


def held_out(rows: np.ndarray, billed: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Estimate each fold with weights fitted to the others."""
    estimates = np.zeros(len(billed))
    for fold in set(folds):
        out = folds == fold
        estimates[out] = rows[out] @ fit(rows[~out], billed[~out], PRIOR, PRIOR_STRENGTH)
    return estimates


def report_text(pairs: list[Pair], family: Family) -> None:
    rows = np.array([tokens.counts(pair.text) for pair in pairs], float)
    billed = np.array([pair.billed for pair in pairs], float)
    sessions, kinds = np.array([pair.session for pair in pairs]), np.array([pair.kind for pair in pairs])
    for name, weight in zip(tokens.WEIGHTS, fit(rows, billed, PRIOR, PRIOR_STRENGTH), strict=True):
        print(f"  {name:22}{weight:.3f}")
    estimates = {
        "each tenth left out": held_out(rows, billed, np.arange(len(pairs)) % 10),
        "each session left out": held_out(rows, billed, sessions),
        "as shipped": np.array([tokens.size_of(pair.text).at(family) for pair in pairs]),
        "bytes / 4": np.array([len(pair.text.encode(errors="replace")) / 4 for pair in pairs]),
    }
    for kind in sorted(set(kinds)):
        chosen = kinds == kind
        print(f"  {chosen.sum()} {kind} pairs from {len(set(sessions[chosen]))} sessions")
        for name, estimate in estimates.items():
            print(f"    {name:24}{errors(estimate[chosen], billed[chosen])}")


def report_replies(replies: list[Turn], family: Family) -> None:
    """Fit the frames of calls and the weight of signatures to what the text of replies leaves over."""
    rows, billed, shipped = [], [], []
    for turn in replies:
        assert turn.reply and turn.record.usage
        blocks = turn.reply.content
        calls = [block["input"] for block in blocks if block["type"] == "tool_use"]
        texts = [turn.reply.text, *map(tokens.as_written, calls)]
        sealed = sum(max(len(block.get("signature", "")) - tokens.SIGNATURE_OVERHEAD, 0) for block in blocks)
        written = sum(tokens.size_of(text).at(family) for text in texts)
        rows.append([len(calls), sum(map(len, calls)), sealed, written])
        billed.append(turn.record.usage.output)
        shipped.append(turn.reply.size.at(family))
    weights = fit(np.array(rows, float), np.array(billed, float), np.array([30, 15, 0.25, 1]), 1e-6)
    print(
        "  a call {:.0f}, an argument {:.0f}, a signature's character {:.3f}, text x{:.2f}".format(*weights)
    )
    print(f"  {len(billed)} whole replies as shipped: {errors(np.array(shipped), np.array(billed))}")


def errors(estimate: np.ndarray, billed: np.ndarray) -> str:
    error = abs(estimate / billed - 1)
    return f"median {np.median(error):.1%}  p90 {np.percentile(error, 90):.1%}"


def main(paths: list[Path]) -> None:
    pairs, replies = defaultdict(list), defaultdict(list)
    for session in read_sessions(paths):
        for family, pair in pairs_of(session):
            if len(pair.text) >= LARGE and pair.billed > 0:
                pairs[family].append(pair)
        for turn in session.turns:
            if turn.reply and (usage := turn.record.usage) and usage.output and not usage.incomplete:
                replies[turn.request.family].append(turn)
    for family in sorted(pairs):
        print(family.value)
        report_text(pairs[family], family)
        report_replies(replies[family], family)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main([Path(argument) for argument in sys.argv[1:]])
