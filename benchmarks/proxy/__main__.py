"""How much the proxy adds to a request, beside going direct and beside claude-tap.

    python -m benchmarks.proxy [PART...] [--claude-tap PROGRAM]

claude-tap is on PyPI. Without it, cgtui's times stand alone.
"""

import argparse
import multiprocessing
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, islice
from statistics import median, quantiles

from benchmarks.client.clients import go_offline
from benchmarks.proxy.rig import Client, PluginClient, cgtui, claude_tap, mock_provider
from benchmarks.proxy.traffic import Conversation

FIRST = next(Conversation("first").requests())
MOCK_PORT = 19000


def spread(values: list[float]) -> str:
    cuts = quantiles(values, n=100, method="inclusive")
    return f"p50 {cuts[49]:6.2f} ms  p95 {cuts[94]:6.2f} ms  ({len(values):,} samples)"


def _added(mock: int, clients: list[Client], conversation: Conversation) -> Iterator[list[float]]:
    """What each client's proxy adds to each turn."""
    direct = Client(mock, "")
    for body in islice(conversation.requests(), 60):
        times = []
        for client in (direct, *clients):
            time.sleep(0.15)  # so that one proxy's bookkeeping does not slow the next
            times.append(client.send(body, 4).first_byte)
        yield [each - times[0] for each in times[1:]]


def first_byte(mock: int, peer: int | None) -> None:
    """Added time to first byte, in conversations that grow from 50 kB to 750 kB."""
    with cgtui(mock, FIRST) as ours:
        for case in ("nothing to trim, behind the plugin", "file reads, on the wire", "trimming on the wire"):
            turns: list[list[float]] = []
            for name in (f"{case[:4]}{number}" for number in range(2)):
                clients = [PluginClient(ours, mock, name) if "plugin" in case else Client(ours.port, name)]
                clients += [Client(peer, name)] if peer else []
                turns += _added(mock, clients, Conversation(name, only_reads="trimming" not in case))
            own, *peers = map(list, zip(*turns, strict=True))
            print(f"  {case}\n    cgtui       {spread(own)}")
            for theirs in peers:
                print(f"    claude-tap  {spread(theirs)}  cgtui {median(own) / median(theirs):.2f}x")


def _send_each(port: int, bodies: list[bytes]) -> None:
    for number, body in enumerate(bodies):
        Client(port, f"large{number}").send(body, events=0)


def _beside(port: int, bodies: list[bytes], sample: Callable[[], list[float]]) -> list[float]:
    """Samples taken while another process sends these requests, back to back."""
    other, samples = multiprocessing.get_context("fork").Process(target=_send_each, args=(port, bodies)), []
    other.start()
    while other.is_alive():
        samples += sample()
    return samples


def _large_requests(name: str) -> dict[str, list[bytes]]:
    names = [f"{name}{number}" for number in range(12)]
    return {
        "0.9 MB searches": [Conversation(f"small{each}").search(900_000) for each in names],
        "3.9 MB searches": [Conversation(f"large{each}").search(3_900_000) for each in names],
        "5.4 MB resumes": [next(islice(Conversation(each).requests(), 450, None)) for each in names],
    }


def stream(mock: int, _: int | None) -> None:
    """Delay of a stream event between the mock and the client, alone and beside another session's work."""
    with cgtui(mock, FIRST) as ours:
        client = Client(ours.port, "streaming")
        print(f"  {'direct':<18}{spread(Client(mock, '').send(FIRST, 600).delays)}")
        print(f"  {'cgtui':<18}{spread(client.send(FIRST, 600).delays)}")
        for name, bodies in _large_requests("stream").items():
            print(f"  {name:<18}{spread(_beside(ours.port, bodies, lambda: client.send(FIRST, 100).delays))}")


