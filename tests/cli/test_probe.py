"""`cgtui probe`, against the stand-in and against stand-ins that each break one assumption."""

import json
import re
from contextlib import contextmanager

import httpx
import pytest
from click.testing import CliRunner

from cgtui.advice.suggestions import lever_suggestions
from cgtui.cli import main
from cgtui.demo.editing import ContextEditor
from cgtui.demo.loopback import serving
from cgtui.demo.provider import StandIn, error
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.clear import UNTRIED
from cgtui.engine.levers.contract import UserProfile
from cgtui.errors import UserError
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import usd
from cgtui.model.wire.jsontext import dumps, loads
from cgtui.paths import Home
from cgtui.proxy.probe import Probe
from cgtui.store.probes import ProbeResults
from tests.proxy.raw import NOWHERE
from tests.proxying import KEY, write_config
from tests.support import MODEL


def thinking(request):
    return [{"type": "thinking", "thinking": "311 + 313"}, {"type": "text", "text": "4156"}]


class Faulty(StandIn):
    """A stand-in behind a gateway that changes each request's JSON, and each reply's."""

    def __init__(self, request=lambda body: None, reply=lambda message: None):
        super().__init__(thinking)
        self.change_request, self.change_reply = request, reply

    def respond(self, exchange):
        refusal = self.change_request(body := loads(exchange.raw))
        exchange.raw = dumps(body)
        return refusal or super().respond(exchange)

    def _bill(self, exchange, request, content):
        self.change_reply(message := super()._bill(exchange, request, content))
        return message


def with_editor(**reading):
    provider = Faulty()
    provider.editor = ContextEditor(**reading)
    return provider


def shortens_old_results(body):
    if len(body["messages"]) == 7:
        body["messages"][2]["content"][0]["content"] = "[shortened]"


def drops_lifetimes(body):
    for block in (body["system"][-1], body["messages"][-1]["content"][-1]):
        block["cache_control"].pop("ttl", None)


def drops_our_edit(body):
    del body["context_management"]["edits"][1:]


def fixes_keep(body):
    for edit in body["context_management"]["edits"][1:]:
        edit.update(keep={"value": 3}, trigger={"type": "input_tokens", "value": 1})


def drops_thinking_after_clearing(message):
    if "context_management" in message:
        message["input_transformations"] = [{"type": "thinking_dropped"}]


def probe_of(provider, model=MODEL, wait=None):
    client = httpx.AsyncClient(transport=httpx.ASGITransport(provider))
    return Probe(client, "http://stand-in", {"x-api-key": KEY}, model, PriceBook(), wait)


async def failures(probe):
    return [name for name in probe.checks if not (await probe.check(name)).passed]


def billed(provider, model=MODEL):
    return sum(PriceBook().cost(model, each.usage) for each in provider.log if each.usage)


@pytest.mark.parametrize(
    ("provider", "failed"),
    [
        (with_editor(moves="sliding"), []),
        (Faulty(shortens_old_results), ["forms"]),
        (Faulty(drops_lifetimes), ["cache_ttl"]),
        (
            Faulty(lambda body: body["max_tokens"] == 0 and error(400, "max_tokens: at least 1")),
            ["keep_alive"],
        ),
        (Faulty(lambda body: body.update(max_tokens=body["max_tokens"] or 1)), ["keep_alive"]),
        (Faulty(drops_our_edit), ["clear"]),
        (Faulty(fixes_keep), ["clear"]),
        (Faulty(reply=drops_thinking_after_clearing), ["clear"]),
        (with_editor(counts="all uses", moves="sliding"), ["clear"]),
    ],
)
async def test_just_the_check_whose_assumption_is_broken_fails(provider, failed):
    assert await failures(probe_of(provider)) == failed


@pytest.mark.parametrize(
    ("speed", "failed"), [(1, ["long_ping"]), (10, ["cache_ttl", "keep_alive", "long_ping"])]
)
async def test_waiting_shows_entries_that_do_not_last(speed, failed):
    async def wait(seconds):
        provider.now += seconds * speed

    provider = Faulty()
    assert await failures(probe_of(provider, wait=wait)) == failed


async def test_a_model_that_signs_nothing_and_caches_only_long_prompts_passes():
    assert await failures(probe_of(Faulty(), "claude-haiku-4-5")) == []


async def test_it_stops_short_of_its_quote_where_the_provider_bills_more_than_expected():
    probe = probe_of(Faulty(reply=lambda message: message["usage"].update(input_tokens=15_000)))
    with pytest.raises(UserError, match="could pass the quote"):
        await failures(probe)
    assert probe.quote / 2 < probe.spent <= probe.quote


@contextmanager
def clients_provider(home, monkeypatch):
    write_config(home, upstream=NOWHERE)
    provider = Faulty()
    with serving(provider) as provider.url:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield provider


def run(*arguments):
    return CliRunner().invoke(main, ["probe", *arguments])


def is_labelled():
    profile = UserProfile(probed=ProbeResults.load(Home.locate()).passed_checks())
    return any(UNTRIED in each.tradeoff for each in lever_suggestions(Config(), profile))


def test_a_pass_is_remembered_for_its_upstream_until_a_probe_fails(home, monkeypatch):
    with clients_provider(home, monkeypatch) as provider:
        assert is_labelled()
        result = run("--yes", "--json")
        report = json.loads(result.stdout)
        assert (result.exit_code, report["passed"], len(report["checks"])) == (0, True, 4)
        assert report["spend_usd"] == usd(billed(provider)) < report["quote_usd"] < 1
        assert not is_labelled()
        assert not ProbeResults.load(home).passed_checks(NOWHERE)
        provider.change_request = drops_our_edit
        result = run("--yes")
        assert result.exit_code == 1
        assert re.search(r"FAIL clear .*\n +Leave `clear` off", result.stdout)
        assert is_labelled()
    assert not any(KEY.encode() in each.read_bytes() for each in home.data_dir.rglob("*") if each.is_file())


@pytest.mark.parametrize(
    ("variables", "arguments", "complaint"),
    [
        ({}, [], "add --yes"),
        ({"ANTHROPIC_API_KEY": ""}, ["--yes"], "none is set"),
        ({"ANTHROPIC_API_KEY": "sk-ant-oat01-x"}, ["--yes"], "subscription token"),
        ({"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "opaque"}, ["--yes"], "subscription token"),
        (
            {"ANTHROPIC_CUSTOM_HEADERS": "Authorization: Bearer sk-ant-oat01-x"},
            ["--yes"],
            "subscription token",
        ),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "PATH": ""}, ["--yes"], "--upstream"),
        ({}, ["--yes", "--model", "llama"], "unpriced"),
    ],
)
def test_nothing_is_sent_without_consent_an_api_key_and_a_price(
    home, monkeypatch, variables, arguments, complaint
):
    with clients_provider(home, monkeypatch) as provider:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        result = run(*arguments)
    assert (result.exit_code, provider.log) == (2, [])
    assert complaint in result.stderr


async def test_a_reply_without_thinking_proves_nothing():
    probe = probe_of(StandIn())
    assert [(await probe.check(name)).passed for name in probe.checks] == [None, True, True, None]


async def test_a_refused_key_is_no_finding_and_is_not_shown():
    with pytest.raises(UserError, match=r"status 401: \(the key\) is invalid"):
        await probe_of(Faulty(lambda body: error(401, f"{KEY} is invalid"))).check("forms")
