"""Every lever, in the order in which they are shown and asked."""

from cgtui.levers.cache_ttl import CacheTtl
from cgtui.levers.cachesplit import CacheSplit
from cgtui.levers.clear import Clear
from cgtui.levers.compaction import Compaction
from cgtui.levers.contract import Lever
from cgtui.levers.idle_compaction import IdleCompaction
from cgtui.levers.keep_alive import KeepAlive
from cgtui.levers.remove_tools import RemoveTools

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