def neighbour(mock: int, _: int | None) -> None:
    """Time to first byte of a small turn, alone and beside another session's work."""

    def measure(way: str, client: Client) -> None:
        def small_turn() -> list[float]:
            time.sleep(0.02)
            return [client.send(next(turns), 0).first_byte]

        turns = (each for n in count() for each in islice(Conversation(f"{way}{n}", 2).requests(), 50))
        alone = [each for _ in range(200) for each in small_turn()]
        print(f"  {way}\n    {'alone':<18}{spread(alone)}")
        for name, bodies in _large_requests(way[:2]).items():
            beside = _beside(ours.port, bodies, small_turn)
            ratio = quantiles(beside, n=20)[-1] / quantiles(alone, n=20)[-1]
            print(f"    {name:<18}{spread(beside)}  p95 {ratio:.1f}x")

    with cgtui(mock, FIRST) as ours:
        measure("behind the plugin", PluginClient(ours, mock, "tiny"))
        measure("on the wire", Client(ours.port, "small"))


def locked(mock: int, _: int | None) -> None:
    """Time to first byte of twelve sessions at once, while another process holds the store's lock."""

    def turn(name: str) -> float:
        return Client(ours.port, name).send(next(Conversation(name).requests()), 0).first_byte

    with cgtui(mock, FIRST) as ours, closing(sqlite3.connect(ours.home / "store" / "forms.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with ThreadPoolExecutor(12) as pool:
            print(f"  worst {max(pool.map(turn, map(str, range(12)))):.0f} ms")


def growth(mock: int, _: int | None) -> None:
    """Time, memory and store at ten times the history."""
    with cgtui(mock, FIRST) as ours:
        direct, client, added = Client(mock, ""), Client(ours.port, "long"), []
        for turn, body in enumerate(islice(Conversation("long").requests(), 400), 1):
            added.append(client.send(body, 4).first_byte - direct.send(body, 4).first_byte)
            if turn in (40, 400):
                print(
                    f"  turn {turn:<4}{len(body) / 1e6:4.1f} MB  added {median(added[-12:]):5.1f} ms"
                    f"  resident {ours.resident_mb:3.0f} MB  store {ours.stored_mb:.1f} MB"
                )


def endurance(mock: int, _: int | None) -> None:
    """Memory after 2,000 turns, in 20 sessions."""
    with cgtui(mock, FIRST) as ours:
        for conversation in (Conversation(f"session{number}") for number in range(20)):
            client = Client(ours.port, conversation.name)
            for body in islice(conversation.requests(), 100):
                client.send(body, 2)
        print(f"  resident {ours.resident_mb:.0f} MB  store {ours.stored_mb:.0f} MB")


def start(mock: int, _: int | None) -> None:
    """From starting the process until it has relayed a turn."""
    seconds = []
    for _ in range(7):
        with cgtui(mock, FIRST, inspector=False) as ours:
            seconds.append(ours.start_seconds)
    print(f"  median {median(seconds):.2f} s  worst {max(seconds):.2f} s")


def crowd(mock: int, _: int | None) -> None:
    """32 sessions that stream at once, five turns each."""

    def converse(name: str) -> list[float]:
        client = Client(ours.port, name)
        return [
            each
            for body in islice(Conversation(name).requests(), 5)
            for each in client.send(body, 100).delays
        ]

    with cgtui(mock, FIRST) as ours, ThreadPoolExecutor(32) as pool:
        delays = [each for one in pool.map(converse, map(str, range(32))) for each in one]
    print(f"  {len(delays):,} of {32 * 5 * 100:,} events arrived; delay {spread(delays)}")


def main() -> None:
    parts = {
        part.__name__: part
        for part in (first_byte, stream, neighbour, locked, growth, endurance, start, crowd)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--claude-tap", default=shutil.which("claude-tap"), metavar="PROGRAM")
    options = parser.parse_args()
    go_offline()
    with ExitStack() as stack:
        stack.enter_context(mock_provider(MOCK_PORT))
        peer = options.claude_tap and stack.enter_context(claude_tap(options.claude_tap, MOCK_PORT, FIRST))
        for name in options.parts or parts:
            print(parts[name].__doc__, flush=True)
            parts[name](MOCK_PORT, peer)


main()
