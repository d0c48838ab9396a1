"""The provider, API key and model that the user's client would use, for a call of cgtui's own."""

import shutil
from urllib.parse import urlsplit

from cgtui.agents.claude.settings import UserSettings
from cgtui.cli.client.limits import model_name
from cgtui.cli.client.route import why_direct
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.model.wire.addresses import checked_upstream, is_local, is_local_port
from cgtui.model.wire.credentials import Credential, CredentialKind
from cgtui.model.wire.models import parse_model
from cgtui.store.launches import PREFIX

_USUAL_MODEL = "claude-opus-5-6"


def own_upstream(user: UserSettings, config: Config) -> str:
    """Where `cgtui claude` would relay to. Raises `UserError` if that is in doubt."""
    if reason := why_direct(user, shutil.which("claude")):
        raise UserError(f"name the provider with --upstream, because {reason}")
    gateway = user.variable("ANTHROPIC_BASE_URL")
    if is_local_port(gateway, config.port) or (is_local(gateway) and PREFIX.match(urlsplit(gateway).path)):
        raise UserError("name the provider with --upstream, because ANTHROPIC_BASE_URL points at cgtui")
    return checked_upstream(gateway or config.upstream, config.port)


def api_key_headers(user: UserSettings) -> dict[str, str]:
    """The API key, with the headers that the client adds for a gateway. Raises `UserError` without one."""
    lines = (line.partition(":") for line in user.variable("ANTHROPIC_CUSTOM_HEADERS").splitlines())
    headers = {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    if key := user.variable("ANTHROPIC_API_KEY").strip():
        headers["x-api-key"] = key
    elif token := user.variable("ANTHROPIC_AUTH_TOKEN").strip():
        headers["authorization"] = f"Bearer {token}"
    credential = Credential.of(headers)
    if credential.kind is CredentialKind.API_KEY:
        return headers
    why = "yours is a subscription token, or may be" if credential.headers else "none is set"
    raise UserError(f"cgtui makes calls of its own only with an API key, and {why}: set ANTHROPIC_API_KEY")


def own_model(user: UserSettings) -> str:
    """The client's model, unless its settings name none or only an alias."""
    name = model_name(user).removesuffix("[1m]")
    return name if parse_model(name) else _USUAL_MODEL
