"""The shape of a session: its prompts, each subagent under its call, and what happened between turns."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from cgtui.agents.claude.remarks import Remark, last_reply, remarks
from cgtui.ledger.ledger import Entry
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session, Source
from cgtui.model.wire.message import Block, Message, ToolCall
from cgtui.model.wire.threads import ThreadKind


@dataclass(slots=True)
class UserPrompt:
    """One message of the user's, with all the turns that it set off. Every turn belongs to one."""

    number: int  # from 1
    opening: int  # the position of the turn that brought its words
    context_before: int
    context_after: int  # of the main thread, as billed
    said: list[Remark] = field(default_factory=list)  # none if the recording starts later
    positions: list[int] = field(default_factory=list)  # with its subagents and side calls
    top: list[int] = field(default_factory=list)  # those that stand under no subagent
    cost: Money = 0
    priced: bool = False  # some of its turns have a cost

    @property
    def words(self) -> str:
        return "\n".join(remark.text for remark in self.said)

    @property
    def title(self) -> str:
        """The start of its words, on one line."""
        start = " ".join(remark.text[:400] for remark in self.said)
        return " ".join(start.split()) or "(the recording starts after its prompt)"

    @property
    def spend(self) -> Money | None:
        return self.cost if self.priced else None

    @property
    def growth(self) -> int:
        return self.context_after - self.context_before


@dataclass(slots=True)
class Subagent:
    """A subagent, and the positions of its turns."""

    id: str
    title: str
    caller: int | None  # the position of the turn that started it
    call: str  # the id of the tool call that did, where that is known
    positions: list[int] = field(default_factory=list)


class Milestone(NamedTuple):
    """Something that happened between turns: an event of the session, a rewind or an interrupt."""

    kind: str
    text: str


class ReturnedResult(NamedTuple):
    """A `tool_result` block, and the first turn that brought it."""

    position: int
    block: Block


