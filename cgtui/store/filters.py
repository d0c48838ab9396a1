"""The user's own prompt and saved filters. They are read when asked for, so edits apply at once."""

import re
from pathlib import Path

from cgtui.components.extract_llm.prompt import built_in_instructions
from cgtui.components.services import SavedFilter
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.textfile import read_text, write_text

_RULE = re.compile(r"^[ \t]*#[ \t]*applies to:[ \t]*(\S.*?)[ \t]*$\n?", re.MULTILINE | re.IGNORECASE)
_NAME = re.compile(r"\w[\w.-]{0,63}")


class FilterLibrary:
    def __init__(self, home: Home) -> None:
        self.prompt_file = home.config_dir / "prompt.md"
        self.folder = home.config_dir / "programs"

    def instructions(self) -> str:
        """The user's prompt; empty if there is none. Raises `UserError` if it cannot be read."""
        text = read_text(self.prompt_file) if self.prompt_file.exists() else ""
        return text if text.strip() else ""

    def editable_prompt(self) -> Path:
        """The prompt file, which starts as a copy of the built-in one."""
        if not self.prompt_file.exists():
            write_text(self.prompt_file, built_in_instructions())
        return self.prompt_file

    def filters(self) -> tuple[SavedFilter, ...]:
        return tuple(_filter_in(path) for path in sorted(self.folder.glob("[!.]*.star")))

    def path_of(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise UserError("A filter's name is up to 64 letters, digits, dots, dashes and underscores.")
        return self.folder / f"{name.removesuffix('.star')}.star"

    def save(self, name: str, rule: str, program: str) -> Path:
        if len(rule.strip().splitlines()) != 1:
            raise UserError("A filter's rule is one line, such as `pytest*`.")
        path = self.path_of(name)
        write_text(path, f"# applies to: {rule.strip()}\n{_RULE.sub('', program).rstrip()}\n")
        return path


def _filter_in(path: Path) -> SavedFilter:
    try:
        program = read_text(path)
    except UserError as error:
        return SavedFilter(path.stem, "", "", str(error))
    if rule := _RULE.search(program):
        return SavedFilter(path.stem, rule[1], program)
    return SavedFilter(path.stem, "", program, f"{path} needs a line such as `# applies to: pytest*`")
