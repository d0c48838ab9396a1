"""Prints a feature's times at the three sizes, as a row of a Markdown table."""

from collections.abc import Sequence
from statistics import median


def print_headings(first: str) -> None:
    print(f"| {first} | Small | Usual | Tenfold | Growth | Peak MB, usual and tenfold | Usual, to a peer |")
    print("|---|" + "--:|" * 6, flush=True)


def print_row(name: str, seconds: Sequence[list[float]], megabytes: Sequence[float], peer: str = "") -> None:
    """`seconds` holds each size's samples."""
    small, usual, tenfold = map(median, seconds)
    times = (f"{each:.2f} s" if each >= 0.1 else f"{1000 * each:.0f} ms" for each in (small, usual, tenfold))
    memory = ", ".join(f"{each:.0f}" for each in megabytes[1:])
    print(f"| {name} | {' | '.join(times)} | {tenfold / usual:.1f}x | {memory} | {peer} |", flush=True)


def ratio(ours: list[float], theirs: list[float], name: str) -> str:
    return f"{median(ours) / median(theirs):.2f}x {name}" if theirs else ""
