"""The whole path from a result to its verdict, over HTTP."""

import httpx
import msgspec
import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from cgtui.demo.loopback import serving
from cgtui.demo.provider import error
from cgtui.engine.components.extract_llm.prompt import ProgramTask
from cgtui.errors import UserError
from cgtui.model.money.rates import usd
from cgtui.model.services import ProgramInput
from cgtui.model.wire.credentials import Credential
from cgtui.model.wire.jsontext import dumps
from cgtui.programs.llm.services import ModelServices, ProgramReply, ProgramRequest
from cgtui.store.charges import Charges
from tests.engine.components.extract_llm.programs import ACCEPTED, fenced, pytest_log
from tests.engine.components.extract_llm.world import KEY, gates
from tests.support import exchange

pytest_plugins = ["tests.engine.components.extract_llm.fixtures"]


def result(name="cart"):
    return exchange(pytest_log(name=name), "pytest -v")


def cut_off(text):
    usage = {"input_tokens": 900, "output_tokens": 1500}
    return JSONResponse(
        {"content": [{"type": "text", "text": text}], "stop_reason": "max_tokens", "usage": usage}
    )


class Silence(Response):
    async def __call__(self, scope, receive, send):
        await receive()  # until the caller hangs up


@pytest.fixture
async def wired(world):
    with serving(world.provider) as world.upstream:
        async with httpx.AsyncClient(verify=False) as world.client:
            yield world


async def test_each_kind_of_reply_has_its_reason_and_its_charge(wired):
    spent = 0
    for reply, reason, detail, charged in [
        (fenced(ACCEPTED), "", "", True),
        (error(429, "Slow down"), "model_call_failed", "model call failed: status 429: Slow down", False),
        (Response("<h1>Oops</h1>", 500), "model_call_failed", "status 500: <h1>Oops</h1>", False),
        (error(401, f"bad key {KEY}"), "model_call_failed", "status 401: bad key (the key)", False),
        (RedirectResponse("/elsewhere"), "model_call_failed", "status 307", False),
        (Response("[]"), "model_call_failed", "not a model's reply", True),
        (cut_off("```python\nOUTPUT = INP"), "reply_truncated", "reply truncated", True),
        (cut_off(fenced(ACCEPTED) + "This works beca"), "", "", True),
        ("One test failed.", "no_program_in_reply", "no program in reply: One test failed.", True),
    ]:
        wired.provider.replies.append(reply)
        decision = await wired.turn(result())
        (call,) = decision.calls
        assert (call.reason, gates(decision), call.cost > 0) == (reason, [reason], charged)
        assert detail in call.detail
        assert (decision.trails[0].form.text is None) == bool(reason)
        assert KEY.encode() not in dumps(decision)
        spent += call.cost
    assert Charges(wired.home, "one").totals() == (spent, 9)
    assert {sent.headers["x-api-key"] for sent in wired.provider.log} == {KEY}
    assert not any(KEY.encode() in path.read_bytes() for path in wired.home.data_dir.rglob("*.db*"))


async def test_one_deadline_covers_all_of_a_requests_calls(wired):
    wired.configure(deadline_seconds=1, context="full")
    wired.provider.script = lambda request: Silence()
    decision = await wired.turn(result("a"), result("b"))
    (call,) = decision.calls
    assert gates(decision) == ["model_call_failed", "deadline"]
    assert "no reply within the deadline of 1 s" in call.detail
    assert call.completion.usage.incomplete
    assert call.cost > 0
    assert not decision.removed


async def test_an_endpoint_that_is_down_costs_nothing(world):
    with serving(world.provider) as world.upstream:
        pass
    async with httpx.AsyncClient(verify=False) as world.client:
        (call,) = (await world.turn(result())).calls
    assert (call.cost, "cannot connect to 127.0.0.1" in call.detail) == (0, True)


async def test_half_a_surrogate_pair_is_not_sent(world):
    assert (await world.step(exchange(pytest_log() + " \ud83d"))).removed > 0
    assert b"ud83d" not in world.provider.log[0].raw


@pytest.mark.parametrize(
    "headers",
    [
        {"authorization": f"Bearer {KEY}"},
        {"x-api-key": "a-gateways-key"},
        {"x-api-key": "from-a-helper", "authorization": "Bearer from-a-helper"},
    ],
)
async def test_an_api_key_goes_in_the_headers_that_it_came_in(world, headers):
    world.headers = headers
    await world.step(result())
    sent = world.provider.log[0].headers
    assert {name: sent[name] for name in ("x-api-key", "authorization") if name in sent} == headers


