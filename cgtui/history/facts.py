"""`SessionFacts`: the figures of a session, which the archive keeps after its transcript has gone.

They hold no prices, so they can be priced again. They are stored data: add a field only at the end, with
a default, and never reorder or remove one.
"""

import re
from array import array
from contextlib import suppress
from dataclasses import replace as replace_fields
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from cgtui.history.copies import Claims, Inherited
from cgtui.history.merging import Keys
from cgtui.model.limits import LimitReading, thinned
from cgtui.model.session.session import Session, Turn
from cgtui.model.tally import Billed, Tally, unlogged_calls
from cgtui.model.trace import Step, Trace
from cgtui.model.wire.threads import MAIN, UNLOGGED, ThreadKind

_PROMPT_LENGTH, _TITLE_LENGTH = 400, 100
_WORKTREE = re.compile(r"[/\\]\.(?:claude[/\\])?worktrees[/\\].*")
_DRIVE = re.compile(r"[a-z]:[/\\]")


class RequestFacts(Struct, array_like=True, gc=False):
    """One request of a session."""

    keys: Keys
    step: Step  # its `follows` is a position in the session's requests
    seconds: float
    prompt: int  # the position of its prompt in the session's prompts


class SessionFacts(Struct, array_like=True):
    """Every request that a session's records hold, with those that it copied from another."""

    id: str
    agent: str
    title: str  # the client's, or else the start of the first prompt
    folder: str  # that it ran in
    project: str  # that folder, or the repository that it is a worktree of
    requests: list[RequestFacts]
    prompts: list[str]  # the start of each; the archive keeps none
    compactions: list[float]  # the times of the main thread's
    tallies: list[Tally]
    limits: list[LimitReading]
    skipped_lines: int
    first_skipped: str
    simulated: bool

    @property
    def claims(self) -> Claims:
        main = (each for each in reversed(self.requests) if each.step.thread.kind is ThreadKind.MAIN)
        last = next((each.keys[-1] for each in main if each.keys), None)
        keys = array("Q", [key for each in self.requests for key in each.keys])
        return Claims(keys, tuple(self.tallies), last)

    def billed(self, inherited: Inherited) -> list[RequestFacts]:
        """Its requests with the copied ones marked, and then the calls that only its tallies show."""
        requests = self.requests
        if copies := inherited.keys:
            requests = [
                each if copies.isdisjoint(each.keys) else replace(each, step=replace(each.step, copied=True))
                for each in requests
            ]
        if not self.tallies:
            return requests
        steps = (each.step for each in requests if each.step.thread.kind is not ThreadKind.PING)
        logged = [Billed(step.at, step.model, step.usage, step.copied) for step in steps]
        prompts = {each.step.at: each.prompt for each in requests}
        return requests + [
            RequestFacts((), Step(at, UNLOGGED, model, usage, None, None), 0, prompts.get(at, 0))
            for at, model, usage, _ in unlogged_calls(self.tallies, inherited.tallies, logged)
        ]

    def trace(self, inherited: Inherited) -> Trace:
        steps = [each.step for each in self.billed(inherited)]
        order = sorted(
            (at for at, step in enumerate(steps) if step.usage), key=lambda at: not steps[at].copied
        )
        moved: dict[int | None, int] = {}
        traced = []
        for at in order:
            traced.append(replace(steps[at], follows=moved.get(steps[at].follows)))
            moved[at] = len(moved)
        return Trace(self.id, self.folder, traced, self.skipped_lines, self.simulated, self.agent)

    def added_to(self, earlier: "SessionFacts") -> "SessionFacts":
        """These facts, with the requests that only `earlier` has because their file has since gone."""
        requests = list(earlier.requests)
        known = {name: at for at, each in enumerate(requests) for name in _names(each)}
        moved: dict[int | None, int] = {}
        twins = [
            next((known[name] for name in _names(each) if name in known), None) for each in self.requests
        ]
        # The number of earlier prompts that these facts lack.
        shifts = (
            requests[at].prompt - it.prompt
            for it, at in zip(self.requests, twins, strict=True)
            if at is not None
        )
        shift = max(next(shifts, max((each.prompt + 1 for each in requests), default=0)), 0)
        for position, (request, twin) in enumerate(zip(self.requests, twins, strict=True)):
            at = moved[position] = len(requests) if twin is None else twin
            if twin is None:
                step = replace(request.step, follows=moved.get(request.step.follows))
                requests.append(replace(request, step=step, prompt=request.prompt + shift))
            elif _output(request) > _output(requests[at]):  # its reply was still arriving
                requests[at] = replace(
                    requests[at], step=replace(requests[at].step, usage=request.step.usage)
                )
        return replace(
            self,
            title=self.title if len(requests) > len(earlier.requests) else earlier.title,
            project=earlier.project or self.project,
            requests=requests,
            prompts=[""] * shift + self.prompts,
            compactions=max(earlier.compactions, self.compactions, key=len),
            tallies=self.tallies or earlier.tallies,
            limits=thinned([*earlier.limits, *self.limits]),
        )


