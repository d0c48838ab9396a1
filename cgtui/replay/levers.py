"""The settings that can cut a bill, and what each one trades for it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from cgtui.analysis.tools import ToolInventory, server_of
from cgtui.config.edit import as_yaml, nested
from cgtui.config.load import config_from
from cgtui.config.presets import PRESETS
from cgtui.config.settings import Config
from cgtui.replay.curve import window_arm
from cgtui.wire.message import Ttl
from cgtui.wire.threads import Kind

Changes = Mapping[tuple[str, ...], Any]  # values, by the keys that lead to them

WINDOW, SWEEPS, TOOLS, TOGETHER = "compaction_window", "sweeps", "remove_tools", "together"
_DEFAULT = tuple(PRESETS["default"]["pipeline"])
_SWEEPERS = ("failed_run", "mask")
_NEVER_REMOVED = frozenset(
    # A history with no call to one of these says little about the next session.
    "Agent AskUserQuestion Bash Edit ExitPlanMode Glob Grep Read Task TaskOutput TaskStop Write".split()
    + "Skill ToolSearch".split()  # without them the client sends more, not less
    + "advisor web_fetch web_search".split()  # the provider runs them, so no call shows
)


@dataclass(frozen=True, slots=True)
class Lever:
    name: str
    choice: str  # levers of one choice exclude each other
    title: str
    tradeoff: str
    components: tuple[str, ...] = ()
    settings: Changes = field(default_factory=dict)

    def arm(self, config: Config) -> Config:
        """This lever and no other, with the user's settings for its components."""
        alone = config_from(nested(self.settings), "off")
        return self._switched_on(alone).model_copy(update={"components": config.components})

    def changes(self, config: Config) -> Changes:
        """What to put in the user's config. Their other components stay on."""
        pipeline = {("pipeline",): list(self._switched_on(config).pipeline)} if self.components else {}
        return pipeline | dict(self.settings)

    def how(self, config: Config) -> str:
        return as_yaml(self.changes(config))

    def is_on(self, config: Config) -> bool:
        return set(self.components) <= set(config.enabled) and all(
            reduce(getattr, keys, config) == reduce(getattr, keys, self.arm(config)) for keys in self.settings
        )

    def _switched_on(self, config: Config) -> Config:
        return reduce(lambda config, name: config.with_flip(name, on=True), self.components, config)


def window_lever(window: int) -> Lever:
    return Lever(
        WINDOW,
        WINDOW,
        f"Compact at {window_arm(window)}",
        "Each compaction makes the agent wait, and replaces its history with a summary that loses detail."
        " The summary, the rewrite and the re-reading afterwards are charged here."
        f" For one launch: cgtui claude --compact-at {window_arm(window)}",
        settings={(WINDOW,): window_arm(window)},
    )


def ttl_lever(kind: Kind, ttl: Ttl) -> Lever:
    tradeoffs = {
        "5m": "Writing costs 1.25 times the input rate instead of 2, but five idle minutes lose the cache.",
        "1h": "The cache outlives an hour's pause, but writing costs 2 times the input rate instead of 1.25.",
    }
    return Lever(
        f"ttl_{kind}_{ttl}",
        f"ttl_{kind}",
        f"{ttl} cache for {'the main thread' if kind is Kind.MAIN else 'subagents'}",
        tradeoffs[ttl],
        settings={("cache_ttl", kind.value): ttl},
    )


KEEP_ALIVE = Lever(
    "keep_alive",
    "keep_alive",
    "Keep the cache alive",
    "It needs an API key, and does nothing on a subscription. Every ping is paid for, also when you do"
    " not come back, so a few large wins must cover many small losses.",
    settings={("keep_alive", "enabled"): True},
)


def component_levers(*, binds_thinking: bool) -> list[Lever]:
    masking = (
        "Old results shrink to a peek, so the agent must read the original's file if it needs one again."
    )
    bound = " This model signs its thinking, which forbids nearly every sweep." * binds_thinking
    rewrite = " A warm sweep rewrites the cache, which is a loss if the session ends soon after."
    cold: Changes = {("sweep", "cold"): True}
    both: Changes = {**cold, ("sweep", "break_even"): True}
    levers = [
        Lever(
            "trim",
            "trim",
            "Trim new results",
            "This is the `default` preset. Noise in command output is left out, and kept in a file.",
            _DEFAULT,
        ),
        Lever(
            "trim_more",
            "trim",
            "Trim new results harder",
            "Beyond `default`, lines that were read before become a pointer, and long output and long JSON"
            " lists lose their middle. The agent is likelier to need an original back.",
            (*_DEFAULT, "reread", "smartcrush", "collapse"),
        ),
        Lever("cold_sweeps", SWEEPS, "Sweep a cold cache", masking + bound, _SWEEPERS, cold),
        Lever(SWEEPS, SWEEPS, "Sweep at break-even too", masking + rewrite + bound, _SWEEPERS, both),
    ]
    dropping = Lever(
        "sweeps_dropping_thinking",
        SWEEPS,
        "Sweep and drop thinking",
        f"A sweep also removes the agent's earlier reasoning, for good. {masking}{rewrite}",
        _SWEEPERS,
        {**both, ("sweep", "thinking"): "drop"},
    )
    return [*levers, dropping] if binds_thinking else levers


def tool_levers(inventory: ToolInventory, config: Config) -> list[Lever]:
    if not (names := removable_tools(inventory)):
        return []
    return [
        Lever(
            TOOLS,
            TOOLS,
            "Remove unused tools",
            "The agent cannot call them. `cgtui claude` hands the list to the client as `permissions.deny`,"
            " which also works in the client's own settings.json.",
            settings={(TOOLS,): list(dict.fromkeys([*config.remove_tools, *names]))},
        )
    ]


def removable_tools(inventory: ToolInventory) -> list[str]:
    """Those never called, dearest first. A server none of whose tools was called is named whole."""
    used = {server_of(name) for name, use in inventory.tools.items() if use.calls}
    names = (
        f"mcp__{server}" if (server := server_of(name)) and server not in used else name
        for name in inventory.unused()
        if name not in _NEVER_REMOVED
    )
    return list(dict.fromkeys(names))


def together(levers: Sequence[Lever]) -> Lever:
    return Lever(
        TOGETHER,
        TOGETHER,
        "The best together",
        f"It trades what each of its parts does: {_listed(lever.title for lever in levers)}."
        " They overlap, so this is one replay of them all, and not their sum.",
        tuple(name for lever in levers for name in lever.components),
        {keys: value for lever in levers for keys, value in lever.settings.items()},
    )


def _listed(titles: Iterable[str]) -> str:
    return "; ".join(title[0].lower() + title[1:] for title in titles)
