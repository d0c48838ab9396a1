"""Every lever, in the order in which they are shown and asked."""

from cgtui.engine.levers.cache_ttl import CacheTtl
from cgtui.engine.levers.cachesplit import CacheSplit
from cgtui.engine.levers.clear import Clear
from cgtui.engine.levers.compaction import Compaction
from cgtui.engine.levers.contract import Lever
from cgtui.engine.levers.idle_compaction import IdleCompaction
from cgtui.engine.levers.keep_alive import KeepAlive
from cgtui.engine.levers.remove_tools import RemoveTools

_IN_ORDER: tuple[type[Lever], ...] = (
    Compaction,
    IdleCompaction,
    CacheTtl,
    KeepAlive,
    Clear,
    RemoveTools,
    CacheSplit,
)
LEVERS: dict[str, type[Lever]] = {lever.name: lever for lever in _IN_ORDER}
