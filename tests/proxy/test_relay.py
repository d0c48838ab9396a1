"""What crosses the proxy, and what becomes of it when either side misbehaves."""

import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest

from cgtui.errors import UserError
from cgtui.model.wire.jsontext import dumps
from cgtui.proxy.exchange import MOST_INSPECTED_BYTES
from tests.proxy.raw import NOWHERE, REST, START, answering, event
from tests.proxying import KEY, eventually, launched, recorded
from tests.support import body, exchange, noisy_log, user

PLAIN = dumps(body([user("Hello.")], stream=True))
TLS = httpx.create_ssl_context()


class Line:
    """A client with a session of its own."""

    def __init__(self, proxy, session):
        self.proxy, self.session = proxy, session
        self.client = httpx.Client(verify=TLS, trust_env=False, timeout=60)

    def send(self, upstream, content=PLAIN, headers=(), path="/v1/messages?beta=true", method="POST"):
        headers = {"x-api-key": KEY, "x-claude-code-session-id": self.session, **dict(headers)}
        url = launched(self.proxy, upstream) + path
        return self.client.send(httpx.Request(method, url, content=content, headers=headers), stream=True)

    @property
    def record(self):
        eventually(lambda: not self.proxy.status().active)
        return recorded(self.proxy, self.session).turns[-1].record


@pytest.fixture
def line(shared_proxy, request):
    line = Line(shared_proxy, request.node.name.encode("ascii", "replace").decode())
    with line.client:
        yield line


def raw(response):
    return b"".join(response.iter_raw())


def test_with_nothing_to_change_every_byte_and_header_passes_both_ways(line):
    odd = (
        b'{ "safeguards":[1.10, 1e3],"model":"m",\n"messages":[{"role":"user","content":"\\u00e9 \\ud83d"}] }'
    )
    sent = {"anthropic-beta": "not-invented-yet-2031", "anthropic-version": "2023-06-01", "x-new": "1"}
    with answering(lambda call: call.reply(x_unknown="kept")) as upstream:
        response = line.send(upstream.url + "/gateway", odd, sent)
        assert (raw(response), response.headers["x-unknown"]) == (START + REST, "kept")
    (call,) = upstream.calls
    assert (call.path, call.body) == ("/gateway/v1/messages?beta=true", odd)
    assert dict(call.headers) == sent | {
        "Host": f"127.0.0.1:{upstream.port}",
        "x-api-key": KEY,
        "x-claude-code-session-id": line.session,
        "Content-Length": str(len(odd)),
    }
    assert (line.record.usage.cache_read, line.record.usage.output, line.record.miss_reason) == (
        2455,
        9,
        "why",
    )


def test_a_reduction_changes_the_result_and_no_other_byte(line):
    server_tool = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"q": noisy_log()}}
    messages = [user("Go."), {"role": "assistant", "content": [server_tool]}, *exchange(noisy_log(7))]
    content = json.dumps(body(messages, ttl="1h"), indent=1).encode()
    with answering() as upstream:
        raw(line.send(upstream.url, content))
    form = line.record.decision.trails[0].form.text
    assert upstream.calls[0].body == content.replace(dumps(noisy_log(7)), dumps(form)) != content


@pytest.mark.parametrize(("method", "path"), [("HEAD", "/api/hello"), ("GET", "/v1/models?limit=1%2C0")])
def test_unknown_routes_pass(line, method, path):
    with answering(lambda call: call.begin(418) if method == "HEAD" else call.reply(status=418)) as upstream:
        assert line.send(upstream.url, b"", path=path, method=method).status_code == 418
    assert (upstream.calls[0].command, upstream.calls[0].path) == (method, path)


def test_a_token_count_carries_the_forms_that_exist_and_makes_none(line):
    messages = [user("Count."), *exchange(noisy_log(8))]
    later = dumps(body([*messages, *exchange(noisy_log(9))]))
    with answering() as upstream:
        raw(line.send(upstream.url, dumps(body(messages))))
        raw(line.send(upstream.url, later, path="/v1/messages/count_tokens"))
    form = line.record.decision.trails[0].form.text
    assert upstream.calls[1].body == later.replace(dumps(noisy_log(8)), dumps(form))


