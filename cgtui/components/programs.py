"""The user's saved Starlark filters."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from cgtui.components.anchors import SparesAnchors
from cgtui.components.contract import Candidate, Gate, Offer, Verdict
from cgtui.components.extract_llm.acceptance import assess, proposal
from cgtui.components.extract_llm.gates import DEADLINE, OF_A_PROGRAM
from cgtui.components.extract_llm.specimen import specimen_of, subject_of
from cgtui.components.services import SavedFilter, Services
from cgtui.components.shell import invocations, main_program
from cgtui.wire.message import ToolCall

NO_SAVED_FILTER = Gate("no_saved_filter", "None of the user's saved filters applies to this command.")

_VERB_OR_SCRIPT = re.compile(r"[a-z][\w:-]*|[\w./][\w./-]*\.(?:py|js|mjs|ts|rb|sh)")


def applies(rule: str, call: ToolCall) -> bool:
    """Whether `rule` fits the whole command, one program in it, or another tool with its argument."""
    return any(fnmatchcase(name, rule) for name in (subject_of(call), *map(str, invocations(call.command))))


def suggested_rule(call: ToolCall) -> str:
    """The program with its verb or script, since `deploy logs` prints nothing like `deploy status`."""
    if (run := main_program(call.command)) is None:
        return f"{call.name}*"
    return " ".join([run.name, *filter(_VERB_OR_SCRIPT.fullmatch, run.args[:1])]) + "*"


class Programs(SparesAnchors):
    """Run the filters saved from the workbench, in the sandbox and at no model cost."""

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
        saved = _closest(services.filters, candidate.call)
        if saved is None or services.sandbox is None:
            return NO_SAVED_FILTER(self.obstacle(services) or f"{len(services.filters)} saved")
        if declined := self.spared(candidate):
            return declined
        if services.out_of_time():
            return DEADLINE()
        specimen = specimen_of(candidate, offer.request)
        run = await services.sandbox.run(saved.program, specimen.text)
        found = assess(run, specimen)
        if found.gate:
            return found.gate(f"filter {saved.name}: {found.detail}")
        return proposal(candidate, specimen, run, f"filter {saved.name}: {run.summary}".removesuffix(": "))


def _closest(filters: Sequence[SavedFilter], call: ToolCall) -> SavedFilter | None:
    """Of the filters that apply, the one with the longest rule."""
    fitting = (saved for saved in filters if not saved.problem and applies(saved.rule, call))
    return max(fitting, key=lambda saved: len(saved.rule), default=None)
