"""Which Claude model a name means, however a platform or a gateway spells it."""

import re
from functools import lru_cache
from typing import NamedTuple

_LINE = r"(?<![a-z])(?P<line>opus|sonnet|haiku|fable|mythos)"
_VERSION = r"(?P<major>\d)(?:[-._p](?P<minor>\d\d?))?(?![\da-z])"
_SPELLINGS = (re.compile(rf"claude[-_ ]?{_VERSION}[-_ ]{_LINE}"), re.compile(rf"{_LINE}[-_ ]?{_VERSION}"))
_IMITATION = re.compile(r"distill|(?<![a-z\d])\d+b\b")  # an open model that is named after its teacher
_FAST = re.compile(r"(?<![a-z])fast(?![a-z])")


class ModelName(NamedTuple):
    """The parts of a model's name that decide its price and its tokenizer."""

    line: str
    version: tuple[int, int]
    fast: bool  # gateways sell fast mode as a model of its own

    @property
    def canonical(self) -> str:
        """The name as Anthropic spells it, with no date."""
        version = "-".join(map(str, self.version)).removesuffix("-0")
        return f"claude-{version}-{self.line}" if self.version < (4, 0) else f"claude-{self.line}-{version}"


@lru_cache(maxsize=256)
def parse_model(name: str) -> ModelName | None:
    """The model in `name`, whatever stands before or after it, or None if it names no Claude model."""
    name = name.lower()
    found = next(filter(None, (spelling.search(name) for spelling in _SPELLINGS)), None)
    if found is None or _IMITATION.search(name):
        return None
    version = int(found["major"]), int(found["minor"] or 0)
    return ModelName(found["line"], version, bool(_FAST.search(name, found.end())))
