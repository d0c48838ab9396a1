"""Make the README's screenshot: the live inspector, after the demo has played through the real proxy.

python benchmarks/screenshot.py [docs/inspector.svg]
"""

import asyncio
import re
import sys
import time
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.cells import cell_len
from rich.style import Style
from textual.strip import Strip

from cgtui.demo.player import Player
from cgtui.demo.script import DEMO, Script
from cgtui.demo.stage import Stage, staged
from cgtui.proxy.flags import ProxyFlags
from cgtui.ui.app import Shell
from cgtui.ui.launch import live_app
from cgtui.ui.screens.inspector.screen import InspectorScreen

COLUMNS, ROWS = 160, 46
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 17, 10
KEYS = ("g", "#", "1", "9", "enter")  # to a test run that a filter shortened
FONTS = "'DejaVu Sans Mono', Menlo, Consolas, monospace"


async def photograph(player: Player, stage: Stage, turns: int) -> list[Strip]:
    app = live_app(stage.flags)
    async with app.run_test(size=(COLUMNS, ROWS)) as pilot, asyncio.timeout(120):
        await player.play(stage.url)
        while not isinstance(app.screen, InspectorScreen) or len(app.screen.state.view.entries) < turns:
            await pilot.pause(0.1)
        await pilot.press(*KEYS)
        while "would have saved" not in "".join(
            row.text for row in on_screen(app)
        ):  # the verdict takes a moment
            await pilot.pause(0.1)
        await pilot.pause(0.5)
        return on_screen(app)


def on_screen(app: Shell) -> list[Strip]:
    return app.screen._compositor.render_strips()


def svg(rows: list[Strip]) -> str:
    """Rich's export loads a web font, which GitHub blocks. This fits any font to the cells."""
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    background = next(iter(rows[0])).style.bgcolor.get_truecolor().hex
    shapes = (shape for y, row in enumerate(rows) for shape in shapes_of(row, y * CELL_HEIGHT, background))
    return "\n".join(
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{-MARGIN} {-MARGIN} {width} {height}" '
            f'font-family="{FONTS}" font-size="14.95">',
            "<title>The cgtui inspector</title>",
            f'<rect x="{-MARGIN}" y="{-MARGIN}" width="100%" height="100%" rx="8" fill="{background}"/>',
            *shapes,
            "</svg>\n",
        )
    )


def shapes_of(row: Strip, top: int, background: str) -> Iterator[str]:
    left = 0
    for style, segments in groupby(row, lambda segment: segment.style or Style()):
        text = "".join(segment.text for segment in segments)
        colours = (style.bgcolor, style.color) if style.reverse else (style.color, style.bgcolor)
        ink, paper = (colour.get_truecolor().hex if colour else background for colour in colours)
        width = cell_len(text) * CELL_WIDTH
        if paper != background:
            yield f'<rect x="{left}" y="{top}" width="{width}" height="{CELL_HEIGHT}" fill="{paper}"/>'
        face = ' font-weight="bold"' * bool(style.bold)
        for word in re.finditer(r"\S+( \S+)*", text):
            x, length = left + cell_len(text[: word.start()]) * CELL_WIDTH, cell_len(word[0]) * CELL_WIDTH
            place = f'x="{x}" y="{top + 14}" textLength="{length}"'
            yield f'<text {place} fill="{ink}"{face}>{escape(word[0])}</text>'
        left += width


def main(target: Path) -> None:
    script = Script.load(*DEMO)
    player = Player(script, started=time.time() - script.seconds)
    with TemporaryDirectory() as folder, staged(player.provider, Path(folder), ProxyFlags()) as stage:
        player.plugin = stage.plugin(player.session)
        rows = asyncio.run(photograph(player, stage, len(script.turns) + 1))
    target.write_text(svg(rows), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs/inspector.svg")
