"""Classifies a request's credential, which decides whether cgtui may make calls of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

_HEADERS = ("x-api-key", "authorization")
_API_KEY, _SUBSCRIPTION = "sk-ant-api", "sk-ant-oat"


class CredentialKind(Enum):
    """How a request signs in."""

    API_KEY = auto()
    SUBSCRIPTION = auto()
    UNKNOWN = auto()  # none, a gateway's own token, or two different ones


@dataclass(frozen=True, slots=True)
class Credential:
    """A request's credential headers, as they came."""

    kind: CredentialKind = CredentialKind.UNKNOWN
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, headers: Mapping[str, str]) -> "Credential":
        sent = {name: value for name in _HEADERS if (value := headers.get(name, "").strip())}
        kinds = {_kind(_secret(value), headers) for value in sent.values()}
        return cls(kinds.pop() if len(kinds) == 1 else CredentialKind.UNKNOWN, sent)

    @property
    def secrets(self) -> list[str]:
        return [_secret(value) for value in self.headers.values()]


def _secret(header: str) -> str:
    return header.rpartition(" ")[2]


def _kind(secret: str, headers: Mapping[str, str]) -> CredentialKind:
    """The kind of a secret. Its prefix counts first, since either kind may come in either header."""
    if secret.startswith(_SUBSCRIPTION):
        return CredentialKind.SUBSCRIPTION
    key = _secret(headers.get("x-api-key", "").strip())
    if secret == key or (secret.startswith(_API_KEY) and not key):
        return CredentialKind.API_KEY
    by_oauth = "oauth-" in headers.get("anthropic-beta", "")
    return CredentialKind.SUBSCRIPTION if by_oauth else CredentialKind.UNKNOWN
