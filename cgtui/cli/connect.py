"""`cgtui connect`: what the plugin runs when it finds no server."""

import os

import click


@click.command("connect", hidden=True)
def command() -> None:
    """Start the server unless it runs, and print its address."""
    from cgtui.paths import Home
    from cgtui.proxy.flags import ProxyFlags
    from cgtui.proxy.running import publish_address
    from cgtui.proxy.starter import RunningProxy

    os.chdir("/")  # the server outlives the project's folder
    home = Home.locate()
    proxy = RunningProxy.ensure(home, ProxyFlags(), tolerant=True)
    proxy.status()  # once it answers, its socket is open
    click.echo(publish_address(home, proxy.run, proxy.token))
