"""A cheap model over HTTP, under a deadline and a dollar cap."""

import asyncio
import json
import time
from contextlib import suppress

import httpx
from msgspec.structs import replace

from cgtui.engine.components.extract_llm.component import expected_usage, worst_cost
from cgtui.errors import UserError
from cgtui.model.money.rates import Money, usd
from cgtui.model.services import Completion, Prompt
from cgtui.model.wire.jsontext import loads
from cgtui.model.wire.tokens import family_of, size_of
from cgtui.model.wire.usage import Usage
from cgtui.programs.llm.endpoints import Endpoint
from cgtui.store.charges import Charges


class Deadline:
    """A time limit that starts when it is made."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self._ends = seconds, time.monotonic() + seconds

    def left(self) -> float:
        return self._ends - time.monotonic()

    def passed(self) -> bool:
        return self.left() <= 0


class HttpModel:
    """A model at an endpoint. Each call is charged against the daily cap."""

    def __init__(
        self, endpoint: Endpoint, client: httpx.AsyncClient, deadline: Deadline, charges: Charges, cap: Money
    ) -> None:
        self.name, self.host = endpoint.model, endpoint.host
        self._endpoint, self._client, self._deadline = endpoint, client, deadline
        self._charges, self._cap = charges, cap

    def price(self, usage: Usage) -> Money:
        return self._endpoint.price(usage)

    def worst_cost(self, prompt: Prompt) -> Money:
        return worst_cost(prompt, self, self._endpoint.settings.max_reply_tokens)

    async def complete(self, prompt: Prompt) -> Completion:
        try:
            reservation = self._charges.reserve(self.worst_cost(prompt), self._cap)
        except UserError as error:
            return Completion(failure=f"not sent: {error}")
        if reservation is None:
            return Completion(failure=f"not sent: it could take today's calls past ${usd(self._cap):g}")
        # If this is cancelled, or the charge cannot be written, the larger reservation stands.
        started = time.monotonic()
        completion = await self._exchange(prompt)
        with suppress(UserError):
            self._charges.settle(reservation, self.price(completion.usage) if completion.usage else 0)
        return replace(completion, seconds=time.monotonic() - started)

    async def _exchange(self, prompt: Prompt) -> Completion:
        endpoint = self._endpoint
        try:
            async with asyncio.timeout(self._deadline.left()):
                response = await self._client.post(
                    endpoint.url,
                    # A provider refuses half a surrogate pair, which an excerpt can hold.
                    content=json.dumps(endpoint.write(prompt), ensure_ascii=False).encode(errors="replace"),
                    headers=endpoint.headers | {"content-type": "application/json"},
                    timeout=None,
                    follow_redirects=False,
                )
        except TimeoutError:
            return self._unanswered(prompt, f"no reply within the deadline of {self._deadline.seconds:g} s")
        except httpx.ConnectError as error:
            return Completion(failure=f"cannot connect to {endpoint.host}: {error}")
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # Report only the error's type, since its text can quote a header.
            return self._unanswered(prompt, f"{type(error).__name__} from {endpoint.host}")
        if response.status_code != 200:
            return Completion(failure=f"status {response.status_code}: {self._complaint(response)}")
        try:
            completion = endpoint.read(loads(response.content))
        except (ValueError, LookupError, TypeError, AttributeError):
            return self._unanswered(
                prompt, f"status 200, but not a model's reply: {self._complaint(response)}"
            )
        return replace(completion, usage=completion.usage or self._estimate(prompt, completion.text))

    def _unanswered(self, prompt: Prompt, failure: str) -> Completion:
        """The completion for a call with no answer. Its prompt is charged, since it may have been billed."""
        return Completion(usage=self._estimate(prompt, ""), failure=failure)

    def _estimate(self, prompt: Prompt, reply: str) -> Usage:
        usage = expected_usage(prompt, self.name, reply=size_of(reply).at(family_of(self.name)))
        return replace(usage, incomplete=True)

    def _complaint(self, response: httpx.Response) -> str:
        try:
            said = str(loads(response.content)["error"]["message"])
        except (ValueError, LookupError, TypeError):
            said = response.text
        if self._endpoint.key:
            said = said.replace(self._endpoint.key, "(the key)")
        return " ".join(said.split())[:200] or response.reason_phrase
