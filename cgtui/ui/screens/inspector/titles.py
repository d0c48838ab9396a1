"""A pane's title, after the key that goes to it."""

from typing import TYPE_CHECKING, cast

from textual.content import Content
from textual.widget import Widget

from cgtui.ui.text import one_line

if TYPE_CHECKING:
    from cgtui.ui.app import Shell


def key_for(widget: Widget, action_id: str) -> str:
    return cast("Shell", widget.app).key_for(action_id)


def pane_title(widget: Widget, pane: str, title: str) -> Content:
    key = f"[{key_for(widget, f'moving.{pane}')}] "
    return Content.assemble((key, "$foreground 50% not bold"), one_line(title).plain)
