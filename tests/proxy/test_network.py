"""The proxy reaches its upstream by the route, and with the certificates, that the client would."""

import datetime
import selectors
import socket
import ssl
import sys

import httpx
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cgtui.errors import UserError
from cgtui.proxy.running import network_name
from cgtui.proxy.upstream import Routes, new_client, trust
from tests.proxy.raw import NOWHERE, Call, answering
from tests.proxying import Agent, proxying

A, B = "http://a.test:3128", "http://b.test:3128"


def route(url, **environment):
    routes = Routes.of(environment)
    return None if routes.is_direct(httpx.URL(url)) else str(routes.proxy)


# Both tables are what Claude Code 2.1.358 did.
@pytest.mark.parametrize(
    ("environment", "taken"),
    [
        ({"HTTPS_PROXY": A, "https_proxy": B}, B),
        ({"HTTPS_PROXY": A, "https_proxy": ""}, A),
        ({"HTTPS_PROXY": A, "http_proxy": B}, A),
        ({"HTTP_PROXY": A, "http_proxy": B}, B),
        ({"HTTP_PROXY": A, "ALL_PROXY": B}, A),
        ({"ALL_PROXY": A, "all_proxy": B}, B),
        ({"all_proxy": "socks://a.test:1080"}, None),
        ({"ALL_PROXY": "socks5://a.test:1080"}, None),
        ({"HTTPS_PROXY": "a.test:3128"}, A),
        ({"HTTPS_PROXY": A, "no_proxy": "x.test", "NO_PROXY": "*"}, A),
        ({"HTTPS_PROXY": A, "no_proxy": "", "NO_PROXY": "corp.test"}, None),
    ],
)
def test_the_first_proxy_variable_that_is_set_applies_to_either_scheme(environment, taken):
    assert {route(f"{scheme}://api.corp.test", **environment) for scheme in ("http", "https")} == {taken}


@pytest.mark.parametrize(
    ("host", "covering", "others"),
    [
        (
            "api.corp.test",
            "* corp.test .corp.test *.corp.test *.api.corp.test API.Corp.test corp.test. .corp.test:443",
            "orp.test *corp.test api.corp.test:8443 https://api.corp.test x.test;corp.test [::1] fd00::/8",
        ),
        ("10.1.2.3", "10.1.2.3 10.0.0.0/8 10.1.2.3/8", "10.1.* 2.3 fd00::/8"),
        ("[fd00::1]", "fd00::1 [fd00::1] [fd00::1]:443 fd00::/8", "[::1] 10.0.0.0/8"),
    ],
)
def test_no_proxy_takes_domains_ports_and_ranges_parted_by_commas_or_spaces(host, covering, others):
    for separator in (",", " ", ", "):
        missed = separator.join(others.split())
        assert route(f"https://{host}", HTTPS_PROXY=A, NO_PROXY=missed) == A
        for entry in covering.split():
            assert route(f"https://{host}", HTTPS_PROXY=A, NO_PROXY=missed + separator + entry) is None, entry


def test_a_proxys_password_is_in_no_error_and_no_name():
    with pytest.raises(UserError, match=r"^HTTPS_PROXY is not the address of an HTTP proxy$"):
        Routes.of({"HTTPS_PROXY": "http://me:hush@a.test:port"})
    for start in ("http://", ""):
        assert len({network_name({"HTTPS_PROXY": f"{start}me:{word}@a.test"}) for word in "xy"}) == 1


