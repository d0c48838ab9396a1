"""The changes to a config that advice prices: each lever's variants, and sets of components."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

from cgtui.analysis.tools import ToolInventory, server_of
from cgtui.config.edit import as_yaml, nested
from cgtui.config.load import config_from
from cgtui.config.presets import PRESETS
from cgtui.config.settings import Config
from cgtui.levers.contract import Changes, UserProfile
from cgtui.levers.registry import LEVERS

SWEEPS, TOGETHER = "sweeps", "together"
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
    choice: str  # suggestions of one choice exclude each other
    title: str
    tradeoff: str
    components: tuple[str, ...] = ()
    settings: Changes = field(default_factory=dict)
    lever: str = ""  # whose settings those are, if they are one lever's

    def arm(self, config: Config) -> Config:
        """A config with this change and no other, but for the user's settings of its components."""
        alone = config_from(nested(self.settings), "off")
        return self._switched_on(alone).model_copy(update={"components": config.components})

    def changes(self, config: Config) -> Changes:
        """What to put in the user's config. Their other components stay on."""
        off = (name for name in self.components if name not in config.pipeline)
        return {("switches", name): True for name in off} | dict(self.settings)

    def how(self, config: Config) -> str:
        return as_yaml(self.changes(config) or self.changes(Config(pipeline=())))

    def is_on(self, config: Config) -> bool:
        return set(self.components) <= set(config.enabled) and all(
            reduce(getattr, keys, config) == reduce(getattr, keys, self.arm(config)) for keys in self.settings
        )

    def _switched_on(self, config: Config) -> Config:
        return reduce(lambda config, name: config.with_flip(name, on=True), self.components, config)


def lever_suggestions(config: Config, profile: UserProfile) -> Iterator[Suggestion]:
    for lever in map(config.lever, LEVERS):
        for name, title, settings, tradeoff, choice in lever.variants(profile):
            yield Suggestion(
                name, choice or lever.name, title, tradeoff or lever.tradeoff, (), settings, lever.name
            )


def component_suggestions(*, binds_thinking: bool) -> list[Suggestion]:
    masking = (
        "Old results shrink to a peek, so the agent must read the original's file if it needs one again."
    )
    bound = " This model signs its thinking, which forbids nearly every sweep." * binds_thinking
    rewrite = " A warm sweep rewrites the cache, which is a loss if the session ends soon after."
    cold: Changes = {("sweep", "cold"): True}
    both: Changes = {**cold, ("sweep", "break_even"): True}
    suggestions = [
        Suggestion(
            "trim",
            "trim",
            "Trim new results",
            "This is the `default` preset. Noise in command output is left out, and kept in a file.",
            _DEFAULT,
        ),
        Suggestion(
            "trim_more",
            "trim",
            "Trim new results harder",
            "Beyond `default`, lines that were read before become a pointer, and long output and long JSON"
            " lists lose their middle. The agent is likelier to need an original back.",
            (*_DEFAULT, "reread", "smartcrush", "collapse"),
        ),
        Suggestion("cold_sweeps", SWEEPS, "Sweep a cold cache", masking + bound, _SWEEPERS, cold),
        Suggestion(SWEEPS, SWEEPS, "Sweep at break-even too", masking + rewrite + bound, _SWEEPERS, both),
    ]
    dropping = Suggestion(
        "sweeps_dropping_thinking",
        SWEEPS,
        "Sweep and drop thinking",
        f"A sweep also removes the agent's earlier reasoning, for good. {masking}{rewrite}",
        _SWEEPERS,
        {**both, ("sweep", "thinking"): "drop"},
    )
    return [*suggestions, dropping] if binds_thinking else suggestions


def removable_tools(inventory: ToolInventory) -> list[str]:
    """The tools that were never called, dearest first. An unused server is named whole."""
    used = {server_of(name) for name, use in inventory.tools.items() if use.calls}
    names = (
        f"mcp__{server}" if (server := server_of(name)) and server not in used else name
        for name in inventory.unused()
        if name not in _NEVER_REMOVED
    )
    return list(dict.fromkeys(names))


def together(suggestions: Sequence[Suggestion]) -> Suggestion:
    return Suggestion(
        TOGETHER,
        TOGETHER,
        "The best together",
        f"It trades what each of its parts does: {_listed(each.title for each in suggestions)}."
        " They overlap, so this is one replay of them all, and not their sum.",
        tuple(name for each in suggestions for name in each.components),
        {keys: value for each in suggestions for keys, value in each.settings.items()},
    )


def _listed(titles: Iterable[str]) -> str:
    return "; ".join(title[0].lower() + title[1:] for title in titles)
