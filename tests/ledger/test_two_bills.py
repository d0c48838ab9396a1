"""One script is sent directly, and again through the proxy. The ledger sees only the second bill."""

import json
from contextlib import closing

import httpx
import pytest

from cgtui.ledger.ledger import Ledger
from cgtui.proxy.client import ControlClient
from cgtui.proxy.flags import ProxyFlags
from cgtui.store.captures import Captures
from tests.ledger.turns import PRICES, growing, prose
from tests.standin import standing_in
from tests.support import MODEL, body, noisy_log

RECORDS = json.dumps([{"id": number, "state": "open", "owner": None} for number in range(80)], indent=2)
OUTPUTS = [noisy_log(1), prose(1), RECORDS, prose(1), *map(prose, range(2, 14)), noisy_log(2), *["ok"] * 6]


def billed(provider, url, script, ttl):
    with httpx.Client(base_url=url, headers={"x-api-key": "test"}) as client:
        for at, messages in script:
            provider.now = 1.8e9 + at
            clock = {"x-cgtui-clock": str(provider.now)}
            client.post("/v1/messages", json=body(messages, ttl=ttl), headers=clock).raise_for_status()
    return sum(PRICES.cost(MODEL, exchange.usage) for exchange in provider.log)


@pytest.mark.parametrize(
    ("preset", "ttl", "gaps", "sweeps"),
    [
        ("default", "1h", {}, []),
        ("default", "5m", {12: 900}, []),
        ("max", "5m", {8: 900}, ["cold", "break_even"]),
    ],
)
async def test_the_net_is_the_difference_between_the_two_bills(home, monkeypatch, preset, ttl, gaps, sweeps):
    monkeypatch.setenv("CGTUI_SIMULATED", "1")
    home.create()
    home.config_file.write_text("components: {mask: {keep_last: 3}}")
    script = growing(OUTPUTS, gaps)
    with standing_in() as provider:
        direct = billed(provider, provider.url, script, ttl)
    with standing_in() as provider:
        proxy = await ControlClient.ensure(home, ProxyFlags(port=0, upstream=provider.url, preset=preset))
        try:
            proxied = billed(provider, proxy.url, script, ttl)
        finally:
            await proxy.stop()
    with closing(Captures(home)) as captures:
        ledger = Ledger(PRICES, captures.load(captures.sessions()[0].id).turns)
    totals = ledger.totals
    assert totals.spend == proxied < direct
    assert totals.labels["ttl_expiry"] == len(gaps)
    assert [sweep.trigger for sweep in ledger.sweeps.values()] == sweeps
    assert bool(totals.overall.overhead) == ("break_even" in sweeps)  # a cold sweep's rewrite is free
    assert totals.overall.net == pytest.approx(direct - proxied, rel=0.02)
