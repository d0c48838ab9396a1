"""A turn between leaving and being recorded."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import httpx
from msgspec.structs import replace

from cgtui.engine.record import Outcome, TurnRecord
from cgtui.engine.session import Turn
from cgtui.proxy.credentials import Credential, CredentialKind
from cgtui.proxy.planner import Planned
from cgtui.wire.reply import Reply, ReplyReader


@dataclass(slots=True)
class Flight:
    planned: Planned
    headers: Mapping[str, str] = field(repr=False)  # the client's
    started: float
    added_seconds: float = 0
    status: int = 0
    error: str = ""  # of the connection
    refused_first: str = ""
    _left: float = field(default_factory=time.monotonic)
    _reader: ReplyReader | None = None
    _utilisation: dict[str, float] = field(default_factory=dict)

    def answered(self, response: httpx.Response, on_text: Callable[[str], None] | None = None) -> ReplyReader:
        self.status = response.status_code
        for window in ("5h", "7d"):
            with suppress(KeyError, ValueError):
                share = float(response.headers[f"anthropic-ratelimit-unified-{window}-utilization"])
                if math.isfinite(share):
                    self._utilisation[window] = share
        self._reader = ReplyReader(response.headers, on_text)
        return self._reader

    def landed(self) -> Turn:
        planned, reply = self.planned, self._reader.finish() if self._reader else Reply()
        record = TurnRecord(
            uid=planned.uid,
            id=reply.id,
            thread=planned.thread,
            model=reply.model or planned.body.request.model,
            started=self.started,
            seconds=self.added_seconds + time.monotonic() - self._left,
            added_seconds=self.added_seconds,
            status=self.status,
            error=self._without_credentials(reply.error or self.error),
            refused_first=self._without_credentials(self.refused_first),
            stop_reason=reply.stop_reason,
            miss_reason=reply.miss_reason,
            usage=reply.usage,
            subscription=Credential.of(self.headers).kind is CredentialKind.SUBSCRIPTION,
            utilisation=self._utilisation,
            decision=planned.decision,
        )
        if not record.succeeded:
            record = replace(record, decision=replace(record.decision, outcome=Outcome.FAILED))
        return Turn(record, planned.body.request, reply.message)

    def _without_credentials(self, text: str) -> str:
        """Some gateways quote the key that they refuse."""
        for secret in Credential.of(self.headers).secrets:
            if len(secret) >= 8:
                text = text.replace(secret, "…")
        return text[:2000]