@pytest.mark.parametrize(
    ("headers", "kind"),
    [
        ({"authorization": "Bearer sk-ant-oat01-abc"}, "SUBSCRIPTION"),
        ({"x-api-key": "sk-ant-oat01-abc"}, "SUBSCRIPTION"),
        ({"authorization": "Bearer opaque", "anthropic-beta": "oauth-2025-04-20"}, "SUBSCRIPTION"),
        ({"authorization": "Bearer opaque"}, "UNKNOWN"),
        ({"x-api-key": KEY, "authorization": "Bearer sk-ant-oat01-abc"}, "UNKNOWN"),
        ({"x-api-key": KEY, "authorization": "Bearer opaque"}, "UNKNOWN"),
    ],
)
async def test_what_may_be_a_subscription_token_is_never_used(world, headers, kind):
    assert Credential.of(headers).kind.name == kind
    world.headers = headers
    step = await world.step(result())
    assert (step.gate, "subscription token" in step.detail, world.provider.log) == ("no_model", True, [])


def test_a_request_never_borrows_another_sessions_key(world):
    desk = ModelServices(world.home, world.client, world.sandbox)
    assert desk.services(world.config, "one", world.headers, world.upstream).model
    assert desk.services(world.config, "two").model is None


async def test_an_openai_endpoint_gets_its_own_key_and_prices(wired, monkeypatch):
    got = []

    async def chat(scope, receive, send):
        request = Request(scope, receive)
        got.append((request.url.path, dict(request.headers), await request.json()))
        usage = {
            "prompt_tokens": 3000,
            "completion_tokens": 100,
            "prompt_tokens_details": {"cached_tokens": 1000},
        }
        choice = {"message": {"content": fenced(ACCEPTED)}, "finish_reason": "stop"}
        await JSONResponse({"choices": [choice], "usage": usage})(scope, receive, send)

    with serving(chat) as url:
        model = {"source": "openai", "base_url": f"{url}/v1", "model": "small", "api_key_env": "SMALL_KEY"}
        wired.configure(model=model | {"prices": {"input": 0.2, "cache_read": 0.1, "output": 1}})
        assert "SMALL_KEY is not set" in (await wired.step(result())).detail
        monkeypatch.setenv("SMALL_KEY", "its-own")
        (call,) = (await wired.turn(result())).calls
    ((path, headers, body),) = got
    assert (path, headers["authorization"], body["model"]) == (
        "/v1/chat/completions",
        "Bearer its-own",
        "small",
    )
    assert KEY not in str(headers)
    assert (call.reason, usd(call.cost)) == ("", 0.0006)


async def test_no_call_is_made_that_could_not_be_capped(world):
    world.configure(model={"model": "mystery"})
    assert "mystery is unpriced" in (await world.step(result())).detail
    world.configure()
    (world.home.data_dir / "store").mkdir(parents=True)
    (world.home.data_dir / "store/charges.db").write_text("not a database, by any means")
    assert "charges.db: file is not a database" in (await world.step(result())).detail
    assert not world.provider.log


@pytest.mark.parametrize("model", [{"source": "openai"}, {"base_url": "http://localhost"}])
def test_half_an_endpoint_is_a_config_error(world, model):
    with pytest.raises(UserError, match="base_url"):
        world.configure(model=model)


async def test_the_inspector_gets_a_quote_and_then_a_call_with_the_component_off(world):
    world.configure([])
    desk = ModelServices(world.home, world.client, world.sandbox)

    async def put(**fields):
        question = ProgramRequest(ProgramTask(program_input=ProgramInput(pytest_log())), "one", **fields)
        return msgspec.json.decode(await desk.answer(world.config, dumps(question)), type=ProgramReply)

    assert "no API key" in (await put()).refusal
    desk.services(world.config, "one", world.headers, world.upstream)
    quote = await put(model="claude-haiku-4-5")
    assert not world.provider.log
    call = (await put(model="claude-haiku-4-5", paying=True)).call
    assert (call.model, call.reason) == ("claude-haiku-4-5", "")
    assert call.completion.usage.prompt == pytest.approx(quote.prompt_tokens, rel=0.03)
    assert Charges(world.home, "one").totals() == (call.cost, 0)
    assert Charges(world.home, "one").asked() == [call]

    world.configure([], llm_max_usd_per_day=usd(call.cost))
    assert "raise llm_max_usd_per_day" in (await put(paying=True)).refusal
