"""Styles by meaning, which any `rich.text.Text` in the app may name: `plain("+$0.36", "good")`.

Textual's own widgets look them up in a text's spans, but not in its base style.
"""

from collections.abc import Mapping

from rich.style import Style
from rich.theme import Theme
from textual.color import Color

# Each style's theme colour, and how much of it shows over the background.
# A theme overrides one with a variable such as `ink-frozen`.
_INKS = {
    "muted": ("foreground", 0.64),  # labels and asides
    "faint": ("foreground", 0.38),  # rules and empty bars
    "accent": ("primary", 1),  # keys, headings and tool names
    "good": ("success", 1),
    "bad": ("error", 1),
    "warn": ("warning", 1),
    "whatif": ("secondary", 1),  # what would have happened
    "frozen": ("primary", 0.62),
    "attempted": ("accent", 1),
    "read": ("primary", 0.62),  # tokens by the tier they were billed at
    "written": ("accent", 1),
    "fresh": ("secondary", 1),
    "dropped": ("error", 0.85),
    "keyword": ("secondary", 1),
    "string": ("success", 0.9),
    "number": ("accent", 1),
}
_WASHES = {
    "cursor": ("primary", 0.26),
    "resting": ("foreground", 0.09),  # the cursor of a pane without focus
    "flagged": ("error", 0.2),  # a failing line
}
INK_NAMES = (*_INKS, *_WASHES)


def palette(colours: Mapping[str, str]) -> Theme:
    """The styles under a Textual theme, given its CSS variables."""
    background = Color.parse(colours["background"])

    def mix(name: str, source: str, strength: float) -> Color:
        if chosen := colours.get(f"ink-{name}"):
            return Color.parse(chosen)
        return background.blend(Color.parse(colours[source]), strength)

    styles = {name: Style(color=mix(name, *ink).rich_color) for name, ink in _INKS.items()}
    styles |= {name: Style(bgcolor=mix(name, *wash).rich_color) for name, wash in _WASHES.items()}
    styles["heading"] = styles["accent"] + Style(bold=True)
    styles["match"] = styles["warn"] + Style(reverse=True, bold=True)
    return Theme(styles)
