"""The lever that chooses when the client compacts."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec.structs import replace
from pydantic import PlainValidator

from cgtui.engine.components.contract import Declined, Gate, SwitchGroup
from cgtui.engine.levers.contract import (
    Expiry,
    LaunchOptions,
    Lever,
    Moment,
    SessionOutline,
    Situation,
    UserProfile,
    Variant,
)
from cgtui.model.client import (
    LARGEST_WINDOW,
    LEAST_IDLE_TOKENS,
    SMALLEST_WINDOW,
    USUAL_WINDOW,
    ClientSetup,
    CompactionSizes,
)
from cgtui.model.session.levers import STAKE, Effect
from cgtui.model.text import tokens

Window = int | Literal["auto"]

NOT_DUE = Gate("not_due", "The context has not reached the window, or carrying it has not yet cost enough.")
LITTLE_TO_GAIN = Gate("little_to_gain", "A summary would leave most of the context in place.")
JUST_COMPACTED = Gate("just_compacted", "The client gives up on a task that compacts every few turns.")
NO_PLUGIN = Gate("no_plugin", "Without the plugin, the client's compaction can only be set at launch.")

_SIZES = CompactionSizes()
# `auto` compacts once carrying the context has cost this many times what compacting does. At 1 the bill
# is about the same, with more compactions, and each loses detail that has no price.
_AT_A_PROMPT, _MID_TASK = 1.25, 1.6
_CARRYING_SHARE = 1 / 3  # about how much of a turn's bill goes on carrying, for the forecast
_FEWEST_TURNS_APART = 6
_STEPS = [1000 * each for each in (80, 100, 125, 150, 175, 200, 250, 300, 400, 500, 650, 800)]


def parse_window(value: object) -> Window:
    """Read `auto`, `200k` or `200000`. Raises `ValueError` for anything else."""
    text = str(value).strip().lower()
    if text == "auto":
        return "auto"
    number = re.fullmatch(r"(\d{1,9})(k?)", text)
    if number is None:
        raise ValueError(f"expected `auto` or a number of tokens such as 200k, not `{value}`")
    size = int(number[1]) * (1000 if number[2] else 1)
    if not SMALLEST_WINDOW <= size <= LARGEST_WINDOW:
        span = f"{tokens(SMALLEST_WINDOW)} to {tokens(LARGEST_WINDOW)}"
        raise ValueError(f"the client compacts from {span}, not at {value}")
    return size


def stepped(window: int, direction: int) -> int:
    """The next round window below or above this one."""
    if direction > 0:
        return next((step for step in _STEPS if step > window), LARGEST_WINDOW)
    return next((step for step in reversed(_STEPS) if step < window), SMALLEST_WINDOW)


def written(window: int | str) -> str:
    """A window as a user would type it."""
    return f"{window // 1000}k" if isinstance(window, int) and not window % 1000 else str(window)


def _window_or_off(value: object) -> Window | None:
    return None if value in (None, "off") else parse_window(value)


class Compaction(Lever):
    """Has the client summarise its history sooner, so that every later turn reads less.

    The client writes the summary itself, so signed thinking is safe.
    """

    name = "compaction"
    group = SwitchGroup.COMPACT
    title = "Compact when it pays"
    tradeoff = (
        "Each compaction makes the agent wait, and replaces its history with a summary that loses detail."
        " The summary, the rewrite and the re-reading afterwards are charged."
    )
    gates = (NOT_DUE, LITTLE_TO_GAIN, JUST_COMPACTED, NO_PLUGIN)
    moment = Moment.BEFORE_REQUEST
    turned_on_by = {("compaction_window",): "auto"}

    compaction_window: Annotated[Window | None, PlainValidator(_window_or_off)] = None
    """The size of context at which the client compacts, from 67k to 967k. `auto` times it for each thread."""
    compaction_instructions: str = ""
    """What the summary must keep, in your own words."""

    def launch(self, setup: ClientSetup, options: LaunchOptions) -> ClientSetup:
        """Without the plugin, fix a window for the whole launch. It is never above the client's own."""
        if options.plugin:
            return setup
        window = options.profile().window if self.compaction_window == "auto" else self.compaction_window
        return replace(setup, window=min(window, setup.window or window)) if window else setup

    def decide(self, situation: Situation) -> Effect | Declined:
        launch, context = situation.launch, situation.context
        if not launch.plugin and launch.setup.window == launch.own.window:
            return NO_PLUGIN()
        window = self.window(situation)
        least = situation.state.compacted_context + _SIZES.carried
        if context < window:
            about = "about " * (self.compaction_window == "auto")
            return NOT_DUE(f"at {tokens(context)} of {about}{tokens(max(window, least))}")
        if context < least or not situation.state.turns:
            return LITTLE_TO_GAIN(
                f"{tokens(situation.state.compacted_context)} of {tokens(context)} would stay"
            )
        since = situation.state.turns - situation.state.restarted_turn
        if situation.state.compactions and since < _FEWEST_TURNS_APART:
            return JUST_COMPACTED(f"{since} of {_FEWEST_TURNS_APART} turns since the last one")
        return Effect(compact=True, note=f"compacted at {tokens(context)}")

    @classmethod
    def remedy(cls, expiry: Expiry) -> tuple[str, str] | None:
        helps = expiry.is_long and expiry.tokens >= LEAST_IDLE_TOKENS and not expiry.of_subagent
        setting = "compaction_window: auto", ", or /compact before a long break."
        return setting if helps and not expiry.on_long_cache else None

    def can_act(self, outline: SessionOutline) -> bool:
        least = self.compaction_window if isinstance(self.compaction_window, int) else 0
        return outline.peak >= least and outline.growth >= 2 * _SIZES.carried

    def variants(self, profile: UserProfile) -> Iterable[Variant]:
        yield Variant("compaction_auto", self.title, self.turned_on_by)
        window = tokens(profile.window or USUAL_WINDOW)
        tradeoff = f"{self.tradeoff} For one launch: cgtui claude --compact-at {window}"
        yield Variant(
            "compaction_window",
            f"Compact at {window}",
            {("compaction_window",): window},
            tradeoff,
            recommendable=False,
        )

    def window(self, situation: Situation) -> int:
        """The context at which a compaction is due. For `auto` it is a forecast, until it is reached."""
        setup, state, rates = situation.launch.setup, situation.state, situation.rates
        if setup.window and not situation.launch.plugin:
            return setup.window
        if isinstance(self.compaction_window, int):
            return self.compaction_window
        if rates is None or not rates.cache_read:
            return USUAL_WINDOW
        patience = _AT_A_PROMPT if state.awaits_prompt else _MID_TASK
        cost = _SIZES.cost(situation.context, state.fixed, rates, state.ttl, situation.cold)
        unstaked = cost - state.balance - STAKE * (state.spent + state.balance)
        budget = max(patience * cost, state.carrying_cost + unstaked / STAKE * _CARRYING_SHARE, 1)
        # While a context grows evenly, the cost of carrying it grows with the square of what is removable.
        removable = situation.context - state.compacted_context
        if removable <= 0 or state.carrying_cost < budget / 25:
            return max(USUAL_WINDOW, situation.context + 1)
        due = state.compacted_context + removable * (budget / state.carrying_cost) ** 0.5
        return max(min(int(due), LARGEST_WINDOW), SMALLEST_WINDOW)
