"""Flipping and saving switches, and telling the user what that changed."""

from typing import TYPE_CHECKING

from textual.widget import Widget

from cgtui.engine.components.extract_llm.component import ExtractLlm
from cgtui.engine.levers.contract import Moment
from cgtui.engine.levers.registry import LEVERS
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.page import errors_shown, shell_of

if TYPE_CHECKING:
    from cgtui.advice.suggestions import Suggestion

_LEVERS_COVER = {
    Moment.NEVER: "the next `cgtui claude`, once it is saved.",
    Moment.OPENING: "conversations that start from now on.",
    Moment.BEFORE_REQUEST: "every session that has the plugin, from the next request.",
}


async def flip(screen: Widget, state: InspectorState, name: str) -> None:
    """Turn a switch on or off, and start the replay that shows what it would have saved."""
    from cgtui.ui.screens.asking import ProgramAsker

    before, on = state.config, not state.switches.is_on(name)
    starts_paying = state.live and on and name == ExtractLlm.name
    if starts_paying and not await ProgramAsker.of(state).consent(screen.app):
        return
    title = f"{name} {'on' if on else 'off'}"

    async def replay() -> None:
        with errors_shown(screen, "Cannot replay it"):
            await state.switchboard.replay_flip(state.view.snapshot(), before, name, title)

    with errors_shown(screen, "Nothing changed"):
        await state.switchboard.flip(name, on)
        screen.notify(_meaning(screen, state, name), title=title, timeout=8)
        screen.run_worker(replay(), group="replaying", exclusive=True)


def _meaning(screen: Widget, state: InspectorState, name: str) -> str:
    """Which traffic a flip covers, and whether it is saved."""
    if not state.live:
        return "A what-if for this view alone: no traffic changes, and nothing is saved."
    if state.switches.is_on(name) and (obstacle := state.switches.timing.obstacles.get(name)):
        return obstacle
    holds = "What was sent stays as it was, so the cache holds."
    if lever := LEVERS.get(name):
        covers = _LEVERS_COVER.get(lever.moment, "every session, from the next request.")
    elif state.config.component(name).at_first_send:
        covers = f"new results in every session, from the next request. {holds}"
    else:
        covers = "sweeps in every session, from the next request."
    if name in state.switches.unsaved:
        return f"It covers {covers} It is not saved; {shell_of(screen).key_for('inspector.save')} saves it."
    return f"It covers {covers} That matches the config file."


async def save(screen: Widget, state: InspectorState) -> None:
    with errors_shown(screen, "Nothing changed"):
        await state.switchboard.save_flips(state.view.session.id)
        screen.notify(f"Saved in {state.source.file}.")


async def toggle_all(screen: Widget, state: InspectorState) -> None:
    off = not state.switches.off
    changed = "nothing new is changed" if off else "the components that are on act again"
    with errors_shown(screen, "Nothing changed"):
        await state.switchboard.set_off(off)
        screen.notify(
            f"From the next request {changed}, in every session. Earlier forms still replay, "
            "so the cache holds. This is not saved.",
            title="Everything is off" if off else "On again",
        )


async def take_offer(screen: Widget, state: InspectorState, offer: "Suggestion | None") -> None:
    """Ask, and then save the change that the verdict names."""
    from cgtui.engine.config.edit import save_settings

    if offer is None:
        screen.notify("The verdict has nothing to turn on.")
        return
    config, file = state.switchboard.saved_config, state.source.file
    question = f"{offer.how(config)}\n\n{offer.tradeoff}\n\nSave this in {file}?"
    if await screen.app.push_screen_wait(ConfirmDialog(offer.title, question)):
        with errors_shown(screen, "Nothing changed"):
            save_settings(file, offer.changes(config))
            state.switchboard.reload()
            screen.notify("The client's own settings apply from the next `cgtui claude`.", title="Saved")
