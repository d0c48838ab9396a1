"""How cgtui reaches a provider, and which headers cross it."""

import ipaddress
import os
import re
import ssl
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import certifi
import httpx
import truststore

from cgtui.errors import UserError
from cgtui.model.wire.addresses import LOOPBACK
from cgtui.model.wire.reply import READABLE_ENCODINGS

# The first that is set applies, whatever the upstream's scheme.
_PRECEDENCE = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")
Headers = list[tuple[bytes, bytes]]

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection "
    b"te trailer transfer-encoding upgrade".split()
)
_OUR_OWN = frozenset((b"host", b"expect", b"x-cgtui-clock", b"x-cgtui-token"))
# Turns are often a minute apart, and a new connection would cost each a handshake.
_POOL = httpx.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=120)
# A reply may take an hour. The client has its own patience, and hanging up ends the request.
_TIMEOUT = httpx.Timeout(None, connect=30)
_parsed = lru_cache(64)(httpx.URL)


@dataclass(frozen=True)
class Routes:
    """The corporate proxy, if there is one, and the hosts that bypass it."""

    proxy: httpx.URL | None = None
    exempt: tuple[str, ...] = ()  # the entries of NO_PROXY

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Routes":
        """Raises `UserError` for a proxy that is not an address."""
        exempt = environment.get("no_proxy") or environment.get("NO_PROXY") or ""
        for name in _PRECEDENCE:
            value = environment.get(name, "").strip()
            # Other programs' SOCKS proxy is commonly named in ALL_PROXY, and the client passes it over.
            if value and not (name.upper() == "ALL_PROXY" and value.lower().startswith("socks")):
                return cls(_address(name, value), tuple(exempt.lower().replace(",", " ").split()))
        return cls()

    def is_direct(self, url: httpx.URL) -> bool:
        """This machine is always reached directly, since a proxy would take the address for its own."""
        host, port = url.raw_host.decode().rstrip("."), url.port or (443 if url.scheme == "https" else 80)
        return not self.proxy or host in LOOPBACK or any(_covers(each, host, port) for each in self.exempt)


def _address(name: str, value: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):  # its text may quote a password
        url = httpx.URL(value if "://" in value else f"http://{value}")
        if url.host and (url.scheme in ("http", "https") or url.scheme.startswith("socks")):
            return url
    raise UserError(f"{name} is not the address of an HTTP proxy")


def _covers(entry: str, host: str, port: int) -> bool:
    if given := _WITH_PORT.fullmatch(entry):
        return int(given[2]) == port and _covers(given[1], host, port)
    if entry == "*":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        domain = entry.removeprefix("*.").strip(".")
        return host == domain or host.endswith(f".{domain}")
    try:
        return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return False


def _refuse(problem: str) -> None:
    raise UserError(problem) from None


def trust(complain: Callable[[str], None] = _refuse) -> ssl.SSLContext:
    """The authorities that the client trusts, and its certificate if it has one.

    It is not Python's default context, which from 3.13 refuses authorities that the client accepts.
    """
    stores = os.environ.get("CLAUDE_CODE_CERT_STORE", "").lower().replace(",", " ").split()
    stores = [each for each in stores if each in ("bundled", "system")] or ["bundled", "system"]
    context = (truststore.SSLContext if "system" in stores else ssl.SSLContext)(ssl.PROTOCOL_TLS_CLIENT)
    if "bundled" in stores:
        context.load_verify_locations(certifi.where())
    for name in filter(os.environ.get, ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")):
        try:
            context.load_verify_locations(os.environ[name])
        except OSError as error:
            complain(f"cannot load the certificates in {name}: {error}")
    try:
        _load_client_certificate(context)
    except OSError as error:
        complain(f"cannot load CLAUDE_CODE_CLIENT_CERT with CLAUDE_CODE_CLIENT_KEY: {error}")
    return context


def _load_client_certificate(context: ssl.SSLContext) -> None:
    if certificate := os.environ.get("CLAUDE_CODE_CLIENT_CERT"):
        # With no passphrase at all, OpenSSL would wait for one at the terminal.
        passphrase = os.environ.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "")
        context.load_cert_chain(certificate, os.environ.get("CLAUDE_CODE_CLIENT_KEY") or None, passphrase)


def new_client(context: ssl.SSLContext) -> httpx.AsyncClient:
    """A client for cgtui's own calls, on the route that Claude Code would take. Raises `UserError`."""
    return httpx.AsyncClient(
        transport=Router(Routes.of(os.environ), context), timeout=_TIMEOUT, trust_env=False
    )


class Router(httpx.AsyncBaseTransport, threading.local):
    """Sends each request directly or through the corporate proxy.

    Each thread has pools of its own, since a connection belongs to one event loop.
    """

    def __init__(self, routes: Routes, context: ssl.SSLContext) -> None:
        self._routes, self._context = routes, context
        self._direct = httpx.AsyncHTTPTransport(context, limits=_POOL)
        self._proxied: httpx.AsyncHTTPTransport | None = None
        if (url := routes.proxy) and url.scheme in ("http", "https"):
            proxy = httpx.Proxy(url, ssl_context=context if url.scheme == "https" else None)
            self._proxied = httpx.AsyncHTTPTransport(context, limits=_POOL, proxy=proxy)

    async def send(
        self, method: str, url: str, headers: Headers, body: bytes | AsyncIterator[bytes]
    ) -> httpx.Response:
        """Relay a request. A client would add headers and keep cookies, so none is used."""
        extensions = {"timeout": _TIMEOUT.as_dict()}
        request = httpx.Request(method, _parsed(url), headers=headers, content=body, extensions=extensions)
        return await self.handle_async_request(request)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        transport = self._direct if self._routes.is_direct(request.url) else self._proxied
        if transport is None:
            raise httpx.ProxyError("HTTPS_PROXY or HTTP_PROXY is SOCKS, which Claude Code does not support")
        try:
            return await transport.handle_async_request(request)
        except (httpx.TransportError, ssl.SSLError) as error:
            with suppress(OSError):  # it may have been renewed, and the client will try again
                _load_client_certificate(self._context)
            if isinstance(error, ssl.SSLError):  # TLS 1.3 refuses a certificate only after the handshake
                raise httpx.ReadError(str(error)) from error
            raise

    async def aclose(self) -> None:
        for transport in filter(None, (self._direct, self._proxied)):
            await transport.aclose()


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.lower(), value) for name, value in headers if name.lower() not in _HOP_BY_HOP]


def outgoing(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name, value) for name, value in end_to_end(headers) if name not in _OUR_OWN]


def for_a_turn(headers: Headers, betas: Iterable[str] = ()) -> Headers:
    """The headers for a body whose length may have changed, and that may need more `betas`.

    The reply must come in an encoding whose usage can be read.
    """
    asked = b",".join(value for name, value in headers if name == b"anthropic-beta")
    if added := [beta.encode() for beta in betas if beta.encode() not in asked]:
        others = [(name, value) for name, value in headers if name != b"anthropic-beta"]
        headers = [*others, (b"anthropic-beta", b",".join(filter(None, [asked, *added])))]
    return [
        (name, _readable(value) if name == b"accept-encoding" else value)
        for name, value in headers
        if name != b"content-length"
    ]


def _readable(accepted: bytes) -> bytes:
    codings = [each.strip() for each in accepted.decode("latin-1").split(",")]
    return (
        ", ".join(each for each in codings if each.startswith(READABLE_ENCODINGS)).encode("latin-1")
        or b"identity"
    )
