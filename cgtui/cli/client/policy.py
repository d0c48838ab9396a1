"""Whether an organisation's policy applies to the client. Behind a base URL, the client does not fetch it."""

import time
from contextlib import suppress

from cgtui.agents.claude.files import limits_layer, remote_layer, state_layer
from cgtui.agents.claude.settings import UserSettings
from cgtui.cli.client.route import has_api_key
from cgtui.paths import claude_dir

_PERSONAL_PLANS = ("claude_pro", "claude_max")
_FRESH_SECONDS = 86400  # for which the client's last fetch is taken to hold


def policy_source() -> str:
    """The file in which the client keeps a policy that it has fetched, or else nothing."""
    remote, limits = remote_layer(), limits_layer()
    if remote.settings or remote.unparsed:
        return remote.source
    return limits.source if limits.settings.get("restrictions") else ""


def may_have_policy(user: UserSettings) -> bool:
    """False only for a personal plan, or if the client has lately asked for a policy and got none."""
    uses_the_login = not (has_api_key(user) or user.variable("CLAUDE_CODE_OAUTH_TOKEN"))
    if state_layer().section("oauthAccount").get("organizationType") in _PERSONAL_PLANS and uses_the_login:
        return False
    with suppress(OSError):
        return time.time() - (claude_dir() / "remote-settings.json").stat().st_mtime > _FRESH_SECONDS
    return True
