"""The endpoints of the cheap model, with the request and reply formats of Anthropic and OpenAI."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from cgtui.engine.components.extract_llm.settings import ModelSettings
from cgtui.errors import UserError
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.services import Completion, Prompt
from cgtui.model.wire.addresses import is_local
from cgtui.model.wire.credentials import Credential, CredentialKind
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.message import as_blocks
from cgtui.model.wire.usage import Usage, read_usage

_SETTING = "components.extract_llm.model"


@dataclass(frozen=True, slots=True)
class IncomingKey:
    """A request's credential, and the only upstream that it may go to."""

    upstream: str
    credential: Credential


@dataclass(frozen=True, slots=True)
class Endpoint:
    """An Anthropic endpoint."""

    settings: ModelSettings
    base_url: str
    price: Callable[[Usage], Money]
    key: str = field(repr=False)
    key_headers: Collection[str] = ("x-api-key",)

    @property
    def model(self) -> str:
        return self.settings.model

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def url(self) -> str:
        return self.base_url.rstrip("/").removesuffix("/v1") + "/v1/messages"

    @property
    def headers(self) -> dict[str, str]:
        values = {"x-api-key": self.key, "authorization": f"Bearer {self.key}"}
        keyed = {name: values[name] for name in self.key_headers if self.key}
        return {"anthropic-version": "2023-06-01"} | keyed

    def write(self, prompt: Prompt) -> Json:
        system: list[Json] = [
            {"type": "text", "text": part} for part in (prompt.instructions, prompt.context) if part
        ]
        if prompt.cache_context:
            system[-1]["cache_control"] = {"type": "ephemeral"}
        body = {"model": self.model, "max_tokens": self.settings.max_reply_tokens, "system": system}
        # From 5.5 on, Haiku thinks by default, and thinking counts against the reply's token limit.
        if "haiku" in self.model or self.settings.thinking == "none":
            body["thinking"] = {"type": "disabled"}
        return body | {"messages": [{"role": "user", "content": prompt.task}]}

    def read(self, reply: Json) -> Completion:
        text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
        usage = read_usage(reply["usage"]) if reply.get("usage") else None
        return Completion(text, usage, truncated=reply.get("stop_reason") == "max_tokens")


class OpenAiEndpoint(Endpoint):
    """A Chat Completions endpoint, which Ollama, llama.cpp and most gateways speak too."""

    @property
    def url(self) -> str:
        base = self.base_url.rstrip("/")
        return f"{base}{'' if urlsplit(base).path else '/v1'}/chat/completions"

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.key}"} if self.key else {}

    def write(self, prompt: Prompt) -> Json:
        # OpenAI's newer models refuse `max_tokens`, and compatible servers know only that name.
        renamed = self.host.endswith(("openai.com", ".azure.com"))
        system = f"{prompt.instructions}\n\n{prompt.context}".rstrip()
        thinking = self.settings.thinking
        return {
            "model": self.model,
            **({} if thinking == "default" else {"reasoning_effort": thinking}),
            "max_completion_tokens" if renamed else "max_tokens": self.settings.max_reply_tokens,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": prompt.task}],
        }

    def read(self, reply: Json) -> Completion:
        choice, usage = reply["choices"][0], None
        if counts := reply.get("usage"):
            cached = int((counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
            fresh, output = int(counts["prompt_tokens"]) - cached, int(counts["completion_tokens"])
            usage = Usage(input=fresh, cache_read=cached, output=output)
        parts = as_blocks(choice["message"].get("content"))
        text = "".join(part["text"] for part in parts if part.get("type") == "text")
        return Completion(text, usage, truncated=choice.get("finish_reason") == "length")


def endpoint_for(settings: ModelSettings, incoming: IncomingKey | None, prices: PriceBook) -> Endpoint:
    """The endpoint that the settings name. Raises `UserError` with the fix if it cannot be used."""
    if settings.source == "incoming":
        credential = incoming.credential if incoming else Credential()
        if incoming is None or credential.kind is not CredentialKind.API_KEY:
            raise UserError(f"{_why_unusable(credential)}: use an API key, or set an endpoint in {_SETTING}")
        price, key = _pricing(settings, prices), credential.secrets[0]
        return Endpoint(settings, incoming.upstream, price, key, tuple(credential.headers))
    key = os.environ.get(settings.api_key_env, "").strip()
    if settings.api_key_env and not key:
        raise UserError(f"{settings.api_key_env} is not set: export it, and start cgtui again")
    if Credential.of({"x-api-key": key}).kind is CredentialKind.SUBSCRIPTION:
        raise UserError(f"{settings.api_key_env} holds a subscription token, which cgtui never uses")
    kind = OpenAiEndpoint if settings.source == "openai" else Endpoint
    return kind(settings, settings.base_url, _pricing(settings, prices), key)


def _why_unusable(credential: Credential) -> str:
    if credential.kind is CredentialKind.SUBSCRIPTION:
        return "a subscription token is never used for cgtui's own calls"
    return "the request's token may be a subscription token" if credential.headers else "no API key seen"


def _pricing(settings: ModelSettings, prices: PriceBook) -> Callable[[Usage], Money]:
    model, book = settings.model, settings.price_book(prices)
    if book.rates(model) is None and not is_local(settings.base_url):
        raise UserError(f"{model} is unpriced, so no dollar cap could hold: set {_SETTING}.prices")
    return lambda usage: book.cost(model, usage) or 0
