from inspect import signature

import pytest
from rich.color import Color
from textual.actions import parse

from cgtui.errors import UserError
from cgtui.paths import bundled
from cgtui.ui.actions import bindings
from cgtui.ui.app import Shell
from cgtui.ui.keymap import keymap_of
from cgtui.ui.screens.bill import BillScreen
from cgtui.ui.screens.inspector.screen import InspectorScreen
from cgtui.ui.screens.pictures import PicturesScreen
from cgtui.ui.screens.settings import SettingsScreen
from cgtui.ui.themes import palette, read_theme
from tests.ui.pilot import running, until

DARK = (bundled("themes") / "dark.toml").read_text()


def luminance(colour):
    linear = [
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour.get_truecolor().normalized
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize(
    ("name", "least"), [("dark", 4.5), ("light", 4.5), ("colour-blind-safe", 4.5), ("high-contrast", 7)]
)
def test_every_ink_that_is_read_meets_the_wcag_contrast(name, least):
    theme = read_theme(bundled("themes") / f"{name}.toml")
    styles = palette(theme.to_color_system().generate() | theme.variables).styles
    for ink in ("muted", "accent", "good", "bad", "warn", "whatif", "frozen", "attempted", "dropped"):
        darker, lighter = sorted([luminance(styles[ink].color), luminance(Color.parse(theme.background))])
        assert (lighter + 0.05) / (darker + 0.05) >= least, ink


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("#78b4f5", "bluish", "primary: expected a colour"),
        ("frozen =", "frosen =", "did you mean `frozen`"),
        ("accent =", "# accent =", "missing required field `accent`"),
        ("[inks]", "[inks", "line"),
    ],
)
def test_a_bad_theme_names_its_file_and_the_cause(tmp_path, old, new, cause):
    (tmp_path / "mine.toml").write_text(DARK.replace(old, new))
    with pytest.raises(UserError, match=f"mine.toml: .*{cause}"):
        read_theme(tmp_path / "mine.toml")


async def test_an_own_theme_reloads_live_and_survives_a_bad_edit(home):
    mine = home.config_dir / "themes/mine.toml"
    mine.parent.mkdir(parents=True)
    mine.write_text(DARK)
    home.config_file.write_text("theme: mine\n")
    app = Shell(SettingsScreen(home.config_file))
    async with running(app) as pilot:
        assert app.theme == "mine"
        mine.write_bytes(b"\xef\xbb\xbf" + DARK.replace("#86d191", "#00ff00").replace("\n", "\r\n").encode())
        await until(pilot, lambda: app.console.get_style("good").color.name == "#00ff00")
        mine.write_text("dark = ")
        await until(pilot, "Not applied")
        assert app.console.get_style("good").color.name == "#00ff00"


async def test_a_rebound_key_works_and_shows_in_the_footer(home):
    home.create()
    home.config_file.write_text("theme: nope\nkeys:\n  settings.change: [x, ',']\n  lines.down: 2\n")
    app = Shell(SettingsScreen(home.config_file))
    async with running(app) as pilot:
        await until(pilot, "x change")
        await until(pilot, "unknown theme `nope`")
        assert app.theme == "dark"
        await pilot.press("j", "2", "comma", "j", "2", "enter")
        await until(pilot, "* observe")


async def test_no_color_leaves_only_greys(home, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    app = Shell(SettingsScreen(home.config_file))
    async with running(app) as pilot:
        await until(pilot, "▌")
        styles = {part.style for strip in app.screen._compositor.render_strips() for part in strip}
        colours = {
            colour.get_truecolor()
            for style in styles
            if style
            for colour in (style.color, style.bgcolor)
            if colour
        }
        assert all(red == green == blue for red, green, blue in colours)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"lines.dwon": "n"}, "did you mean `lines.down`"),
        ({"lines.down": "ctrl-n"}, "unknown key `ctrl-n`"),
        ({"lines.down": "slash", "lines.up": ["slash"]}, "given to both"),
        (
            {"finding.miss": "f9", "opening.bill": "f9"},
            "`f9` is given to both inspector.miss and inspector.bill",
        ),
        ({"inspector.miss": "b"}, "`b` is given to both"),
        ({"inspector.miss": "/"}, "inspector.search and inspector.miss"),
        ({"bill.pictures": "j"}, "lines.down and bill.pictures"),
        ({"app.help": "m"}, "given to both app.help"),
        ({"advice.save": "m"}, "advice.save and repricing.model"),
        ({"lines.down": "n", "finding.next": "n"}, "given to both"),
    ],
)
def test_a_slip_in_the_keys_is_named(keys, cause):
    with pytest.raises(UserError, match=cause):
        keymap_of(keys)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"inspector.miss": "b", "inspector.bill": "m"},
        {"picker.sort": "m", "confirm.yes": "q"},
        {"app.quit": "Q", "lines.down": ["n", "down"]},
    ],
)
def test_keys_that_are_swapped_or_on_different_screens_or_for_lists_are_taken(keys):
    assert keymap_of(keys).keys() >= keys.keys()


@pytest.mark.parametrize(
    ("keys", "moved"),
    [
        ({"finding.miss": "v"}, {"inspector.conversation": "alt+v"}),
        ({"opening.bill": "C"}, {"switches.compact": "alt+C"}),
        ({"picker.sort": "h"}, {"picker.earlier": "left,alt+h"}),
    ],
)
def test_a_newer_action_makes_way_for_a_key_that_was_free_in_the_first_release(keys, moved):
    assert moved.items() <= keymap_of(keys).items()


@pytest.mark.parametrize(
    "former", "moving.next_pane finding.next reading.copy flipping.save opening.bill opening.sessions".split()
)
def test_an_action_keeps_the_id_that_it_was_released_with(former):
    assert keymap_of({former: "f9"}) == {f"inspector.{former.partition('.')[2]}": "f9"}


@pytest.mark.parametrize(
    ("scope", "screen"), [("inspector", InspectorScreen), ("bill", BillScreen), ("pictures", PicturesScreen)]
)
def test_every_action_of_a_screen_has_its_method(scope, screen):
    for binding in bindings(scope):
        _, name, arguments = parse(binding.action)
        signature(getattr(screen, f"action_{name}")).bind(screen, *arguments)
