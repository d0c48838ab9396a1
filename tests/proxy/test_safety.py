"""Who may reach the proxy, and where a credential may go."""

import json
import socket
import sqlite3
from contextlib import closing

import httpx
import pytest
import zstandard
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.demo.provider import error
from cgtui.errors import UserError
from cgtui.history.export import read_export
from cgtui.model.wire.addresses import checked_upstream
from cgtui.store.captures import Captures
from tests.proxy.raw import NOWHERE, answering
from tests.proxying import KEY, Agent, launched, proxying, recorded
from tests.standin import standing_in
from tests.support import exchange, noisy_log

TOKEN = "sk-ant-oat01-made-up-login"


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://localhost:3000"},
        {"origin": "null"},
        {"host": "rebound.example"},
        {"host": "127.0.0.1.example:8787"},
    ],
)
def test_a_browser_or_a_foreign_host_is_refused(shared_proxy, headers):
    with answering() as upstream:
        for url in (launched(shared_proxy, upstream.url) + "/v1/models", shared_proxy.url + "/stats"):
            assert httpx.get(url, headers=headers).status_code == 403
    assert not upstream.calls


@pytest.mark.parametrize("route", ["status", "events", "flip", "off", "switch", "ask", "hook", "stop"])
def test_control_routes_need_the_token(shared_proxy, route):
    with httpx.Client(verify=False) as client:
        for headers in ({}, {"x-cgtui-token": "0" * 48}):
            assert client.post(f"{shared_proxy.url}/cgtui/{route}", headers=headers).status_code == 403


def test_it_listens_on_127_0_0_1_alone(shared_proxy):
    with pytest.raises(OSError):
        socket.create_connection(("127.0.0.2", shared_proxy.port), timeout=2)


def test_a_garbled_reply_that_quotes_the_key_is_not_quoted_in_turn(shared_proxy):
    with answering(lambda call: call.wfile.write(f"HTTP/1.1 200 OK\r\n{KEY}\r\n\r\n".encode())) as upstream:
        refusal = Agent(launched(shared_proxy, upstream.url), session="garbled").send()
    assert refusal.status_code == 502 and KEY not in refusal.text


def test_a_key_goes_only_to_its_own_launchs_upstream(shared_proxy):
    with (
        answering() as elsewhere,
        answering(lambda call: call.reply(status=307, location=elsewhere.url)) as own,
    ):
        launched(shared_proxy, elsewhere.url)
        assert Agent(launched(shared_proxy, own.url), session="own").send().status_code == 307
        unknown = Agent(f"{shared_proxy.url}/launch/0123456789abcdef").send()
    assert (len(own.calls), elsewhere.calls) == (1, [])
    assert (unknown.status_code, unknown.headers["x-should-retry"]) == (502, "false")


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("localhost:9", "starts with http"),
        ("http://me:secret@localhost", "stores no credential"),
        ("http://localhost/?key=secret", "stores no credential"),
        ("http://localhost:8787/", "this proxy itself"),
    ],
)
def test_an_upstream_that_cannot_be_right_is_refused(url, why):
    with pytest.raises(UserError, match=why) as refusal:
        checked_upstream(url, 8787)
    assert "secret" not in str(refusal.value)


def contents(file):
    """A file's bytes, and each value in it that is compressed."""
    yield file.read_bytes()
    if file.suffix == ".db":
        with closing(sqlite3.connect(file)) as db:
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                where = "WHERE base IS NULL" if table == "messages" else ""
                cells = (cell for row in db.execute(f"SELECT * FROM {table} {where}") for cell in row)
                blobs = (cell for cell in cells if isinstance(cell, bytes))
                yield from (zstandard.decompress(b) for b in blobs if b.startswith(zstandard.FRAME_HEADER))


def test_no_credential_reaches_the_disk_a_log_an_export_or_the_screen(home, tmp_path):
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        agent = Agent(launched(proxy, provider.url), provider)
        agent.headers["authorization"] = f"Bearer {TOKEN}"
        agent.send(*exchange(noisy_log()), mcp_servers=[{"name": "m", "authorization_token": TOKEN}])
        provider.replies.append(error(401, f"Neither {KEY} nor {TOKEN} is known here"))
        agent.send()
        agent.url = launched(proxy, NOWHERE)
        shown = [agent.send().text, repr(proxy.status())]
        shown += [httpx.get(proxy.url + route).text for route in ("/stats", "/metrics")]
        assert "is known here" in recorded(proxy).turns[1].record.error
    exported = tmp_path / "s1.cgtui"
    for command in (["export", "s1", "--no-mask", "-o", str(exported)], ["report"], ["report", "--json"]):
        result = CliRunner().invoke(main, command)
        assert result.exit_code == 0, result.output
        shown.append(result.output)
    # Every screen draws from a session, so what is not in one cannot be shown.
    for session in (Captures(home).load("s1"), read_export(exported)):
        shown += [repr(turn.record) + json.dumps(turn.request.as_json()) for turn in session.turns]
    files = [path for path in home.data_dir.rglob("*") if path.is_file()]
    held = b"".join(part for file in files for part in contents(file)) + "".join(shown).encode()
    assert b"waiting for the lock" in held
    assert KEY.encode() not in held
    assert TOKEN.encode() not in held
    private = [home.data_dir, home.data_dir / "run" / "token", *home.originals.iterdir()]
    assert [path for path in private if path.stat().st_mode & 0o077] == []
