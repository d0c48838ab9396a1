"""`cgtui` with no command. It is imported only then, so its own imports need not be late."""

from cgtui.proxy.flags import ProxyFlags
from cgtui.ui.launch import Alongside, live_app


def inspect_live(flags: ProxyFlags, *, alongside: Alongside | None = None) -> None:
    live_app(flags, alongside).run()
