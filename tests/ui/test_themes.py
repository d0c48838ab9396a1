from inspect import signature
from string import ascii_letters

import pytest
from rich.color import Color
from textual.actions import parse

from cgtui.engine.config.load import config_from
from cgtui.errors import UserError
from cgtui.paths import bundled
from cgtui.ui.actions import ACTIONS, bindings
from cgtui.ui.app import Shell
from cgtui.ui.keymap import keymap_of
from cgtui.ui.screens.bill import BillScreen
from cgtui.ui.screens.context.screen import ContextScreen
from cgtui.ui.screens.inspector.screen import InspectorScreen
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
        ({"inspector.miss": "f9", "inspector.bill": "f9"}, "`f9` is given to both inspector.miss and"),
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
        ({"inspector.miss": "v"}, {"inspector.conversation": "alt+v"}),
        ({"inspector.miss": "/"}, {"inspector.search": "alt+slash"}),
        ({"app.help": "m"}, {"inspector.miss": "alt+m"}),
        ({"inspector.bill": "C"}, {"switches.compact": "alt+C"}),
        ({"picker.sort": "h"}, {"picker.earlier": "left,alt+h"}),
    ],
)
def test_the_users_key_wins_over_any_default(keys, moved):
    assert moved.items() <= keymap_of(keys).items()


def test_two_former_actions_that_became_one_keep_both_keys():
    config = config_from({"keys": {"opening.pictures": "f8", "inspector.files": ["f9"]}})
    assert config.keys == {"inspector.context": ("f8", "f9")}


def test_no_usual_key_is_bound_twice_on_a_screen():
    keymap_of({action.id: action.keys.split(",") for action in ACTIONS})


def test_a_letter_means_one_thing():
    """Actions may share a letter only if their names are the same, or are listed here as one meaning."""
    alike = [
        {"debug", "edit"},
        {"editor", "outside", "edit_prompt"},
        {"next", "next_mark", "next_visit"},
        {"previous", "previous_mark", "previous_visit"},
        {"next_turn", "later", "step"},
        {"previous_turn", "earlier", "step_back"},
        {"undo", "reset"},
        {"conversation", "inspect"},
    ]
    on_pages = [action for action in ACTIONS if action.scope not in ("confirm", "resume")]
    for letter in ascii_letters:
        names = {action.name for action in on_pages if letter in action.keys.split(",")}
        assert len(names) < 2 or names in alike, letter


@pytest.mark.parametrize(
    ("scope", "screen"), [("inspector", InspectorScreen), ("bill", BillScreen), ("context", ContextScreen)]
)
def test_every_action_of_a_screen_has_its_method(scope, screen):
    for binding in bindings(scope):
        _, name, arguments = parse(binding.action)
        signature(getattr(screen, f"action_{name}")).bind(screen, *arguments)
