"""Recognises edit anchors: file contents and diffs, which the agent's next edit must match exactly.

There are two tests. `anchor_in` looks for evidence that a result shows a file. `possible_anchor` also counts
any call that names a file, and is for components that know nothing of a result but its shape.
"""

import re
from collections.abc import Iterator

from cgtui.agents.agent import CallKind
from cgtui.agents.claude import tools
from cgtui.agents.registry import classify
from cgtui.engine.components.contract import Candidate, Component, Declined
from cgtui.engine.components.gates import SKIP_FILE_READS
from cgtui.engine.components.lines import without_escapes
from cgtui.model.shell import QUIET, SEARCHERS, Invocation, invocations, substitutions
from cgtui.model.wire.message import ToolCall

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FILE_TOOL_WORDS = {"blob", "cat", "content", "contents", "diff", "edit", "file", "files", "patch", "read"}
_FILE_TOOL_WORDS |= {"notebook", "snippet", "source", "symbol", "view", "write"}
_FILE_ARGUMENT_WORDS = {"file", "filename", "filepath", "files", "path", "paths", "uri"}

_HUNK = re.compile(r"^@@+ -\d+[ ,]", re.MULTILINE)
_GUTTER = re.compile(r"(?: *\d+[\t→].*\n){3}")

_VIEWERS = {"awk", "bat", "batcat", "cat", "column", "cut", "diff", "expand", "gawk", "gc", "get-content"}
_VIEWERS |= {"head", "jq", "json.tool", "less", "more", "nl", "sed", "sort", "tac", "tail", "type", "uniq"}
_VIEWERS |= {"base64", "strings", "xmllint", "yq", "zcat"}
_CONTEXT_OPTION = re.compile(r"-[a-zA-Z]*[ABC]\d*$|-\d+$|--(?:after-|before-)?context|--passthru")
_NO_FILE_NAMES = re.compile(r"-[a-zA-Z]*h[a-zA-Z]*$|--no-filename")
_LINE_BY_LINE = re.compile(r"-[0-9al]*[np][al]*e?")
_NO_PATCH = re.compile(r"--(?:stat|shortstat|numstat|name-only|name-status|no-patch|quiet)")
_CODE_THAT_READS = re.compile(
    r"(?i)\bopen\s?\(|\bread_?(?:text|bytes|file|all|lines)\w{0,9}\s?\(|\b(?:file|io)\.read\b"
    r"|file_get_contents|getsource\(|\.json\W{1,2}\)"
)
_FILE_NAME = re.compile(
    r"[\w*}]\.[A-Za-z]\w{0,15}$|^(?:~|\.{0,2})/(?!\.\.\.)|^[A-Za-z]:[\\/]|^\$|/\.\w|^\.(?:env|\w+rc)$"
    r"|\b[A-Z][a-z]{1,12}file$"
)
_URL = re.compile(r"https?://[^/]*/?([^?#]*)")
_INTERPRETERS = {"bash", "bun", "deno", "node", "perl", "php", "python", "ruby", "sh", "tsx", "zsh"}
_TAKE_AN_EXPRESSION = {"awk", "jq", "sed", "yq", *SEARCHERS}
_DEEPEST = 4  # wrappers within wrappers


def anchor_in(call: ToolCall, text: str) -> str:
    """The evidence that a result shows a file or a diff, such as "shown by sed"; empty if there is none."""
    if _is_a_file_tool(call):
        return f"shown by {call.name}"
    for run in programs_of(call.command):
        if _shows_a_file(run):
            return f"shown by git {run.args[0]}" if run.name == "git" else f"shown by {run.name}"
    if call.name != tools.GREP and any(map(_CODE_THAT_READS.search, _code_in(call))):
        return "read by a script"
    if "@@ -" in text and _HUNK.search(without_escapes(text)):
        return "holds a diff"
    if text.startswith("#!"):
        return "holds a script"
    return "numbered lines of a file" if _GUTTER.match(text) else ""


def is_search(call: ToolCall) -> bool:
    return classify(call) is CallKind.SEARCH or any(run.searches for run in invocations(call.command))


def possible_anchor(call: ToolCall) -> str:
    """The reason to suspect that a call shows a file, such as "names a.json"; empty if there is none."""
    if classify(call) is CallKind.SEARCH:
        return ""
    if any(_words(key) & _FILE_ARGUMENT_WORDS for key in call.input):
        return "is given a path"
    if not call.command:
        names = (word.strip("'\"(),;") for text in strings_in(call.input) for word in text.split())
    elif any(sign in call.command for sign in ("<", "xargs", "/dev/stdout")):
        return "passes a file or a script along"
    elif any(_shows_a_file(run) for inner in substitutions(call.command) for run in programs_of(inner)):
        return "reads a file into the command"
    else:
        names = (name for run in programs_of(call.command) for name in _operands(run))
    return next((f"names {name[-80:]}" for name in names if _is_a_file_name(name)), "")


