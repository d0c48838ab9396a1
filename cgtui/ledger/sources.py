"""What fills a context: the cost of carrying tool calls and their results, by file and by command."""

import posixpath
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from cgtui.ledger.anatomy import Anatomy, BlockCost
from cgtui.model.money.rates import Money
from cgtui.model.shell import QUIET, headline, invocations
from cgtui.model.wire.message import ToolCall

_READERS, _EDITORS = ("Read", "NotebookRead"), ("Edit", "MultiEdit", "Write", "NotebookEdit")
_PRINTERS = ("cat", "head", "tail", "sed", "nl", "bat")
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")
_HOME = re.compile(r"/(?:home|Users)/[^/]+|/root\b")


class Reading(NamedTuple):
    """One result, in the first turn that held it."""

    position: int
    key: str  # of its block
    subject: str  # equal where the same file is read or the same command is run


@dataclass(slots=True)
class ContextSource:
    """A file or a command, with what its calls and results cost over all the turns that held them."""

    name: str
    cost: Money = 0
    tokens: int = 0
    reads: list[Reading] = field(default_factory=list)  # in order
    edits: list[Reading] = field(default_factory=list)
    blocks: list[BlockCost] = field(default_factory=list)

    @property
    def again(self) -> int:
        """How many of its reads repeat an earlier one."""
        return len(self.reads) - len({read.subject for read in self.reads})


class ContextSources(NamedTuple):
    """Every call and result of a session, each under one file or one command. The costliest come first."""

    files: list[ContextSource]
    commands: list[ContextSource]  # and other tools


def sources_of(anatomy: Anatomy, project: str) -> ContextSources:
    files: dict[str, ContextSource] = {}
    commands: dict[str, ContextSource] = {}
    for life in sorted(anatomy.lives, key=lambda life: life.position):
        if call := life.call:
            path = relative_path(_file_of(call), project)
            name = path or headline(call.command) or call.name
            _add((files if path else commands).setdefault(name, ContextSource(name)), life, call, path)
    return ContextSources(*(sorted(each.values(), key=_rank) for each in (files, commands)))


def _rank(source: ContextSource) -> tuple[int, int]:
    return -source.cost, -source.tokens


def _add(source: ContextSource, life: BlockCost, call: ToolCall, path: str) -> None:
    source.blocks.append(life)
    source.cost += life.cost
    source.tokens += life.tokens
    if life.block.type == "tool_result":
        reading = Reading(life.position, life.block.identity, path or call.command or repr(call.input))
        (source.edits if path and call.name in _EDITORS else source.reads).append(reading)


def _file_of(call: ToolCall) -> str:
    """The file that a call reads or edits. A shell command counts if all that it prints is of one file."""
    if call.name in _READERS + _EDITORS:
        return str(call.input.get("file_path") or call.input.get("notebook_path") or "")
    folder, paths = "", set()
    for run in invocations(call.command):
        if run.name == "cd" and run.args:
            folder = _joined(folder, run.args[0])
        elif run.name in QUIET or (run.piped and run.name in _PRINTERS):
            continue
        elif run.name in _PRINTERS and not run.redirected and "-i" not in run.args:
            operands = [arg for arg in run.args if not arg.startswith(("-", "+")) and not arg.isdigit()]
            paths |= {_joined(folder, name) for name in operands[run.name == "sed" :]}
        else:
            return ""
    path = paths.pop() if len(paths) == 1 else ""
    return "" if any(sign in path for sign in "*?$`{") else path


def _joined(folder: str, path: str) -> str:
    return path if path.startswith("~") else posixpath.join(folder, path)


def relative_path(path: str, project: str) -> str:
    """One name for a file, however it was spelt. The home that `~` stands for shows in the project's path."""
    if _DRIVE.match(project):
        path, project = path.replace("\\", "/"), project.replace("\\", "/")
    if path.startswith("~/") and (home := _HOME.match(project)):
        path = home[0] + path[1:]
    return path and posixpath.normpath(path).removeprefix(f"{project.rstrip('/')}/" if project else "")
