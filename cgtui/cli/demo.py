"""`cgtui demo`: a bundled session through the real proxy, with no key and no network."""

import signal
import sys
import time
from pathlib import Path

import click

from cgtui.cli.options import ProxyFlags, proxy_options
from cgtui.cli.output import is_interactive, warn
from cgtui.errors import UserError

_SECONDS_BETWEEN_TURNS, _SECONDS_BETWEEN_EVENTS = 0.7, 0.03
_ENDINGS = (signal.SIGHUP, signal.SIGTERM)


def _clean_up_and_exit(number: int, frame: object) -> None:
    for ending in _ENDINGS:  # a terminal and its shell each send one, and the second would cut this short
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(128 + number)


@click.command("demo")
@click.option("--report", is_flag=True, help="Print the session's report, and open no inspector.")
@proxy_options
def command(flags: ProxyFlags, report: bool) -> None:
    """Watch a bundled session pass through the real proxy.

    A built-in stand-in plays the provider, so the usage is simulated. It needs no key or network,
    and keeps nothing. H shows Home, on a staged history. Without a terminal, it prints the report.
    """
    if flags.upstream:
        raise UserError("the demo talks only to its own stand-in, so it takes no --upstream")
    import asyncio
    from tempfile import TemporaryDirectory

    from cgtui.demo.player import Player
    from cgtui.demo.script import DEMO, Script
    from cgtui.demo.stage import staged

    # The proxy would outlive a closed terminal, and nothing else knows where this one is.
    for ending in _ENDINGS:
        signal.signal(ending, _clean_up_and_exit)
    script = Script.load(*DEMO)
    player = Player(script, started=time.time() - script.seconds)
    with (
        TemporaryDirectory(prefix="cgtui-demo-") as folder,
        staged(player.provider, Path(folder), flags) as stage,
    ):
        player.plugin = stage.plugin(player.session)
        if report or not is_interactive():
            from cgtui.cli.reporting import print_report
            from cgtui.engine.config.load import load_config

            asyncio.run(player.play(stage.url))
            stage.stop()
            print_report((), load_config(), as_json=False, observe=False, more=False)
        else:
            from cgtui.demo.history import stage_history
            from cgtui.ui.launch import live_app

            stage_history(stage.home, time.time())
            # The inspector opens on a session that is under way.
            asyncio.run(player.play(stage.url, turns=len(Script.load(DEMO[0]).turns)))
            player.provider.pause = _SECONDS_BETWEEN_EVENTS
            live_app(stage.flags, lambda: player.play(stage.url, _SECONDS_BETWEEN_TURNS)).run()
    warn("all of that was staged, and its bills simulated; `cgtui advise` prices your own history")
