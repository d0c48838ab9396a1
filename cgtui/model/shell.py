"""Finds the programs that a shell command runs. It evaluates nothing, so odd syntax gives a rough answer."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_HEREDOC = re.compile(r"""(?<!<)<<-?[ ]*['"\\]?([A-Za-z_]\w*)['"]?""")
_SUBSTITUTION = r"\$\((?:[^()]++|\([^()]*+\))*+\)"
_QUOTED = r"""'[^']*+'|"(?:[^"\\]++|\\.)*+\""""
_TOKEN = re.compile(
    rf"""\\\n|\#[^\n]*
    |(?P<redirect>(?:\d|&)?(?:>>?|<<?-?<?)(?:&[\d-])?)
    |(?P<end>&&|\|\||[;\n&()])
    |(?P<pipe>\|&?)
    |(?P<word>(?:{_QUOTED}|{_SUBSTITUTION}|\\[^\n]|[^\s;&|()<>\\])++)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTING = re.compile(rf"{_QUOTED}|\\.", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_LONGEST = 20_000  # characters of a command, less its here-documents

SEARCHERS = {"ag", "egrep", "grep", "rg"}
_LISTERS = {"fd", "find", "ls"}
_PREPARERS = {"cd", "echo", "export", "for", "mkdir", "printf", "set", "sleep", "source"}
# Programs whose output, if they have any, is neither a file's contents nor a tool's log.
QUIET = _PREPARERS | set(". [ chmod cp exit mv popd pushd pwd rm test touch true".split())
_WITH_VERBS = {"bun", "cargo", "docker", "gh", "git", "go", "kubectl", "npm", "pip", "pnpm", "uv", "yarn"}
_KEYWORDS = {"!", "{", "}", "do", "done", "elif", "else", "fi", "if", "then", "until", "while"}
# Launchers, which run the command after their options. The listed options take a value.
_LAUNCHERS = {
    **dict.fromkeys(["bunx", "command", "exec", "nohup", "time", "pipenv run", "poetry run", "pdm run"], ()),
    **dict.fromkeys(["bun x", "bundle exec", "hatch run", "pnpm dlx", "pnpm exec", "yarn dlx"], ()),
    **dict.fromkeys(["npx", "npm exec"], ("-p", "--package")),
    **dict.fromkeys(
        ["uvx", "uv run"], ("-p", "--python", "--with", "--from", "--extra", "--group", "--project")
    ),
    **dict.fromkeys(["env", "sudo"], ("-u", "-C")),
    "mise exec": (),
    "nice": ("-n",),
    "python -m": (),
    "timeout": ("-k", "-s"),
    "xargs": ("-I", "-n", "-P", "-L", "-d"),
}
_LAUNCHER_ARGUMENT = re.compile(r"-|[\d.]+[smh]?$")
_GLOBAL_OPTIONS = {"git": ("-C", "-c", "--git-dir", "--work-tree"), "go": ("-C",)}


class Invocation(NamedTuple):
    """One program of a command line with its arguments, without launchers or variables before it."""

    name: str
    args: tuple[str, ...]
    piped: bool  # it reads the output of the one before
    redirected: bool  # its standard output goes to a file

    @property
    def searches(self) -> bool:
        """Whether it searches or lists files, and does not just filter another program's output."""
        if self.name == "git":
            return self.args[:1] in (("grep",), ("ls-files",)) or "--name-only" in self.args
        return self.name in SEARCHERS | _LISTERS and not self.piped and "-exec" not in self.args

    def __str__(self) -> str:
        return " ".join((self.name, *self.args))


@lru_cache(maxsize=256)
def invocations(command: str) -> tuple[Invocation, ...]:
    """Each program of a command line, in order: `cd x && uv run pytest | tail` has three."""
    found: list[Invocation] = []
    for words, piped, redirected in _simple_commands(_without_heredocs(command)[:_LONGEST]):
        name, *args = _launched(words) or [""]
        if name in ("sh", "bash", "zsh") and len(args) > 1 and args[0] in ("-c", "-lc", "-ec"):
            found += invocations(args[1])
        elif name:
            found.append(Invocation(name, tuple(args), piped and "xargs" not in words, redirected))
    return tuple(found)


def substitutions(command: str) -> list[str]:
    """The commands inside `$(...)` and backquotes."""
    found = re.findall(rf"{_SUBSTITUTION}|`[^`]*+`", command[:_LONGEST])
    return [text[1:-1].removeprefix("(") for text in found]


def main_program(command: str) -> Invocation | None:
    """The first program that does the work."""
    return next((run for run in invocations(command) if run.name not in _PREPARERS), None)


def headline(command: str) -> str:
    """A name to group commands by, such as `go test`."""
    if (run := main_program(command)) is None:
        return ""
    has_verb = run.name in _WITH_VERBS and run.args and re.fullmatch(r"[a-z][\w:-]*", run.args[0])
    return f"{run.name} {run.args[0]}" if has_verb else run.name


def _without_heredocs(command: str) -> str:
    if "<<" not in command:
        return command
    kept, closing = [], ""
    for line in command.split("\n"):
        if closing:
            closing = "" if line.strip() == closing else closing
            continue
        kept.append(line)
        if opening := _HEREDOC.search(line):
            closing = opening[1]
    return "\n".join(kept)


def _simple_commands(command: str) -> Iterator[tuple[list[str], bool, bool]]:
    words: list[str] = []
    piped = redirected = target_follows = False
    for token in _TOKEN.finditer(command + "\n"):
        if token.lastgroup == "redirect":
            target_follows = "&" not in token[0][1:]
            redirected |= token[0].lstrip("1&") in (">", ">>")
        elif token.lastgroup == "word":
            if not target_follows:
                words.append(_QUOTING.sub(_unquote, token[0]))
            target_follows = False
        elif token.lastgroup and (words or token.lastgroup == "pipe"):
            yield words, piped, redirected
            words, piped, redirected = [], token.lastgroup == "pipe", False


def _unquote(quoted: re.Match[str]) -> str:
    return quoted[0][1] if quoted[0][0] == "\\" else quoted[0][1:-1]


def _launched(words: list[str]) -> list[str]:
    at = 0
    while at < len(words):
        name = re.sub(r"^(python|pip)[\d.]+$", r"\1", words[at].rpartition("/")[2])
        pair = " ".join([name, *words[at + 1 : at + 2]])
        if name in _KEYWORDS or _ASSIGNMENT.match(words[at]):
            at += 1
        elif pair in _LAUNCHERS:
            at = _past_options(words, at + 2, _LAUNCHERS[pair])
        elif name in _LAUNCHERS:
            at = _past_options(words, at + 1, _LAUNCHERS[name])
        elif name in _GLOBAL_OPTIONS:
            return [name, *words[_past_options(words, at + 1, _GLOBAL_OPTIONS[name]) :]]
        else:
            return [name, *words[at + 1 :]]
    return []


def _past_options(words: list[str], at: int, with_value: tuple[str, ...]) -> int:
    while at < len(words) and _LAUNCHER_ARGUMENT.match(words[at]):
        at += 2 if words[at] in with_value else 1
    return at
