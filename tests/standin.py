"""The stand-in provider on a loopback port."""

from contextlib import contextmanager

from cgtui.demo.loopback import serving
from cgtui.demo.provider import StandIn


@contextmanager
def standing_in(*script):
    """Yields a `StandIn` that has its address as `url`."""
    provider = StandIn(*script)
    with serving(provider) as provider.url:
        yield provider
