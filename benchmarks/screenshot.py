"""Make the README's pictures of the inspector and Home, after the demo has played through the real proxy.

python -m benchmarks.screenshot [FOLDER]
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

from cgtui.demo.history import stage_history
from cgtui.demo.player import Player
from cgtui.demo.script import DEMO, Script
from cgtui.demo.stage import Stage, staged
from cgtui.proxy.flags import ProxyFlags
from cgtui.ui.app import Shell
from cgtui.ui.launch import live_app
from cgtui.ui.screens.inspector.screen import InspectorScreen

SIZE, HOME_SIZE = (160, 46), (132, 36)
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 17, 10
KEYS = ("g", "#", "1", "9", "enter")  # to a test run that a filter shortened
FONTS = "'DejaVu Sans Mono', Menlo, Consolas, monospace"


async def photograph(player: Player, stage: Stage, turns: int) -> dict[str, list[Strip]]:
    async def once_it_shows(*texts: str) -> list[Strip]:
        while not all(text in "".join(row.text for row in on_screen(app)) for text in texts):
            await pilot.pause(0.1)
        await pilot.pause(1)
        return on_screen(app)

    app = live_app(stage.flags, alongside=lambda: player.play(stage.url))
    async with app.run_test(size=SIZE) as pilot, asyncio.timeout(120):
        while not isinstance(app.screen, InspectorScreen) or len(app.screen.state.view.entries) < turns:
            await pilot.pause(0.1)
        await pilot.press(*KEYS)
        inspector = await once_it_shows("would have saved")
        await pilot.resize_terminal(*HOME_SIZE)
        await pilot.press("H")
        return {"inspector": inspector, "home": await once_it_shows("shows how", ", saved")}


def on_screen(app: Shell) -> list[Strip]:
    return app.screen._compositor.render_strips()


def svg(name: str, rows: list[Strip]) -> str:
    """Rich's export loads a web font, which GitHub blocks. This fits any font to the cells."""
    width, height = rows[0].cell_length * CELL_WIDTH + 2 * MARGIN, len(rows) * CELL_HEIGHT + 2 * MARGIN
    background = next(iter(rows[0])).style.bgcolor.get_truecolor().hex
    shapes = (shape for y, row in enumerate(rows) for shape in shapes_of(row, y * CELL_HEIGHT, background))
    return "\n".join(
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{-MARGIN} {-MARGIN} {width} {height}" '
            f'font-family="{FONTS}" font-size="14.95">',
            f"<title>cgtui: {name}</title>",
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
        stage_history(stage.home, time.time())
        pictures = asyncio.run(photograph(player, stage, len(script.turns) + 1))
    for name, rows in pictures.items():
        (target / f"{name}.svg").write_text(svg(name, rows), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs")
