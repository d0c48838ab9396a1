"""The user's saved Starlark filters."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from glob import escape
from itertools import takewhile

from cgtui.agents.agent import CallKind
from cgtui.agents.claude import tools
from cgtui.agents.registry import classify
from cgtui.engine.components.anchors import SkipsFileReads
from cgtui.engine.components.contract import Candidate, Gate, Offer, Verdict
from cgtui.engine.components.extract_llm.acceptance import assess, proposal
from cgtui.engine.components.extract_llm.gates import DEADLINE, OF_A_PROGRAM
from cgtui.engine.components.extract_llm.prompt import input_of, subject_of
from cgtui.model.services import SavedFilter, Services
from cgtui.model.session.record import Trail
from cgtui.model.shell import QUIET, SEARCHERS, Invocation, invocations, main_program
from cgtui.model.wire.message import ToolCall

NO_SAVED_FILTER = Gate("no_saved_filter", "None of the user's saved filters applies to this command.")

_VERB = re.compile(r"[a-z][\w:-]*")
_TOOL = re.compile(rf"{tools.MCP}\S+|(?:[A-Z][a-z]+)+")
_SCRIPT = re.compile(r"[\w./][\w./-]*\.(?:py|js|mjs|ts|rb|sh)")
_INTERPRETERS = {"bash", "node", "perl", "python", "ruby", "sh", "zsh"}
# General tools: their output depends on their arguments, so a rule needs more than their name.
_GENERAL = {*SEARCHERS, *"awk cat cut diff fd find head jq ls nl sed sort tail tee tr uniq wc".split()}
_GENERAL |= {"curl", "ssh", "wget", *_INTERPRETERS}
_TAKE_PATHS = {"eslint", "flake8", "jest", "mypy", "pylint", "pytest", "rspec", "tsc"}
# Programs that take a subcommand, as in `npm run lint` and `gh pr checks`.
_GROUPS = {"compose", "exec", "issue", "mod", "pr", "run", "tool", "workflow"}
# In `git add . && git commit`, the output is the second program's.
_MOSTLY_SILENT = {"git add", "git checkout", "git fetch", "go build", "go vet", "gofmt", "goimports"}
_DECIDED_BY = re.compile(r"filter (.+?)(?:[:;] |$)")
_COMPARED = 200  # characters of a command, in the search for the nearest rule


def names_of(call: ToolCall) -> tuple[str, ...]:
    """The texts that a rule is matched against: the whole command and each program in it.

    For a tool that is not a shell, it is the tool's name with its argument.
    """
    return (subject_of(call), *map(str, invocations(call.command)))


def call_of(subject: str) -> ToolCall:
    """A tool call rebuilt from its subject, which is all that a `ProgramInput` records."""
    tool, _, argument = subject.partition(" ")
    if _TOOL.fullmatch(tool):
        return ToolCall("", tool, {"query": argument})
    return ToolCall("", tools.BASH, {"command": subject})


def fits(rule: str, names: Iterable[str]) -> bool:
    return any(fnmatchcase(name, rule) for name in names)


def family_rule(call: ToolCall) -> str:
    """A rule that fits calls with similar output, such as `go test*`; empty if there is none."""
    if not call.command:
        return "" if classify(call) in (CallKind.SEARCH, CallKind.READ) else f"{escape(call.name)}*"
    families = list(filter(None, map(_family_of, invocations(call.command))))
    printing = [family for family in families if family not in _MOSTLY_SILENT] or families
    return escape(printing[0]) + "*" if printing else ""


def _family_of(run: Invocation) -> str:
    if run.name in _INTERPRETERS and run.args and _SCRIPT.fullmatch(run.args[0]):
        return f"{run.name} {run.args[0]}"
    if run.name in QUIET or run.name in _GENERAL:
        return ""
    verbs = [] if run.name in _TAKE_PATHS else list(takewhile(_VERB.fullmatch, run.args[:2]))
    return " ".join([run.name, *verbs[: 2 if verbs and verbs[0] in _GROUPS else 1]])


def suggested_rule(call: ToolCall) -> str:
    """The rule to offer for a new filter. For a general tool such as grep, it names the file too."""
    if rule := family_rule(call):
        return rule
    run = main_program(call.command)
    operands = [arg for arg in run.args if re.fullmatch(r"[\w~./$]\S*", arg)] if run else []
    if run and (target := next((arg for arg in operands[::-1] if re.search(r"\w[./]\w", arg)), "")):
        return f"{escape(run.name)} *{re.sub(r'[0-9]+', '*', escape(target))}*"
    return escape(str(run or subject_of(call)).partition("\n")[0][:_COMPARED]) + "*"


def general_tool_in(rule: str) -> str:
    """The general tool, such as grep, whose every use the rule fits; empty if there is none."""
    return next((tool for tool in ("grep", *sorted(_GENERAL)) if fits(rule, [f"{tool} x"])), "")


def filter_behind(detail: str) -> str:
    """The name of the saved filter in a decision's detail; empty if none ran."""
    return found[1] if (found := _DECIDED_BY.match(detail)) else ""


class Programs(SkipsFileReads):
    """Runs the filters saved from the workbench, in the sandbox and at no model cost."""

    name = "programs"
    lossy = True
    gates = (NO_SAVED_FILTER, DEADLINE, *OF_A_PROGRAM)

    def obstacle(self, services: Services) -> str:
        broken = next((saved for saved in services.filters if saved.problem), None)
        return broken.problem if broken else ""

    async def judge_all(self, candidates: Sequence[Candidate], offer: Offer) -> Sequence[Verdict]:
        return [await self._filter(candidate, offer) for candidate in candidates]

    async def _filter(self, candidate: Candidate, offer: Offer) -> Verdict:
        services = offer.services
        saved = chosen_filter(services.filters, names_of(candidate.call))
        if saved is None or services.sandbox is None:
            return NO_SAVED_FILTER(self.obstacle(services) or _nearest(services.filters, candidate.call))
        if declined := self.decline_file(candidate):
            return declined
        if services.out_of_time():
            return DEADLINE()
        program_input = input_of(candidate, offer.request)
        run = await services.sandbox.run(saved.program, program_input.text)
        found = assess(run, program_input)
        if found.gate:
            return found.gate(f"filter {saved.name}: {found.detail}")
        assert found.selection is not None
        return proposal(candidate, found.selection, f"filter {saved.name}: {run.summary}".removesuffix(": "))


def chosen_filter(filters: Sequence[SavedFilter], names: Sequence[str]) -> SavedFilter | None:
    """The enabled filter with the longest rule that fits one of `names`."""
    fitting = (saved for saved in filters if saved.enabled and not saved.problem and fits(saved.rule, names))
    return max(fitting, key=lambda saved: len(saved.rule), default=None)


def _nearest(filters: Sequence[SavedFilter], call: ToolCall) -> str:
    """The number of saved filters, and the one whose rule is most like the call."""
    names = [name[:_COMPARED] for name in names_of(call)[:8]]

    def likeness(saved: SavedFilter) -> float:
        text = saved.rule.replace("*", "")
        return max(SequenceMatcher(None, text, name[: len(text)]).ratio() for name in names)

    if (nearest := max(filters, key=likeness, default=None)) is None:
        return "0 saved"
    state = "" if nearest.enabled else ", which is disabled"
    return f"{len(filters)} saved; the nearest is {nearest.name} ({nearest.rule}){state}"


def filter_in(trail: Trail | None) -> str:
    """The name of the saved filter that ran on a result; empty if none did."""
    steps = (step for step in (trail.steps if trail else ()) if step.component == Programs.name)
    return next((filter_behind(step.detail) for step in steps), "")
