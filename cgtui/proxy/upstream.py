"""How cgtui reaches a provider, and which headers cross it."""

import os
import ssl
from collections.abc import Iterable

import httpx

from cgtui.errors import UserError
from cgtui.wire.reply import READABLE_ENCODINGS

Headers = list[tuple[bytes, bytes]]

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection "
    b"te trailer transfer-encoding upgrade".split()
)
_OUR_OWN = frozenset((b"host", b"expect", b"x-cgtui-clock", b"x-cgtui-token"))


def trust() -> ssl.SSLContext:
    """The usual authorities or `SSL_CERT_FILE`'s, and those that the client is told to add."""
    try:
        context = httpx.create_ssl_context()
        if extra := os.environ.get("NODE_EXTRA_CA_CERTS"):
            context.load_verify_locations(extra)
    except OSError as error:
        raise UserError(
            f"cannot load the certificates in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS: {error}"
        ) from None
    return context


def new_client(context: ssl.SSLContext) -> httpx.AsyncClient:
    """It follows `HTTPS_PROXY`, except to this machine."""
    try:
        return httpx.AsyncClient(
            verify=context,
            # A reply may take an hour. The client has its own patience, and hanging up ends the request.
            timeout=httpx.Timeout(None, connect=30),
            # Turns are often a minute apart, and a new connection would cost each a handshake.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=120),
            mounts={"all://127.0.0.1": None, "all://localhost": None, "all://[::1]": None},
        )
    except (httpx.InvalidURL, ValueError):  # its text may quote a password
        raise UserError(
            "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY holds what cgtui cannot read"
        ) from None


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.lower(), value) for name, value in headers if name.lower() not in _HOP_BY_HOP]


def outgoing(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name, value) for name, value in end_to_end(headers) if name not in _OUR_OWN]


def for_a_turn(headers: Headers) -> Headers:
    """The body's length may change, and the reply must come in an encoding whose usage can be read."""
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
