import time

import click


@click.command("stop")
@click.option("--port", type=int, help="Stop only the proxy on this port.")
def command(port: int | None) -> None:
    """Stop a proxy that was left running."""
    from cgtui.paths import Home
    from cgtui.proxy.running import UPKEEP_SECONDS, stored_token
    from cgtui.proxy.starter import RunningProxy
    from cgtui.store.launched import LaunchedSessions
    from cgtui.store.launches import Launches

    home = Home.locate()
    if not stored_token(home):  # if the data folder was just deleted, a proxy soon writes its files again
        time.sleep(3 * UPKEEP_SECONDS)
    proxies, with_plugin = RunningProxy.running(home, port), LaunchedSessions(home).running()
    for proxy in proxies:
        proxy.stop()
        click.echo(f"Stopped the proxy on port {proxy.port}.")
    if not proxies:
        click.echo("No proxy is running.")
    elif Launches(home).any_running():
        click.echo("A `cgtui claude` is still at work, and starts its proxy again.")
    elif with_plugin:
        click.echo("A Claude Code with the plugin is still open, and starts it again within a minute.")