def mixes_in_a_file(call: ToolCall) -> bool:
    """Whether a search command also prints something other than hits and paths, such as a file."""
    if call.name == tools.GREP:
        return "." in str(call.input.get("path", "")).rpartition("/")[2].strip(".")
    printing = (run for run in programs_of(call.command) if not run.piped)
    return any(not run.searches or (run.name in SEARCHERS and _omits_file_names(run)) for run in printing)


def programs_of(command: str, depth: int = 0) -> Iterator[Invocation]:
    """Each program in a command that prints, including those run through `ssh` or `docker exec`.

    There is no list of wrappers: any argument may be a command, or the start of one.
    """
    for run in invocations(command):
        if run.redirected or run.name in QUIET:
            continue
        yield run
        if depth == _DEEPEST or run.searches or run.name in {"git", *SEARCHERS, *_VIEWERS}:
            continue
        for at, arg in enumerate(run.args, 1):
            name = arg.rpartition("/")[2]
            if " " in arg:
                yield from programs_of(arg, depth + 1)
            elif run.args[at : at + 1] and name.lower() in {"git", *SEARCHERS, *_VIEWERS}:
                yield Invocation(name, run.args[at : at + 20], piped=False, redirected=False)


class SkipsFileReads(Component):
    """A component that changes how text looks, and so leaves file contents and diffs alone."""

    skip_file_reads: bool = True
    """Leave file contents and diffs alone, however they were read."""

    def decline_file(self, candidate: Candidate) -> Declined | None:
        """A decline if the candidate is known to show a file or a diff, else None."""
        reason = self.skip_file_reads and anchor_in(candidate.call, candidate.original)
        return SKIP_FILE_READS(reason) if reason else None

    def decline_possible_file(self, candidate: Candidate) -> Declined | None:
        """A decline if the candidate might show a file or a diff, else None."""
        if declined := self.decline_file(candidate):
            return declined
        reason = self.skip_file_reads and possible_anchor(candidate.call)
        return SKIP_FILE_READS(reason) if reason else None


def _is_a_file_tool(call: ToolCall) -> bool:
    if classify(call) is CallKind.SEARCH:
        return any(call.input.get(option) for option in ("-A", "-B", "-C", "context"))
    return bool(_words(call.name.rpartition("__")[2]) & _FILE_TOOL_WORDS) or call.command == "view"


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORDS.findall(name)}


def strings_in(value: object) -> Iterator[str]:
    """Each string in a JSON value, at any depth."""
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case dict(members):
                pending += members.values()
            case list(items):
                pending += items


def _code_in(call: ToolCall) -> Iterator[str]:
    return strings_in([call.input.get(key) for key in ("command", "cmd", "code", "script")])


def _shows_a_file(run: Invocation) -> bool:
    if run.name.lower() in _VIEWERS:
        edits = run.name == "sed" and any(arg.startswith("-i") for arg in run.args)
        return not edits and (not run.piped or run.name == "diff")
    if run.name in SEARCHERS:
        whole_file = ("", "^", ".", ".*")
        pattern = next((arg for arg in run.args if not arg.startswith("-")), None)
        return not run.piped and (pattern in whole_file or any(map(_CONTEXT_OPTION.match, run.args)))
    if run.name == "git" and run.args[:1] in (("diff",), ("show",), ("blame",), ("cat-file",)):
        return not any(map(_NO_PATCH.match, run.args))
    if run.name in ("perl", "ruby"):
        return not run.piped and any(map(_LINE_BY_LINE.fullmatch, run.args))
    if run.name in ("curl", "gh", "wget"):
        return any(part in arg for arg in run.args for part in ("/contents/", "//raw.", "/raw/", "file://"))
    return run.name in ("fd", "find") and not _VIEWERS.isdisjoint(run.args)


def _omits_file_names(search: Invocation) -> bool:
    """Whether grep prints no file names: it was told not to, or it was given only one file."""
    operands = [arg for arg in search.args if not arg.startswith("-")][1:]
    one_file = (
        len(operands) == 1 and re.search(r"\w\.\w+$|^[A-Z]\w+$", operands[0]) and "*" not in operands[0]
    )
    return bool(one_file) or any(map(_NO_FILE_NAMES.match, search.args))


def _operands(run: Invocation) -> tuple[str, ...]:
    """The arguments that could name a file to print. A script that is being run is left out."""
    if run.searches:
        return run.args[-1:] if run.name in SEARCHERS and _omits_file_names(run) else ()
    if run.name in _TAKE_AN_EXPRESSION:
        return tuple(arg for arg in run.args if not arg.startswith("-"))[1:]
    if run.name == "tee":
        return ()
    runs_a_script = run.name in _INTERPRETERS and run.args and not run.args[0].startswith("-")
    return run.args[1:] if runs_a_script else run.args


def _is_a_file_name(word: str) -> bool:
    url = _URL.match(word)
    return bool(_FILE_NAME.search(url[1] if url else word))
