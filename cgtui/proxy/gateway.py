"""The proxy's front door: who may come in, and where each request goes."""

import hmac
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from starlette.types import ASGIApp, Receive, Scope, Send

from cgtui.model.wire.addresses import LOOPBACK
from cgtui.paths import Home
from cgtui.proxy.control import CONTROL_PREFIX, OPEN_ROUTES
from cgtui.proxy.exchange import Exchange, headers_of, send_error
from cgtui.proxy.live_session import LiveSession
from cgtui.proxy.relay import Relay
from cgtui.proxy.running import TOKEN_HEADER, stored_token
from cgtui.store.launches import PREFIX, Launch, Launches


@dataclass(frozen=True)
class Gateway:
    """The ASGI app that checks each request, and hands it to the relay or to cgtui's own routes."""

    home: Home
    relay: Relay
    control: ASGIApp
    launches: Launches
    sessions: Mapping[str, LiveSession]
    default: Launch  # for a request with no prefix
    token: str = field(repr=False)
    on_new_launch: Callable[[], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["raw_path"].decode("latin-1")
        if refusal := self._refusal(headers_of(scope), path):
            return await send_error(send, 403, refusal, retry=False)
        if path in OPEN_ROUTES or path.startswith(CONTROL_PREFIX):
            return await self.control(scope, receive, send)
        launch: Launch | None = self.default
        if prefix := PREFIX.match(path):
            is_new = prefix[1] not in self.launches.known
            launch, path = self.launches.find(prefix[1]), path[prefix.end() :]
            if launch and is_new:
                self.on_new_launch()
        if launch is None or launch.levers.direct:
            return await send_error(
                send, 502, "this launch is unknown; start again with `cgtui claude`", retry=False
            )
        exchange = Exchange(scope, receive, send, launch, path)
        if refusal := self._wrong_route(exchange):
            return await send_error(send, 502, refusal, retry=False)
        return await self.relay.forward(exchange, path)

    def _wrong_route(self, exchange: Exchange) -> str:
        """Why the request's credential may not be meant for its launch's upstream, if it may not."""
        session, gateway = exchange.conversation[0], exchange.launch.gateway
        if not exchange.launch.upstream:
            return "the config file has a mistake, so the upstream is unknown; `cgtui doctor` names the line"
        live = self.sessions.get(session)
        if gateway and not exchange.is_foreign and gateway.has_changed(live.folder if live else ""):
            return (
                "your settings now name another gateway than this launch began with, so nothing was sent."
                f" Exit, and go on with `cgtui claude --resume {session}`"
            )
        return ""

    def _refusal(self, headers: Mapping[str, str], path: str) -> str:
        # A web page can reach loopback, by its own origin or by a name that it has pointed here.
        if "origin" in headers:
            return "requests from a browser are refused"
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in LOOPBACK:
            return "only requests addressed to this machine are served"
        if not path.startswith("/"):
            return "only a path is served, not a whole address"
        if path.startswith(CONTROL_PREFIX) and not self._is_token(headers.get(TOKEN_HEADER, "")):
            return "this route needs the control token"
        return ""

    def _is_token(self, offered: str) -> bool:
        def matches(token: str) -> bool:
            return bool(token) and hmac.compare_digest(offered.encode("latin-1"), token.encode())

        # After the data folder was deleted, another cgtui may have made a new one.
        return matches(self.token) or matches(stored_token(self.home))
