"""The few arguments of Claude Code that decide how it is launched."""

from collections.abc import Sequence
from dataclasses import dataclass, field

SOURCES = ("local", "project", "user")
# Those that start no conversation. Some are known to the client only as its very first argument.
_COMMANDS = frozenset(
    "accept-program attach auth auto-mode doctor gateway import install kill logs mcp plugin plugins "
    "purge respawn rm setup-token stop ultrareview update upgrade".split()
)


@dataclass
class ClientArguments:
    # The client heeds only its last `--settings`, so theirs is taken out to be merged into ours.
    settings: str | None = None
    rest: list[str] = field(default_factory=list)
    sources: Sequence[str] = SOURCES  # of the settings files that the client will load
    converses: bool = True

    @classmethod
    def of(cls, arguments: Sequence[str]) -> "ClientArguments":
        found, words = cls(converses=_COMMANDS.isdisjoint(arguments[:1])), iter(arguments)
        restricted = False
        for word in words:
            name, joined, value = word.partition("=")
            if word == "--":
                found.rest += [word, *words]
            elif name == "--settings":
                found.settings = value if joined else next(words, None)
            elif name == "--setting-sources":
                value = value if joined else next(words, "")
                found.sources = [source.strip() for source in value.split(",")]
                found.rest += [name, value]
            else:
                restricted |= word == "--restricted"
                found.rest.append(word)
        found.sources = () if restricted else found.sources
        return found
