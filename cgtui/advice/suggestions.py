"""The changes to a config that advice prices: each lever's variants, and sets of components."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import TypeVar

from cgtui.engine.components.contract import Settings
from cgtui.engine.config.edit import as_yaml, nested
from cgtui.engine.config.load import config_from
from cgtui.engine.config.presets import PRESETS
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.contract import Changes, UserProfile
from cgtui.engine.levers.registry import LEVERS
from cgtui.ledger.tools import ToolInventory, server_of

_Settings = TypeVar("_Settings", bound=Settings)
_DEFAULT = tuple(PRESETS["default"]["pipeline"])
_SWEEPERS = ("failed_run", "mask")
_NEVER_REMOVED = frozenset(
    # A history with no call to one of these says little about the next session.
    "Agent AskUserQuestion Bash Edit ExitPlanMode Glob Grep Read Task TaskOutput TaskStop Write".split()
    + "Skill ToolSearch".split()  # without them the client sends more, not less
    + "advisor web_fetch web_search".split()  # the provider runs them, so no call shows
)


@dataclass(frozen=True, slots=True)
class Suggestion:
    """One change to the config, with what it trades for its saving."""

    name: str
    title: str
    tradeoff: str
    components: tuple[str, ...] = ()
    settings: Changes = field(default_factory=dict)
    lever: str = ""  # whose settings those are, if they are one lever's
    parts: tuple["Suggestion", ...] = ()  # of a combination
    in_client: str = ""  # what to do in the agent, for a change that no config of cgtui's makes
    is_recommendable: bool = False  # advice may choose it for the user

    @property
    def needs_text(self) -> bool:
        """Whether a trace is not enough to price it."""
        return bool(self.components) or (bool(self.lever) and LEVERS[self.lever].needs_text)

    def applied(self, config: Config) -> Config:
        """`config` with this change."""
        flipped = config.with_flips(dict.fromkeys(self.components, True))
        return _with_settings(flipped, self.settings, config_from(nested(self.settings), "off"))

    def undone(self, config: Config) -> Config:
        """`config` without it."""
        return _with_settings(
            config.with_flips(dict.fromkeys(self.components, False)), self.settings, Config()
        )

    def toggled(self, config: Config) -> Config:
        """`config` with this change, or without it if it is on already."""
        return self.undone(config) if self.is_on(config) else self.applied(config)

    def changes(self, config: Config) -> Changes:
        """What to put in the user's config. Their other components stay on."""
        off = (name for name in self.components if name not in config.pipeline)
        return {("switches", name): True for name in off} | dict(self.settings)

    def how(self, config: Config) -> str:
        """The lines for the config file. What must be done elsewhere is a comment."""
        if self.in_client:
            return indent(self.in_client, "# ")
        return as_yaml(self.changes(config) or self.changes(Config(pipeline=())))

    def is_on(self, config: Config) -> bool:
        return not self.in_client and self.applied(config) == config


def _with_settings(config: _Settings, locations: Iterable[tuple[str, ...]], source: _Settings) -> _Settings:
    """`config` with the values that `source` has at these locations."""
    for key, *deeper in locations:
        value = getattr(source, key)
        if deeper:
            value = _with_settings(getattr(config, key), [tuple(deeper)], value)
        config = config.model_copy(update={key: value})
    return config


def lever_suggestions(config: Config, profile: UserProfile) -> Iterator[Suggestion]:
    for lever in map(config.lever, LEVERS):
        for name, title, settings, tradeoff, recommendable in lever.variants(profile):
            about = name, title, tradeoff or lever.tradeoff
            yield Suggestion(*about, (), settings, lever.name, is_recommendable=recommendable)


def component_suggestions(*, binds_thinking: bool) -> list[Suggestion]:
    """Signed thinking forbids nearly every sweep, so a model that `binds_thinking` must drop it to sweep."""
    masking = (
        "Old results shrink to a peek, so the agent must read the original's file if it needs one again."
    )
    rewrite = " A warm sweep rewrites the cache, which is a loss if the session ends soon after."
    cold: Changes = {("sweep", "cold"): True}
    both: Changes = {**cold, ("sweep", "break_even"): True}
    trims = [
        Suggestion(
            "trim",
            "Trim new results",
            "This is the `default` preset. Noise in command output is left out, and kept in a file.",
            _DEFAULT,
        ),
        Suggestion(
            "trim_more",
            "Trim new results harder",
            "Beyond `default`, lines that were read before become a pointer, and long output and long JSON"
            " lists lose their middle. The agent is likelier to need an original back.",
            (*_DEFAULT, "reread", "smartcrush", "collapse"),
        ),
    ]
    if not binds_thinking:
        return [
            *trims,
            Suggestion("cold_sweeps", "Sweep a cold cache", masking, _SWEEPERS, cold),
            Suggestion("sweeps", "Sweep at break-even too", masking + rewrite, _SWEEPERS, both),
        ]
    dropping = Suggestion(
        "sweeps_dropping_thinking",
        "Sweep and drop thinking",
        f"A sweep also removes the agent's earlier reasoning, for good. {masking}{rewrite}",
        _SWEEPERS,
        {**both, ("sweep", "thinking"): "drop"},
    )
    return [*trims, dropping]


def removable_tools(inventory: ToolInventory) -> list[str]:
    """The tools that were never called, the most expensive first. An unused server is named whole."""
    used = {server_of(name) for name, use in inventory.tools.items() if use.calls}
    names = (
        f"mcp__{server}" if (server := server_of(name)) and server not in used else name
        for name in inventory.unused()
        if name not in _NEVER_REMOVED
    )
    return list(dict.fromkeys(names))


def together(suggestions: Sequence[Suggestion]) -> Suggestion:
    return Suggestion(
        "together",
        "The best together",
        f"It trades what each of its parts does: {_listed(each.title for each in suggestions)}."
        " They overlap, so it saves less than their sum.",
        tuple(name for each in suggestions for name in each.components),
        {keys: value for each in suggestions for keys, value in each.settings.items()},
        parts=tuple(suggestions),
        is_recommendable=True,
    )


def _listed(titles: Iterable[str]) -> str:
    return "; ".join(title[0].lower() + title[1:] for title in titles)
