"""Notices when a running client's settings files come to name another gateway.

A launch fixes the client's base URL, but the client goes on taking its token from those files. Without
this check, a new gateway's token would be relayed to the old gateway.
"""

from pathlib import Path

import msgspec

from cgtui.agents.claude.files import Layer, Workspace


class GatewaySource(msgspec.Struct, frozen=True):
    """The settings files of one launch, and the gateway that they named when it began."""

    folder: str
    sources: tuple[str, ...]  # as in the client's `--setting-sources`
    personal: str  # the user's own settings file
    named: str = ""

    @classmethod
    def of(cls, folder: Path, sources: tuple[str, ...], personal: Path) -> "GatewaySource":
        source = cls(str(folder), sources, str(personal))
        return msgspec.structs.replace(source, named=source._named_in(source.folder))

    def has_changed(self, folder: str = "") -> bool:
        """Whether the files name another gateway now. `folder` is where the session is, if it has moved."""
        return self._named_in(folder or self.folder) != self.named

    def _named_in(self, folder: str) -> str:
        layers = Workspace(Path(folder)).layers(self.sources)
        layers += [Layer.read(Path(self.personal))] if "user" in self.sources else []
        return next(filter(None, (layer.variables.get("ANTHROPIC_BASE_URL") for layer in layers)), "")