def test_each_chunk_arrives_while_the_upstream_is_still_open(line):
    got_first = threading.Event()
    cut = REST.index("漢".encode()) + 1

    def answer(call):
        call.begin()
        call.say(START + REST[:cut])
        got_first.wait(30)
        call.say(REST[cut:])
        call.say(b"")

    with answering(answer) as upstream:
        chunks = line.send(upstream.url).iter_raw()
        assert next(chunks) == START + REST[:cut]
        got_first.set()
        assert b"".join(chunks) == REST[cut:]
    assert line.record.succeeded


@pytest.mark.parametrize("status", [400, 401, 404, 413, 429, 500, 529])
def test_an_error_is_relayed_with_its_status_headers_and_compressed_body(line, status):
    packed = gzip.compress(dumps({"type": "error", "error": {"message": "prompt is too long"}}))
    headers = {"content_type": "application/json", "content_encoding": "gzip", "retry_after": "3"}
    with answering(lambda call: call.reply(packed, status, **headers)) as upstream:
        response = line.send(upstream.url)
        assert (response.status_code, raw(response)) == (status, packed)
    assert (response.headers["content-encoding"], response.headers["retry-after"]) == ("gzip", "3")
    assert (len(upstream.calls), line.record.status, line.record.error) == (1, status, "prompt is too long")


def test_a_compressed_stream_passes_unchanged_and_its_usage_is_read(line):
    packed = gzip.compress(START + REST)
    with answering(lambda call: call.reply(packed, content_encoding="gzip")) as upstream:
        assert raw(line.send(upstream.url, headers={"accept-encoding": "gzip, br, zstd"})) == packed
    assert upstream.calls[0].headers["accept-encoding"] == "gzip, zstd"
    assert line.record.usage.output == 9


def test_an_upstream_that_refuses_or_resets_is_a_502_that_the_client_may_retry(line):
    with answering(lambda call: call.reset()) as upstream:
        for url in (NOWHERE, upstream.url):
            response = line.send(url)
            error = json.loads(response.read())
            assert (response.status_code, error["type"], error["error"]["type"]) == (
                502,
                "error",
                "api_error",
            )
            assert "the connection to 127.0.0.1 failed" in error["error"]["message"]
            assert "x-should-retry" not in response.headers
            assert (line.record.status, line.record.usage) == (502, None)


def test_a_stream_cut_in_mid_event_is_cut_for_the_client_too(line):
    def answer(call):
        call.begin()
        call.say(START + REST[:50])

    got = b""
    with answering(answer) as upstream, pytest.raises(httpx.RemoteProtocolError):
        for chunk in line.send(upstream.url).iter_raw():
            got += chunk
    assert got == START + REST[:50]
    assert line.record.usage.incomplete
    assert not line.record.succeeded


def test_an_error_event_after_a_200_is_a_failed_turn(line):
    stream = START + event("error", error={"type": "overloaded_error", "message": "Overloaded"})
    with answering(lambda call: call.reply(stream)) as upstream:
        assert raw(line.send(upstream.url)) == stream
    assert (line.record.error, line.record.decision.outcome) == ("Overloaded", "failed")


def test_an_empty_stream_stays_empty_and_its_usage_unknown(line):
    with answering(lambda call: (call.begin(), call.say(b""))) as upstream:
        assert raw(line.send(upstream.url)) == b""
    assert line.record.usage is None


