"""The proxy's front door: who may come in, and where each request goes."""

import hmac
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from cgtui.proxy.addresses import LOOPBACK
from cgtui.proxy.control import CONTROL_PREFIX, OPEN_ROUTES
from cgtui.proxy.exchange import Exchange, send_error
from cgtui.proxy.launches import PREFIX, Launch, Launches
from cgtui.proxy.relay import Relay
from cgtui.proxy.running import TOKEN_HEADER


@dataclass(frozen=True)
class Gateway:
    relay: Relay
    control: ASGIApp
    launches: Launches
    default: Launch  # for a request with no prefix
    token: str = field(repr=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["raw_path"].decode("latin-1")
        if refusal := self._refusal(Headers(scope=scope), path):
            return await send_error(send, 403, refusal, retry=False)
        if path in OPEN_ROUTES or path.startswith(CONTROL_PREFIX):
            return await self.control(scope, receive, send)
        launch: Launch | None = self.default
        if prefix := PREFIX.match(path):
            launch, path = self.launches.find(prefix[1]), path[prefix.end() :]
        if launch is None:
            return await send_error(
                send, 502, "this launch is unknown; start again with `cgtui claude`", retry=False
            )
        return await self.relay.forward(Exchange(scope, receive, send, launch, path), path)

    def _refusal(self, headers: Headers, path: str) -> str:
        # A web page can reach loopback, by its own origin or by a name that it has pointed here.
        if "origin" in headers:
            return "requests from a browser are refused"
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in LOOPBACK:
            return "only requests addressed to this machine are served"
        if not path.startswith("/"):
            return "only a path is served, not a whole address"
        offered = headers.get(TOKEN_HEADER, "").encode("latin-1")
        if path.startswith(CONTROL_PREFIX) and not hmac.compare_digest(offered, self.token.encode()):
            return "this route needs the control token"
        return ""
