import math
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import before_the_command, config_option
from cgtui.cli.output import print_json, printable, warn
from cgtui.errors import UserError

if TYPE_CHECKING:
    from cgtui.proxy.probe import Finding, Probe

_VERDICTS = {
    True: click.style("ok  ", fg="green"),
    False: click.style("FAIL", fg="red"),
    None: click.style("?   ", fg="yellow"),
}


@click.command("probe")
@click.option(
    "--upstream",
    metavar="URL",
    default=lambda: before_the_command().upstream,
    help="The provider or gateway to check, in place of the client's.",
)
@click.option("--model", metavar="NAME", help="The model to check, in place of the client's.")
@click.option("--wait", is_flag=True, help="Also see what outlives the 5m cache, which takes 19 minutes.")
@click.option("--yes", is_flag=True, help="Accept the quote without being asked.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@config_option
def command(
    upstream: str | None, model: str | None, wait: bool, yes: bool, as_json: bool, config_file: Path | None
) -> None:
    """Check what the levers assume of your provider, for a quoted price.

    It sends a few small made-up conversations with your API key. Exits with 1 unless all checks pass.
    """
    import asyncio
    import os

    from cgtui.agents.claude.settings import UserSettings
    from cgtui.cli.client.account import api_key_headers, own_model, own_upstream
    from cgtui.engine.config.load import load_config
    from cgtui.model.money.rates import usd
    from cgtui.model.wire.addresses import checked_upstream
    from cgtui.paths import Home
    from cgtui.proxy.probe import Probe
    from cgtui.proxy.upstream import new_client, trust
    from cgtui.store.probes import ProbeResults

    home, config, user = Home.locate(), load_config(config_file), UserSettings.read()
    headers, own = api_key_headers(user), ""
    if upstream:
        upstream = checked_upstream(upstream, config.port)
        with suppress(UserError):
            own = own_upstream(user, config)
    else:
        upstream = own = own_upstream(user, config)
    os.environ.update(user.network)
    model, sleep = model or own_model(user), asyncio.sleep if wait else None
    probe = Probe(new_client(trust()), upstream, headers, model, config.price_book(), sleep)
    quote = math.ceil(usd(probe.quote) * 100) / 100
    warn(f"checking {model} at {upstream} with your API key costs at most ${quote:.2f}")
    if not (yes or sys.stdin.isatty()):
        raise UserError("nothing was sent; add --yes to accept that price")
    if not yes:
        click.confirm("Go ahead?", abort=True, err=True)
    findings: list[Finding] = []
    try:
        asyncio.run(_run(probe, findings, quiet=as_json))
    finally:  # what was paid for is kept, also if a later check could not be made
        warn(f"spent ${usd(probe.spent):.2f}")
        if verdicts := {each.check: each.passed for each in findings if each.passed is not None}:
            ProbeResults.load(home).save_with(home, upstream, verdicts, own)
    passed = all(each.passed or probe.checks[each.check].optional for each in findings)
    if as_json:
        prices = {"quote_usd": quote, "spend_usd": usd(probe.spent)}
        checks = [each._asdict() for each in findings]
        print_json({"upstream": upstream, "model": model, "passed": passed, **prices, "checks": checks})
    sys.exit(0 if passed else 1)


async def _run(probe: "Probe", findings: list["Finding"], *, quiet: bool) -> None:
    async with probe.client:
        for name, check in probe.checks.items():
            findings.append(found := await probe.check(name))
            if not quiet:
                verdict = "no  " if check.optional and found.passed is False else _VERDICTS[found.passed]
                click.echo(f"{verdict} {name:<12}{printable(found.detail)}")
                if found.passed is False:
                    click.echo(f"{'':17}{check.otherwise}")
