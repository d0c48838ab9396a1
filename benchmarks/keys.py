"""Times opening a session, and each key from its press until the screen shows the answer."""

import sys
from collections import defaultdict
from typing import NamedTuple

from benchmarks.inputs import Input
from benchmarks.processes import resident, run
from benchmarks.table import print_headings, print_row, ratio
from benchmarks.terminal import Terminal, cgtui

BACK, PAGE_UP = "\x1b", "\x1b[5~"
OPENING = "Open a session"


class Key(NamedTuple):
    """Some keys, and a pattern that is drawn once they are answered."""

    name: str
    keys: str
    answer: str
    before: str = ""  # keys that lead there, and that are not timed
    after: str = ""
    times: int = 1


KEYS = (
    Key("Scroll the conversation", PAGE_UP, "prompt|turn", before="-G", times=5),
    Key("`v` the turns", "v", r"Turn \d+ of"),
    Key("Step to a turn", "k", r"Turn \d+ of", before="G", times=20),
    Key("`/` search", "\r", r"/error: \d+ of|none in", before="/error", after="1"),
    Key("`F` filter", "\r", r"\d of [\d,]+ turns", before="Ftool:bash", after=BACK),
    Key("`b` the bill", "b", "The bill", after=BACK),
    Key("`i` the context", "i", "tokens (billed|estimated)", after=BACK),
    Key("`c` the cache", "c", "cold predictor|The predictor", after=BACK),
    Key("`w` what if", "w", "share of the bill", after=BACK),
    Key("`a` advice", "a", "who gains", after=BACK),
    Key("`,` settings", ",", "default:", after=BACK),
    Key("`X` export a page", "\r", "Exported", before="X\x15{home}/page.html"),
    Key("`space` flip a switch", " ", r"from the start: [^r]*\$", before="4jj "),
)
WORKBENCH = (
    Key("`l` trace a program", "l", r"Step \d"),
    Key("`s` backtest, first findings", "s", "rule fits"),
    Key("`enter` save the filter", "\r", "Filter saved|all the same"),
)


def _type(terminal: Terminal, keys: str) -> None:
    if keys:
        terminal.press(keys)
        terminal.settle(0.4)


def measure(inputs: list[Input], runs: int) -> None:
    seconds: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in inputs])
    megabytes: dict[str, list[float]] = defaultdict(lambda: [0.0 for _ in inputs])
    importing = []

    def note(name: str, *patterns: str) -> None:
        seconds[name][size].append(terminal.wait_for(*patterns))
        megabytes[name][size] = resident(terminal.process.pid) / 1e6

    def press(keys: tuple[Key, ...]) -> None:
        for key in keys:
            _type(terminal, key.before.format(home=given.home))
            for _ in range(key.times):
                terminal.press(key.keys)
                note(key.name, key.answer)
                terminal.settle(0.1)
            _type(terminal, key.after)

    for size, given in enumerate(inputs):
        for _ in range(3 * runs):
            if size == 1:
                importing.append(run([sys.executable, "-c", "import textual.app"], given.home).seconds)
            with cgtui(given.home, "open", str(given.session)) as terminal:
                note(OPENING, "Conversation ·")
        with cgtui(given.home, "open", str(given.session)) as terminal:
            note("Its verdict and what-ifs", "changed nothing here", "would have saved")
            terminal.settle(1)
            press(KEYS)
        with cgtui(given.home, "star", str(given.program), "--input", str(given.output)) as terminal:
            note("Open the workbench", "accepted")
            press(WORKBENCH)
    print_headings("In the app")
    for name, samples in seconds.items():
        peer = ratio(samples[1], importing, "importing Textual") if name == OPENING else ""
        print_row(name, samples, megabytes[name], peer)
