"""What the screens that replay traffic share: the wait, and the choice of a model to price for."""

from textual import work

from cgtui.advice.what_if import check_priced
from cgtui.engine.config.settings import Config
from cgtui.ui.actions import bindings
from cgtui.ui.screens.dialogs import InputDialog
from cgtui.ui.screens.page import Page


class RepricingScreen(Page[None]):
    """The base of a screen that replays traffic."""

    BINDINGS = bindings("repricing")

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.as_model: str | None = None

    def on_mount(self) -> None:
        self.start_over()

    @work(group="replaying", exclusive=True)
    async def start_over(self) -> None:
        await self.replay()

    async def replay(self) -> None:
        raise NotImplementedError

    def action_model(self) -> None:
        hint = "A model's full name, such as claude-opus-5-6. Leave it empty to go back."
        self.app.push_screen(
            InputDialog("Price for another model", hint, self.as_model or "", take=self._use)
        )

    def _use(self, typed: str) -> None:
        model = typed.strip() or None
        check_priced(model, self.config.price_book())
        self.as_model = model
        self.start_over()
