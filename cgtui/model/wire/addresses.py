"""Checks the address of an upstream."""

from urllib.parse import urlsplit

from cgtui.errors import UserError

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_ROUTES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
# The variables that say how the network is reached: corporate proxies and certificates.
NETWORK_VARIABLES = (
    *_ROUTES,
    *map(str.lower, _ROUTES),
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "CLAUDE_CODE_CERT_STORE",
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CLIENT_KEY",
    "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
)


def is_http(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme in ("http", "https") and bool(parts.hostname)


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK


def is_local_port(url: str, port: int) -> bool:
    return is_local(url) and urlsplit(url).netloc.endswith(f":{port}")


def checked_upstream(url: str, own_port: int) -> str:
    try:
        parts = urlsplit(url.strip())
        port = parts.port
    except ValueError as error:
        raise UserError(f"the upstream is not an address: {error}") from None
    if not is_http(url.strip()):
        raise UserError("the upstream must be an address that starts with http:// or https://")
    if parts.username or parts.password or parts.query:
        raise UserError("the upstream's address holds a password or a query, and cgtui stores no credential")
    if parts.hostname in LOOPBACK and port == own_port:
        raise UserError(f"the upstream {url} is this proxy itself")
    return url.strip().rstrip("/")
