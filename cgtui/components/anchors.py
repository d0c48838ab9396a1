"""Edit anchors: file contents and diffs, which the agent's next edit must match to the character."""

import re

from cgtui.components.contract import Candidate, Component, Declined
from cgtui.components.gates import SKIP_FILE_READS
from cgtui.components.shell import SEARCHERS, Invocation, invocations
from cgtui.wire.message import ToolCall

_FILE_TOOL = re.compile(
    r"(?i)(?:notebook|multi)?(?:read|view|edit|write)(?:\w*files?)?$|mcp__.*(?:read_\w*files?|file_contents?|_diff)$"
)
_HUNK = re.compile(r"\n@@+ -\d+[ ,]")
_GUTTER = re.compile(r"(?: *\d+[\t→].*\n){3}")

_VIEWERS = {"awk", "bat", "cat", "cut", "head", "less", "more", "nl", "sed", "tac", "tail"}
_CONTEXT_OPTION = re.compile(r"-[a-zA-Z]*[ABC]\d*$|--(?:after-|before-)?context")
_NO_PATCH = re.compile(r"--(?:stat|shortstat|numstat|name-only|name-status|no-patch|quiet)")


def anchor_in(call: ToolCall, text: str) -> str:
    """What makes a result an edit anchor, such as "shown by sed"; empty if it is none."""
    if _FILE_TOOL.match(call.name) or (call.input.get("command") == "view" and "path" in call.input):
        return f"shown by {call.name}"
    if call.name == "Grep" and any(call.input.get(option) for option in ("-A", "-B", "-C", "context")):
        return "shown by Grep"
    for run in invocations(call.command):
        if not run.redirected and shows_a_file(run):
            return f"shown by git {run.args[0]}" if run.name == "git" else f"shown by {run.name}"
    if _HUNK.search(text):
        return "holds a diff"
    return "numbered lines of a file" if _GUTTER.match(text) else ""


def shows_a_file(run: Invocation) -> bool:
    if run.name in _VIEWERS:
        return not run.piped and not (run.name == "sed" and any(arg.startswith("-i") for arg in run.args))
    if run.name in SEARCHERS:
        return not run.piped and any(_CONTEXT_OPTION.match(arg) or arg in ("", "^") for arg in run.args)
    if run.name == "git" and run.args[:1] in (("diff",), ("show",), ("blame",), ("cat-file",)):
        return not any(map(_NO_PATCH.match, run.args))
    if run.name == "find":
        return "-exec" in run.args and not _VIEWERS.isdisjoint(run.args)
    if run.name in ("curl", "gh"):
        return any("/contents/" in arg or "//raw." in arg for arg in run.args)
    return run.name == "diff"


class SparesAnchors(Component):
    """A component that would change what a file's text looks like."""

    skip_file_reads: bool = True
    """Leave file contents and diffs alone, however they were read."""

    def spared(self, candidate: Candidate) -> Declined | None:
        reason = self.skip_file_reads and anchor_in(candidate.call, candidate.original)
        return SKIP_FILE_READS(reason) if reason else None
