"""Write the files in sample_sessions/ anew, from the scripts in cgtui/demo/scripts/.

python -m benchmarks.make_samples
"""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from cgtui.demo.loopback import serving
from cgtui.demo.player import Player
from cgtui.demo.provider import LoggedRequest
from cgtui.demo.script import DEMO, Script
from cgtui.demo.stage import PROJECT, staged
from cgtui.history.export import write_export
from cgtui.model.wire.jsontext import Json, dumps
from cgtui.paths import bundled
from cgtui.proxy.flags import ProxyFlags
from cgtui.store.captures import Captures

STARTED = datetime(2026, 12, 1, 9, tzinfo=UTC).timestamp()
HOME = Path("/tmp/cgtui-demo")  # the markers name it, so it is the same on every run


def record(script: Script, started: float, path: Path) -> None:
    player = Player(script, started)
    HOME.mkdir()
    try:
        with staged(player.provider, HOME, ProxyFlags()) as stage:
            player.plugin = stage.plugin(player.session)
            asyncio.run(player.play(stage.url))
        with closing(Captures(stage.home)) as captures:
            write_export(captures.load(player.session), path)
    finally:
        shutil.rmtree(HOME)


def transcribe(name: str, started: float, path: Path) -> None:
    """The script up to its compaction, sent straight to the stand-in and kept as Claude Code would."""
    script = Script.load(name)
    end = next(at for at, step in enumerate(script.turns) if step.compacts)
    player = Player(replace(script, turns=script.turns[:end]), started)
    with serving(player.provider) as url:
        asyncio.run(player.play(url))
    common = {"sessionId": player.session, "cwd": PROJECT, "simulated": True}
    path.write_bytes(b"".join(dumps(row | common) + b"\n" for row in rows(player.provider.log)))


def rows(log: list[LoggedRequest]) -> Iterator[Json]:
    last: dict[str | None, str] = {}
    for number, exchange in enumerate(log):
        assert exchange.request
        agent = exchange.headers.get("x-claude-code-agent-id")
        asked = {"role": "user", "content": exchange.request.history.message.content}
        asked["content"][-1].pop("cache_control")
        for kind, message, at in (
            ("user", asked, exchange.at),
            ("assistant", exchange.message, exchange.at + 3),
        ):
            yield {
                "type": kind,
                "uuid": f"{kind}-{number}",
                "parentUuid": last.get(agent),
                "isSidechain": bool(agent),
                "agentId": agent,
                "timestamp": datetime.fromtimestamp(at, UTC).isoformat(),
                "message": message,
            }
            last[agent] = f"{kind}-{number}"


if __name__ == "__main__":
    folder = bundled("sample_sessions")
    record(Script.load(*DEMO), STARTED, folder / "rounding-bug.cgtui")
    record(Script.load("cache-misses"), STARTED + 86400, folder / "cache-misses.cgtui")
    transcribe("rounding-bug", STARTED - 86400, folder / "transcript.jsonl")
