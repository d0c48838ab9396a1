"""The lever that keeps unused tools out of every request."""

from collections.abc import Iterable

from msgspec.structs import replace

from cgtui.engine.components.contract import Declined, Gate
from cgtui.engine.levers.contract import Access, LaunchOptions, Lever, Moment, Situation, UserProfile, Variant
from cgtui.model.client import ClientSetup
from cgtui.model.session.levers import Effect

SIZE_UNKNOWN = Gate("size_unknown", "This launch leaves out no tool whose size the proxy has seen.")


class RemoveTools(Lever):
    """Has the client leave out tools that you never use, whose definitions every turn would carry."""

    name = "remove_tools"
    title = "Remove unused tools"
    tradeoff = (
        "The agent cannot call them. `cgtui claude` hands the list to the client as `permissions.deny`,"
        " which also works in the client's own settings.json."
    )
    gates = (SIZE_UNKNOWN,)
    moment = Moment.REQUEST
    needs = Access.LAUNCH
    needs_text = True
    lingers = True  # the client has its list until it exits

    remove_tools: tuple[str, ...] = ()
    """Tools to leave out. `mcp__NAME` is a whole MCP server."""

    @property
    def on(self) -> bool:
        return bool(self.remove_tools)

    def launch(self, setup: ClientSetup, options: LaunchOptions) -> ClientSetup:
        return replace(setup, denied_tools=setup.denied_tools + self.remove_tools)

    def decide(self, situation: Situation) -> Effect | Declined:
        tokens = situation.denied_tokens
        return Effect(head_tokens=tokens, note=f"{tokens:,} tokens left out") if tokens else SIZE_UNKNOWN()

    def variants(self, profile: UserProfile) -> Iterable[Variant]:
        if profile.unused_tools:
            names = list(dict.fromkeys(self.remove_tools + profile.unused_tools))
            yield Variant(self.name, self.title, {("remove_tools",): names}, recommendable=False)