def facts_of(session: Session, keys: list[Keys]) -> SessionFacts:
    """The facts of a session whose turns know the turn they follow and the prompt they answer."""
    requests, prompts = list[RequestFacts](), list[str]()
    positions: dict[str | None, int] = {}  # by uid
    latest: dict[str, int] = {}  # by thread
    for position, (turn, its_keys) in enumerate(zip(session.turns, keys, strict=True)):
        record = turn.record
        thread, before = record.thread, latest.get(record.thread.id)
        if turn.prompt:
            prompts.append(turn.prompt[:_PROMPT_LENGTH])
        # A subagent belongs to the prompt that started it, also if it outlasts that.
        prompt = requests[before].prompt if before is not None and thread.parent else max(len(prompts) - 1, 0)
        step = Step(
            record.started,
            thread,
            record.model,
            record.usage,
            turn.request.ttl,
            None if turn.follows is None else positions.get(turn.follows, before),
            record.stop_reason == "tool_use",
            miss_reason=record.miss_reason,
            subscription=record.subscription,
        )
        requests.append(RequestFacts(its_keys, step, record.seconds, prompt))
        positions[record.uid] = position
        if thread.kind.advances:
            latest[thread.id] = position
    return SessionFacts(
        session.id,
        session.agent,
        title_of(session),
        session.project,
        project_of(session.project),
        requests,
        prompts,
        [each.at for each in session.compactions() if each.thread == MAIN],
        session.tallies,
        thinned([*session.limits, *(each for turn in session.turns for each in turn.record.limits)]),
        session.skipped_lines,
        session.first_skipped,
        session.simulated,
    )


def with_links(session: Session) -> Session:
    """A copy whose turns know the turn they follow and the prompt they answer, going by their messages."""
    from cgtui.agents.claude.remarks import remarks
    from cgtui.model.session.earlier import EarlierTurns

    earlier, said, turns = EarlierTurns[str](), set[str](), list[Turn]()
    for turn in session.turns:
        is_main = turn.record.thread.kind is ThreadKind.MAIN
        typed = [each for each in remarks(turn) if each.kind == "typed"] if is_main else []
        is_new = typed and (typed[-1].lineage not in said or turn.request.is_delta)  # and not a retry
        said.update(each.lineage for each in typed)
        prompt = typed[-1].text if is_new else ""
        turns.append(Turn(turn.record, turn.request, turn.reply, earlier.continued_by(turn), prompt))
        if turn.record.usage:
            earlier.add(turn, turn.record.uid)
    return replace_fields(session, turns=turns)


def title_of(session: Session) -> str:
    first_prompt = next((turn.prompt for turn in session.turns if turn.prompt), "")
    return " ".join((session.title or first_prompt)[:_PROMPT_LENGTH].split())[:_TITLE_LENGTH]


def project_of(folder: str) -> str:
    """The project that a working folder belongs to, however its drive is spelt. The folder may be gone."""
    folder = _WORKTREE.sub("", folder)
    if _DRIVE.match(folder):
        return folder[0].upper() + folder[1:]
    with suppress(OSError, ValueError):  # only in a worktree or a submodule is `.git` a file
        link = Path(folder, ".git").read_text().removeprefix("gitdir:").strip() if folder else ""
        repository, found, _ = link.partition("/.git/worktrees/")
        if found and Path(repository).is_absolute():
            return repository
    return folder


def _names(request: RequestFacts) -> tuple[object, ...]:
    return request.keys or (request.step.at,)


def _output(request: RequestFacts) -> int:
    return request.step.usage.output if request.step.usage else 0
