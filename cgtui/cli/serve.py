import sys
from contextlib import suppress

import click

from cgtui.cli.options import ProxyFlags, proxy_options
from cgtui.cli.output import warn


@click.command("serve")
@click.option("--handover", is_flag=True, hidden=True)
@proxy_options
def command(flags: ProxyFlags, handover: bool) -> None:
    """Run the proxy with no inspector."""
    # httpx would load its own command line, and with it rich and pygments: 5 MB and 50 ms.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from cgtui.paths import Home
    from cgtui.proxy.running import HOST
    from cgtui.proxy.server import serve, serve_handed_over

    def announce(port: int, upstream: str) -> None:
        with suppress(OSError):  # its log may be on a full disk
            warn(f"relaying http://{HOST}:{port} to {upstream}")

    if handover:
        serve_handed_over(Home.locate(), flags, announce)
    else:
        serve(Home.locate(), flags, announce)
