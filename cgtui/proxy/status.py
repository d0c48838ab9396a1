"""What a running proxy says about itself."""

import msgspec


class Status(msgspec.Struct, frozen=True):
    """Every field has a default, so that one version of cgtui can read another's."""

    port: int = 0
    pid: int = 0
    version: str = ""
    upstream: str = ""  # of requests that come with no launch's prefix
    preset: str = ""
    mode: str = "sync"
    enabled: tuple[str, ...] = ()  # flips included, whatever `off` is
    off: bool = False
    unsaved: dict[str, bool] = {}  # flips that the config file does not hold
    config_file: str = ""
    config_error: str = ""  # while there is one, the last good config applies
    obstacles: dict[str, str] = {}  # by component: why it cannot act, with the fix
    incidents: tuple[str, ...] = ()
    active: int = 0  # requests in flight
    now: float = 0