@pytest.mark.parametrize("began", [False, True])
def test_a_silent_upstream_gets_no_word_added_and_is_hung_up_on_when_the_client_leaves(line, began):
    def answer(call):
        if began:
            call.begin()
            call.say(START)
        call.await_hang_up()

    with answering(answer) as upstream:
        address = urlsplit(launched(line.proxy, upstream.url))
        head = f"POST {address.path}/v1/messages HTTP/1.1\r\nhost: localhost\r\n"
        head += f"x-claude-code-session-id: {line.session}\r\ncontent-length: {len(PLAIN)}\r\n\r\n"
        with socket.create_connection((address.hostname, address.port)) as client:
            client.sendall(head.encode() + PLAIN)
            eventually(lambda: upstream.calls)
            heard = b""
            while began and not heard.endswith(START + b"\r\n"):
                heard += client.recv(9999)
            client.settimeout(0.2)
            with pytest.raises(TimeoutError):
                client.recv(1)
        assert upstream.hung_up.wait(30)
    assert line.record.status == (200 if began else 0)


def test_32_streams_are_open_at_once_and_each_gets_its_own_bytes(line):
    all_open = threading.Barrier(32, timeout=60)

    def answer(call):
        call.begin()
        call.say(START)
        all_open.wait()
        call.say(event("ping", mine=call.headers["x-mine"]) + REST)
        call.say(b"")

    def converse(number):
        content = dumps(body([user(f"Task {number}."), *exchange(noisy_log(number))]))
        return raw(line.send(upstream.url, content, {"x-mine": str(number)}))

    with answering(answer) as upstream, ThreadPoolExecutor(32) as pool:
        replies = list(pool.map(converse, range(32)))
    assert replies == [START + event("ping", mine=str(number)) + REST for number in range(32)]
    turns = recorded(line.proxy, line.session).turns
    assert [turn.record.decision.outcome for turn in turns] == ["reduced"] * 32


def nested(depth):
    return b'{"model":"m","messages":[{"role":"user","content":[{"type":"x","x":%s}]}]}' % (
        b"[" * depth + b"]" * depth
    )


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(lambda: b"", id="empty"),
        pytest.param(lambda: PLAIN[:-9], id="cut short"),
        pytest.param(lambda: b"\xff\xfe" + PLAIN, id="not text"),
        pytest.param(lambda: gzip.compress(PLAIN, mtime=0), id="compressed"),
        pytest.param(lambda: b'{"model":"m","messages":7}', id="no list"),
        pytest.param(lambda: b'{"model":"m","messages":[null]}', id="no message"),
        pytest.param(lambda: b'{"model":"m","messages":[],"messages":[]}', id="repeated key"),
        pytest.param(lambda: nested(100_000), id="deep"),
        pytest.param(lambda: dumps(body([user("x" * MOST_INSPECTED_BYTES)])), id="huge"),
    ],
)
def test_a_body_that_cannot_be_read_goes_as_it_came(line, content):
    with answering() as upstream:
        assert raw(line.send(upstream.url, content())) == START + REST
    assert upstream.calls[0].body == content()
    assert any("went as it came" in each for each in line.proxy.status().incidents)
    with pytest.raises(UserError, match="no session has the id"):
        recorded(line.proxy, line.session)


@pytest.mark.parametrize("depth", [200, 480, 900, 985])
def test_nesting_near_the_interpreters_limit_still_passes(line, depth):
    content = nested(depth)[:-1] + b',"metadata":%s}' % (b"[" * depth + b"]" * depth)
    with answering() as upstream:
        assert raw(line.send(upstream.url, content)) == START + REST
    assert upstream.calls[0].body == content


def test_a_request_that_continues_a_thread_on_the_server_is_left_alone(line):
    content = dumps(body(exchange(noisy_log(10))[1:], thread={"type": "continue"}))
    with answering() as upstream:
        raw(line.send(upstream.url, content))
    assert (upstream.calls[0].body, line.record.decision.outcome) == (content, "uninspected")


def test_a_subscription_is_relayed_labelled_and_its_limits_are_read(line):
    login = {"x-api-key": "", "authorization": "Bearer sk-ant-oat01-x", "anthropic-beta": "oauth-2025-04-20"}
    with answering(lambda call: call.reply(anthropic_ratelimit_unified_5h_utilization="0.42")) as upstream:
        raw(line.send(upstream.url, headers=login))
    assert {name: upstream.calls[0].headers[name] for name in login} == login
    assert (line.record.subscription, line.record.utilisation) == (True, {"5h": 0.42})
