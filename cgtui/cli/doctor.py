import sys

import click

from cgtui.cli.options import ProxyFlags, proxy_options
from cgtui.cli.output import printable


@click.command("doctor")
@proxy_options
def command(flags: ProxyFlags) -> None:
    """Check the set-up, and print where things are kept. Exits with 1 if anything needs fixing."""
    from cgtui.agents.claude.layout import history_folder
    from cgtui.cli.client.doctor import Doctor
    from cgtui.paths import Home
    from cgtui.proxy.running import log_file

    home, well = Home.locate(), True
    for name, (found, fix) in Doctor(home, flags).findings():
        verdict = click.style("FAIL", fg="red") if fix else click.style("ok  ", fg="green")
        click.echo(f"{verdict} {name:<9}{printable(found)}")
        if fix:
            click.echo(f"{'':14}To fix it: {printable(fix)}.")
            well = False
    places = {
        "config file": flags.config or home.config_file,
        "data folder": home.data_dir,
        "originals": home.originals,
        "proxy log": log_file(home),
        "history read": history_folder(),
    }
    click.echo()
    for name, path in places.items():
        click.echo(f"{name:<14}{printable(str(path))}")
    sys.exit(0 if well else 1)
