"""The two ways from the inspector into the workbench."""

from collections.abc import Sequence
from typing import Any

from textual.app import App

from cgtui.components.extract_llm.economics import Outlook
from cgtui.components.extract_llm.prompt import Brief
from cgtui.components.extract_llm.specimen import conversation, specimen_in
from cgtui.components.services import ModelCall
from cgtui.ui.screens.calls_ask import Asker
from cgtui.ui.screens.workbench.screen import Workbench
from cgtui.wire.message import ToolCall, ToolResult
from cgtui.wire.request import Request


async def open_on_result(
    app: App[Any], asker: Asker, request: Request, result: ToolResult, call: ToolCall
) -> None:
    """Ask for a program for a result of `request`. With no call, the workbench has a starter program."""
    settings, rates = asker.config.extract_llm, asker.config.price_book().rates(request.model)
    brief = Brief(
        specimen=specimen_in(request, call, result.text),
        context=conversation(request, settings.messages_shown),
        aggressiveness=settings.aggressiveness,
        candidate=result.key,
    )
    worth = Outlook.of(request, rates).token_worth if rates else 0
    made = await asker.ask(app, brief, token_worth=worth)
    app.push_screen(Workbench(brief, [made] if made else [], asker=asker, token_worth=worth))


def open_on_call(app: App[Any], asker: Asker, call: ModelCall, among: Sequence[ModelCall] = ()) -> None:
    """Those of `among` that were made for the same result are there to compare."""
    others = [other for other in among if other.candidate == call.candidate and other is not call]
    app.push_screen(Workbench.of(call, asker, others))
