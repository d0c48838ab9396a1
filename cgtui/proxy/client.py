"""The inspector's handle on the proxy."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec

from cgtui.agents.claude.settings import UserSettings
from cgtui.errors import UserError
from cgtui.model.wire.jsontext import Json, dumps, loads
from cgtui.paths import Home
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.running import ProxyStatus, SessionTiming
from cgtui.proxy.starter import RunningProxy

_ASK_SECONDS = 250
_RETRY_SECONDS = 2


class ControlClient:
    """Its methods raise `UserError` if the proxy refuses or does not answer."""

    def __init__(self, proxy: RunningProxy) -> None:
        self.url, self.notices = proxy.url, proxy.notices
        self._proxy = proxy
        self._closed = False

    @classmethod
    async def ensure(cls, home: Home, flags: ProxyFlags) -> "ControlClient":
        """Start the proxy, or attach to the one that is running."""
        client = cls(await asyncio.to_thread(RunningProxy.ensure, home, flags, UserSettings.read().network))
        upstream = (await client.status()).upstream
        if flags.upstream and flags.upstream.rstrip("/") != upstream:
            # Changing it would send the keys of working agents somewhere new.
            raise UserError(
                f"the running proxy relays to {upstream}; `cgtui stop` it, or give another --port"
            )
        return client

    async def status(self) -> ProxyStatus:
        return await asyncio.to_thread(self._proxy.status)

    async def flip(self, name: str, on: bool, save: bool = False) -> ProxyStatus:
        return await asyncio.to_thread(self._proxy.steer, "flip", {"name": name, "on": on, "save": save})

    async def set_off(self, off: bool) -> ProxyStatus:
        return await asyncio.to_thread(self._proxy.steer, "off", {"off": off})

    async def timing(self, session: str, **change: str | bool) -> SessionTiming:
        """How a session's compactions stand, after any change that `Steering` can express."""
        answer = await asyncio.to_thread(self._proxy.call, "timing", dumps({"session": session, **change}))
        return msgspec.json.decode(answer, type=SessionTiming)

    async def ask(self, question: bytes) -> bytes:
        return await asyncio.to_thread(self._proxy.call, "ask", question, _ASK_SECONDS)

    async def events(self) -> AsyncIterator[Json]:
        """Each connection opens with a `status` event. A proxy that has died is started again."""
        while not self._closed:
            async for event in self._listen():
                yield event
            await asyncio.sleep(0.1)
            try:
                if not self._closed:
                    await asyncio.to_thread(self._proxy.revive)
            except UserError as error:
                yield {"type": "down", "text": f"The proxy is down: {error}"}
                await asyncio.sleep(_RETRY_SECONDS)

    async def stop(self) -> None:
        await self.aclose()
        await asyncio.to_thread(self._proxy.stop)

    async def aclose(self) -> None:
        """Leave the proxy running, and look after it no longer."""
        self._closed = True

    async def _listen(self) -> AsyncIterator[Json]:
        import httpx  # late, since the inspector's first frame should not wait for it

        timeout = httpx.Timeout(None, connect=5)
        with suppress(httpx.HTTPError):
            async with (
                httpx.AsyncClient(timeout=timeout, trust_env=False) as client,
                client.stream("GET", f"{self.url}/cgtui/events", headers=self._proxy.headers) as response,
            ):
                pending = b""
                async for chunk in response.raise_for_status().aiter_raw():
                    *lines, pending = (pending + chunk).split(b"\n")
                    for line in lines:
                        yield loads(line)
