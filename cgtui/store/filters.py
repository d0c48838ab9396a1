"""The user's own prompt and saved filters. They are read when asked for, so edits apply at once."""

import re
from pathlib import Path

from cgtui.errors import UserError
from cgtui.model.services import SavedFilter
from cgtui.paths import Home
from cgtui.textfile import read_text, write_text

_RULE = re.compile(r"^[ \t]*#[ \t]*applies to:[ \t]*(\S.*?)[ \t]*$\n?", re.MULTILINE | re.IGNORECASE)
_DISABLED = re.compile(r"^[ \t]*#[ \t]*disabled[ \t]*$\n?", re.MULTILINE | re.IGNORECASE)
_NAME = re.compile(r"\w[\w.-]{0,63}")


class FilterLibrary:
    """The files of the user's prompt and filters, beside the config file."""

    def __init__(self, home: Home) -> None:
        self.prompt_file = home.config_dir / "prompt.md"
        self.folder = home.config_dir / "programs"

    def instructions(self) -> str:
        """The user's prompt; empty if there is none. Raises `UserError` if it cannot be read."""
        text = read_text(self.prompt_file) if self.prompt_file.exists() else ""
        return text if text.strip() else ""

    def editable_prompt(self, built_in: str) -> Path:
        """The prompt file, which starts as a copy of the built-in one."""
        if not self.prompt_file.exists():
            write_text(self.prompt_file, built_in)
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
        path, body = self.path_of(name), _DISABLED.sub("", _RULE.sub("", program))
        write_text(path, f"# applies to: {rule.strip()}\n{body.rstrip()}\n")
        return path

    def file_of(self, saved: SavedFilter) -> Path:
        """The file of an existing filter, which the user may have named more freely than `save` allows."""
        return self.folder / f"{saved.name}.star"

    def switch(self, saved: SavedFilter, on: bool) -> None:
        """Enable a filter, or disable it with a comment in its file."""
        program = _DISABLED.sub("", read_text(self.file_of(saved)))
        write_text(self.file_of(saved), program if on else f"# disabled\n{program}")

    def delete(self, saved: SavedFilter) -> None:
        try:
            self.file_of(saved).unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"cannot delete {self.file_of(saved)}: {error.strerror}") from None


def rule_in(program: str) -> str:
    """The rule that a program's own comment states; empty if it has none."""
    return rule[1] if (rule := _RULE.search(program)) else ""


def _filter_in(path: Path) -> SavedFilter:
    try:
        program = read_text(path)
    except UserError as error:
        return SavedFilter(path.stem, "", "", str(error))
    if rule := rule_in(program):
        return SavedFilter(path.stem, rule, program, enabled=not _DISABLED.search(program))
    return SavedFilter(path.stem, "", program, f"{path} needs a line such as `# applies to: pytest*`")