async def test_a_socks_proxy_fails_a_request_as_in_the_client_and_is_never_gone_round(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", NOWHERE.replace("http", "socks5"))
    async with new_client(trust()) as client:
        with pytest.raises(httpx.ProxyError, match="SOCKS"):
            await client.get("https://provider.invalid")


def tunnel_to(port):
    def answer(call):
        call.send_response_only(200)
        call.end_headers()
        with socket.create_connection(("127.0.0.1", port)) as far, selectors.DefaultSelector() as ends:
            ends.register(far, selectors.EVENT_READ, call.connection)
            ends.register(call.connection, selectors.EVENT_READ, far)
            while data := (ready := ends.select()[0][0]).fileobj.recv(65536):
                ready.data.sendall(data)

    return answer


def lax_authority():
    """Its basicConstraints is not critical, as is common in those that companies make for themselves."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Corp"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return trustme.CA.from_pem(certificate.public_bytes(serialization.Encoding.PEM), pem_of(key))


def pem_of(key, passphrase=None):
    lock = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)


def serving_as(host, authority, folder):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(tls)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return tls


def test_a_turn_goes_through_a_corporate_proxy_with_its_own_authority(home, tmp_path, monkeypatch):
    tls = serving_as("provider.invalid", lax_authority(), tmp_path)
    with answering(Call.reply, tls) as upstream, answering(tunnel_to(upstream.port)) as corporate:
        monkeypatch.setenv("HTTP_PROXY", corporate.url.replace("//", "//me:hush@"))
        monkeypatch.setenv("NO_PROXY", "localhost,[::1] fd00::/8")
        monkeypatch.setenv("all_proxy", NOWHERE.replace("http", "socks"))
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "ca.pem"))
        with proxying(home, "https://provider.invalid") as proxy:
            assert (Agent(proxy.url).send().status_code, len(upstream.calls)) == (200, 1)
    (call,) = corporate.calls
    assert (call.path, call.headers["proxy-authorization"]) == ("provider.invalid:443", "Basic bWU6aHVzaA==")


@pytest.mark.parametrize(
    ("variable", "host", "trusted"),
    [
        ("SSL_CERT_FILE", "127.0.0.1", True),
        ("NODE_EXTRA_CA_CERTS", "127.0.0.1", True),
        ("NODE_EXTRA_CA_CERTS", "another.invalid", False),
        ("UNRELATED", "127.0.0.1", False),
    ],
)
async def test_an_authority_is_trusted_only_if_named_and_only_for_the_right_host(
    tmp_path, monkeypatch, variable, host, trusted
):
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    with answering(Call.reply, serving_as(host, lax_authority(), tmp_path)) as upstream:
        async with new_client(trust()) as client:
            assert await reaches(client, upstream) == trusted


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux is the system's store a folder")
@pytest.mark.parametrize(("stores", "trusted"), [("", True), ("system", True), ("bundled", False)])
async def test_the_systems_store_is_trusted_unless_the_client_is_told_otherwise(
    tmp_path, monkeypatch, stores, trusted
):
    tls = serving_as("127.0.0.1", lax_authority(), tmp_path)
    (tmp_path / "ca.pem").rename(tmp_path / "a6580597.0")  # OpenSSL's hash of its subject
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CODE_CERT_STORE", stores)
    with answering(Call.reply, tls) as upstream:
        async with new_client(trust()) as client:
            assert await reaches(client, upstream) == trusted


async def reaches(client, upstream):
    try:
        return (await client.get(f"https://127.0.0.1:{upstream.port}")).is_success
    except httpx.TransportError:
        return False


async def test_the_clients_certificate_is_presented_and_read_again_after_a_refusal(tmp_path, monkeypatch):
    def issue(authority):
        issued = authority.issue_cert("me.invalid")
        issued.cert_chain_pems[0].write_to_path(tmp_path / "me.pem")
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        (tmp_path / "me.key").write_bytes(pem_of(key, b"hush"))

    tls = serving_as("127.0.0.1", authority := trustme.CA(), tmp_path)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(tls)
    issue(trustme.CA())
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_CERT", str(tmp_path / "me.pem"))
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_KEY", str(tmp_path / "me.key"))
    with pytest.raises(UserError, match="cannot load CLAUDE_CODE_CLIENT_CERT"):
        trust()
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "hush")
    with answering(Call.reply, tls) as upstream:
        async with new_client(trust()) as client:
            issue(authority)
            assert [await reaches(client, upstream) for _ in range(2)] == [False, True]
