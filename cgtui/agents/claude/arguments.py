"""The few arguments of Claude Code that decide how it is launched."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile


@dataclass(frozen=True)
class ClientArguments:
    """The user's arguments for Claude Code."""

    # The client heeds only its last `--settings`, so theirs is taken out to be merged into ours.
    settings: str | None = None
    rest: Sequence[str] = ()

    @classmethod
    def of(cls, arguments: Sequence[str]) -> "ClientArguments":
        settings, rest = None, []
        for word in (words := iter(arguments)):
            name, joined, value = word.partition("=")
            if word == "--":
                rest += [word, *words]
            elif name == "--settings":
                settings = value if joined else next(words, None)
            else:
                rest.append(word)
        return cls(settings, rest)

    @property
    def possible_command(self) -> str:
        """The first word, if it is shaped like a command. It may as well be a prompt of one word."""
        # The client looks past these flags, since people put them in an alias.
        word = next(dropwhile(lambda each: each.endswith("-dangerously-skip-permissions"), self.rest), "")
        return word if re.fullmatch(r"[a-z][a-z0-9-]*", word) else ""

    @property
    def resumes(self) -> bool:
        return bool(self.given("-r", "--resume", "-c", "--continue", "--from-pr"))

    def given(self, *names: str) -> str:
        """The first of these options that is there, or else nothing."""
        return next((name for name in names if name in self._options), "")

    def values(self, *names: str) -> list[str]:
        """Every word that follows one of these options, up to the next option."""
        found, wanted = [], False
        for word in self._options:
            if word.startswith("-"):
                wanted = word in names
            elif wanted:
                found.append(word)
        return found

    def value(self, name: str) -> str | None:
        """Of an option that takes one. The last counts."""
        return dict(pairwise(self._options)).get(name)

    @property
    def _options(self) -> list[str]:
        """The words before `--`, with `--model=x` and `-cp` each spelt as two."""
        words: list[str] = []
        for word in takewhile("--".__ne__, self.rest):
            if short := re.fullmatch(r"-([cp]*[a-z])(\S*)", word):  # any other letter takes the rest
                words += filter(None, [*(f"-{letter}" for letter in short[1]), short[2]])
            else:
                words += word.split("=", 1) if word.startswith("--") else [word]
        return words
