"""Which corporate proxy a request goes through: the variables, read as Claude Code reads them."""

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import httpx

from cgtui.errors import UserError
from cgtui.proxy.addresses import LOOPBACK

# The first that is set applies, whatever the upstream's scheme.
_PRECEDENCE = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


@dataclass(frozen=True)
class Routes:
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