class Conversation:
    """An index of a session's entries, which `catch_up` extends as they grow."""

    def __init__(self, session: Session, entries: list[Entry]) -> None:
        self.session, self.entries = session, entries
        self.prompts: list[UserPrompt] = []
        self.prompt_of: list[UserPrompt] = []  # by position
        self.top: list[int] = []  # the positions that stand under no subagent
        self.agents: dict[str, Subagent] = {}
        self.events: dict[int, list[Milestone]] = {}  # by the position of the turn that follows
        self.remarks: dict[int, list[Remark]] = {}  # by position, less those that open a prompt
        self.called_in: dict[str, int] = {}  # these two by the call's id
        self.results: dict[str, ReturnedResult] = {}
        self.largest_context = 1
        self._started_in: defaultdict[int, list[Subagent]] = defaultdict(list)
        self._threads: defaultdict[str, list[Entry]] = defaultdict(list)  # the turns that advanced each
        self._last_said: dict[str, set[str]] = {}  # by thread, the lineages of its last turn's remarks
        self._by_user: dict[int, Milestone] = {}  # by the position of the turn that follows
        self._replies: dict[int, Message] = {}
        self.catch_up()

    def catch_up(self) -> None:
        for entry in self.entries[len(self.prompt_of) :]:
            self._place(entry)
        self.events = self._place_events()

    @property
    def costliest(self) -> list[UserPrompt]:
        return sorted(self.prompts, key=lambda prompt: -prompt.cost)

    def agent_of(self, position: int) -> Subagent | None:
        return self.agents.get(self.entries[position].turn.record.thread.id)

    def started_in(self, position: int) -> list[Subagent]:
        return self._started_in.get(position, [])

    def reply(self, position: int) -> Message | None:
        """A turn's reply. A wire capture holds it only as the next request repeats it."""
        return self._replies.get(position)

    def cost_of(self, agent: Subagent) -> Money:
        """What a subagent cost, with those that it started."""
        return sum(
            sum(self.entries[position].bill.values()) + sum(map(self.cost_of, self.started_in(position)))
            for position in agent.positions
        )

    def trouble(self, entry: Entry) -> str:
        """What went wrong with a turn's request or reply, if anything."""
        record = entry.turn.record
        if not record.status:
            return "interrupted before the reply began"
        if not record.succeeded:
            return f"{record.status} {record.error}"
        if record.refused_first:
            return f"400, retried without the new changes: {record.refused_first}"
        # Only a capture holds every reply's end. A transcript often leaves it out.
        cut = (
            self.session.source is Source.RECORDED and not record.stop_reason and record.thread.kind.advances
        )
        return "interrupted before the reply ended" if cut else ""

    def _place(self, entry: Entry) -> None:
        record, position = entry.turn.record, entry.position
        thread, context = record.thread, record.usage.context if record.usage else 0
        self.largest_context = max(self.largest_context, context)
        agent = self._agent_for(entry)
        if thread.kind.advances or thread.kind is ThreadKind.COMPACTION:
            self._note_results(entry)
        said = self._advance(entry) if thread.kind.advances else []
        typed = [each for each in said if each.kind == "typed" and thread.kind is ThreadKind.MAIN]
        if others := [each for each in said if each not in typed and each.kind != "interrupt"]:
            self.remarks[position] = others
        if agent and agent.caller is not None:
            prompt = self.prompt_of[agent.caller]
        else:
            prompt = self._current_prompt(position, typed)
            prompt.top.append(position)
            self.top.append(position)
        self.prompt_of.append(prompt)
        prompt.positions.append(position)
        prompt.cost += sum(entry.bill.values())
        prompt.priced |= entry.spend is not None
        if thread.kind is ThreadKind.MAIN and context:
            prompt.context_after = context

    def _current_prompt(self, position: int, typed: list[Remark]) -> UserPrompt:
        last = self.prompts[-1] if self.prompts else None
        if last and not typed:
            return last
        # The call for a session's title can end before the turn of the prompt that set it off.
        if last is None or last.said or last.context_after:
            context = last.context_after if last else 0
            self.prompts.append(last := UserPrompt(len(self.prompts) + 1, position, context, context))
        last.opening, last.said = position, typed
        return last

    def _agent_for(self, entry: Entry) -> Subagent | None:
        thread = entry.turn.record.thread
        if thread.id not in self.agents and thread.is_subagent:
            caller, call = self._caller(entry)
            given = call.input if call else {}
            name = thread.agent_type or given.get("subagent_type") or "subagent"
            title = f"{name}: {given['description']}" if "description" in given else str(name)
            self.agents[thread.id] = Subagent(thread.id, title, caller, call.id if call else "")
            if caller is not None:
                self._started_in[caller].append(self.agents[thread.id])
        if agent := self.agents.get(thread.id):
            agent.positions.append(entry.position)
        return agent

    def _advance(self, entry: Entry) -> list[Remark]:
        """Add a turn to its thread, and give those of its remarks that are not a retry's."""
        turn, thread = entry.turn, entry.turn.record.thread.id
        earlier, answered = self._threads[thread], last_reply(turn.request.history)
        last = earlier[-1].turn if earlier else None
        if last and last.record.succeeded and not last.reply and answered.depth > last.request.history.depth:
            self._note_reply(earlier[-1].position, answered.message)
        if turn.reply:
            self._note_reply(entry.position, turn.reply)
        found, known = list(remarks(turn)), self._last_said.get(thread, set())
        # A delta holds no earlier message, so the same words said twice would look like a retry.
        is_whole = not (turn.request.is_delta and turn.record.succeeded)
        self._last_said[thread] = {each.lineage for each in found if is_whole}
        said = [each for each in found if each.lineage not in known]
        interrupts = (Milestone(each.kind, each.text) for each in said if each.kind == "interrupt")
        is_prompt = turn.record.thread.kind is ThreadKind.MAIN and any(each.kind == "typed" for each in found)
        if milestone := (self._rewind(entry) if is_prompt else None) or next(interrupts, None):
            self._by_user[entry.position] = milestone
        earlier.append(entry)
        return said

    def _note_results(self, entry: Entry) -> None:
        history = entry.turn.request.history
        for prefix in history.since(last_reply(history).depth):
            for block in prefix.message.blocks:
                if block.type == "tool_result":
                    call = block.result.call_id if block.result else block.identity
                    self.results.setdefault(call, ReturnedResult(entry.position, block))

    def _note_reply(self, position: int, reply: Message) -> None:
        self._replies[position] = reply
        self.called_in |= {block.call.id: position for block in reply.blocks if block.call}

    def _place_events(self) -> dict[int, list[Milestone]]:
        found: dict[int, list[Milestone]] = {}
        if self.session.events:
            # A transcript's clock can step back.
            times = list(accumulate((entry.turn.record.started or 0 for entry in self.entries), max))
            for event in self.session.events:
                found.setdefault(bisect_left(times, event.at), []).append(Milestone(event.kind, event.text))
        for position, milestone in self._by_user.items():
            found.setdefault(position, []).append(milestone)
        return found

    def _rewind(self, entry: Entry) -> Milestone | None:
        """The rewind before a turn, if its prompt follows a reply other than its thread's last."""
        request, earlier = entry.turn.request, self._threads[entry.turn.record.thread.id]
        if not earlier or request.is_delta or self.session.source is Source.WIRE:
            return None
        last, history = earlier[-1], request.history
        was = last.turn.request.history
        goes_on = any(was.lineage in (each.lineage, *each.lineages) for each in history.since(was.depth - 1))
        if goes_on:
            return None
        if not (reply := last_reply(history)).depth:
            return None if self._compacted_since(last) else Milestone("rewind", "rewound to the start")
        kept = (
            each for each in reversed(earlier) if each.turn.request.history.lineage == reply.parent.lineage
        )
        base = next(kept, last)  # with none, an earlier message was edited, which is no rewind
        return (
            None if base is last else Milestone("rewind", f"rewound to the end of turn {base.position + 1}")
        )

    def _compacted_since(self, last: Entry) -> bool:
        calls = (
            entry.turn.record.thread.kind is ThreadKind.COMPACTION for entry in self.entries[last.position :]
        )
        since = last.turn.record.started or 0
        return any(calls) or any(
            each.kind == "compaction" and each.at >= since for each in self.session.events
        )

    def _caller(self, first: Entry) -> tuple[int | None, ToolCall | None]:
        """The turn and the call that started a subagent. The proxy is not told, so its prompt is matched."""
        thread = first.turn.record.thread
        opening = next(iter(first.turn.request.history), None)
        asked = opening.text if opening else ""
        nearest = None
        for entry in reversed(self.entries[: first.position]):
            if entry.turn.record.thread.id != thread.parent or not entry.turn.reply:
                continue
            nearest = entry.position if nearest is None else nearest
            for call in filter(None, (block.call for block in entry.turn.reply.blocks)):
                prompt = call.input.get("prompt")
                if call.id == thread.started_by or (
                    not thread.started_by and prompt and str(prompt) in asked
                ):
                    return entry.position, call
        return nearest, None
