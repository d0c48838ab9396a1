"""Turns a conversation into passages to read, for both the app and the exported pages."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from rich.text import Text

from cgtui.agents.claude.remarks import answer_in, is_refusal, put_to_user
from cgtui.ledger.compactions import CompactionBill, CompactionBills
from cgtui.ledger.conversation import Conversation, Subagent, UserPrompt
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Entry
from cgtui.ledger.misses import Miss, ThinkingRefusal
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.record import Origin
from cgtui.model.text import clock, counted, dollars, duration, one_line, plain, tokens
from cgtui.model.wire.message import Block, ToolCall
from cgtui.model.wire.threads import ThreadKind, side_purpose
from cgtui.report.cache import summary
from cgtui.report.context import short_path
from cgtui.report.remedies import remedy

EVENT_STYLES = {"flip": "accent", "config": "accent", "incident": "bad", "compaction": "whatif"}
EVENT_STYLES |= {"resume": "accent", "rewind": "warn", "interrupt": "warn", "prompt": "attempted"}
_FILES_NAMED, _LONGEST_PATH = 5, 30
_LEADING_CD = re.compile(r"^cd \S+ *(?:&&|;|\n)\s*")


class Passage(NamedTuple):
    """Words that were said, a reply, a tool call, a subagent, or a note of something that happened."""

    kind: Literal["said", "reply", "call", "agent", "note"]
    position: int  # of the turn that holds it; for a call, its result
    text: str
    key: str = ""  # of its block
    style: str = ""
    figures: Text = Text()
    call: ToolCall | None = None
    result: Block | None = None


class Narrator:
    """Puts a conversation into passages. `finding` says why a turn missed the cache."""

    def __init__(
        self,
        conversation: Conversation,
        forms: SessionForms,
        finding: Callable[[Entry], Miss | ThinkingRefusal | None],
        compactions: CompactionBills,
    ) -> None:
        self.conversation, self._finding, self._compactions = conversation, finding, compactions
        self._entries, self._forms = conversation.entries, forms

    def time_of(self, prompt: UserPrompt) -> tuple[str, str]:
        """A prompt's day and time. The day is empty if the prompt before had the same."""
        prompts = self.conversation.prompts[max(prompt.number - 2, 0) : prompt.number]
        times = [self._entries[each.opening].turn.record.started for each in prompts]
        days = [clock(at, "%a %d %b %Y") for at in times]
        return "" if days[:-1] == days[-1:] else days[-1], clock(times[-1], "%H:%M")

    def figures(self, prompt: UserPrompt) -> list[Text]:
        """A prompt's turns, the context before and after it, and its cost."""
        growth = f"{tokens(prompt.context_before)} → {tokens(prompt.context_after)}"
        turns = counted(len(prompt.positions), "turn")
        return [plain(turns, "muted"), plain(growth, "muted"), plain(dollars(prompt.spend), "bold")]

    def misses(self, prompt: UserPrompt) -> Text:
        missed = [entry for at in prompt.positions if (entry := self._entries[at]).label.is_miss]
        if not missed:
            return Text()
        expired = all(entry.label is CacheLabel.TTL_EXPIRY for entry in missed)
        what = "cache expired" if expired else "cache miss"
        if len(missed) > 1:
            what += f" ×{len(missed)}"
        cost = sum(entry.miss_cost for entry in missed)
        return plain(f"{what}, +{dollars(cost)}" if cost else what, "bad")

    def events(self, position: int) -> Iterator[Passage]:
        """What happened just before a turn, or after the last."""
        after_call = position and self._entries[position - 1].turn.record.thread.kind is ThreadKind.COMPACTION
        for event in self.conversation.events.get(position, ()):
            at = min(position, len(self._entries) - 1)
            if event.kind == "prompt":
                yield Passage("said", at, event.text)
            elif not (event.kind == "compaction" and after_call):  # which has its own note
                yield Passage("note", at, f"◆ {event.text}", style=EVENT_STYLES[event.kind])

    def turn(self, position: int) -> Iterator[Passage]:
        """A turn's passages, without those of its subagents or of the prompt that it opens."""
        conversation, entry = self.conversation, self._entries[position]
        if conversation.prompt_of[position].opening != position:
            yield from self.events(position)
        for remark in conversation.remarks.get(position, ()):
            if remark.kind == "typed":
                yield Passage("said", position, remark.text, remark.key)
            elif remark.kind != "answer":  # which stands with its call
                yield Passage("note", position, f"· {one_line(remark.text).plain}", remark.key, "muted")
        yield from self._notes(entry)
        delegated = {agent.call for agent in conversation.started_in(position)}
        if reply := conversation.reply(position):
            for block, data in zip(reply.blocks, reply.content, strict=True):
                if block.call and block.call.id not in delegated:
                    yield from _with_dialogue(self._call(block.call, position))
                elif block.type == "text" and data["text"].strip():
                    yield Passage("reply", position, data["text"], block.identity)

    def closing(self, prompt: UserPrompt) -> Iterator[Passage]:
        """How long a prompt took, and the calls beside its conversation."""
        entries = [self._entries[position] for position in prompt.positions]
        facts = [f"took {duration(took)}"] if (took := _span(entries)) >= 1 else []
        counts, costs = Counter[str](), Counter[str]()
        for entry in entries:
            if (kind := entry.turn.record.thread.kind) in (ThreadKind.SIDE, ThreadKind.PING):
                purpose = side_purpose(entry.turn.request) if kind is ThreadKind.SIDE else "keep-alive ping"
                counts[purpose] += 1
                costs[purpose] += sum(entry.bill.values())
        facts += [f"{counted(count, name)} {dollars(costs[name])}" for name, count in counts.items()]
        if facts:
            last = (entry for entry in reversed(entries) if entry.turn.record.thread.kind is ThreadKind.MAIN)
            yield Passage("note", next(last, entries[-1]).position, " · ".join(facts), style="muted")

    def _notes(self, entry: Entry) -> Iterator[Passage]:
        record, position = entry.turn.record, entry.position
        if record.thread.kind is ThreadKind.COMPACTION:
            size = f" at {tokens(record.usage.context)}" if record.usage else ""
            yield Passage("note", position, f"◆ compaction{size}, {dollars(entry.spend)}", style="whatif")
        if bill := self._compactions.before(entry):
            yield from (Passage("note", position, line, style="whatif") for line in _compaction_lines(bill))
        if finding := self._finding(entry):
            cost = f", +{dollars(finding.cost)}" if isinstance(finding, Miss) and finding.cost else ""
            label = f"Cache miss{cost} · " if isinstance(finding, Miss) else ""
            yield Passage("note", position, f"✗ {label}{summary(finding)}", style="bad")
            yield Passage("note", position, f"↳ {remedy(finding)}", style="muted")
        elif trouble := self.conversation.trouble(entry):
            yield Passage("note", position, f"✗ {trouble}", style="bad")
        if sweep := record.decision.made_sweep:
            yield Passage("note", position, f"◆ swept {tokens(sweep.removable_tokens)} tokens", style="good")

    def agent(self, agent: Subagent) -> Passage:
        priced = any(self._entries[position].spend is not None for position in agent.positions)
        cost = dollars(self.conversation.cost_of(agent) if priced else None)
        figures = plain(f"{counted(len(agent.positions), 'turn')}  {cost}", "muted")
        return Passage("agent", agent.positions[0], agent.title, figures=figures)

    def _call(self, call: ToolCall, position: int) -> Passage:
        project = self.conversation.session.project.rstrip("/")
        subject = _LEADING_CD.sub("", call.subject[:2000])
        subject = subject.replace(f"{project}/", "") if project else subject
        passage = Passage("call", position, one_line(subject).plain, call.id, call=call)
        if (returned := self.conversation.results.get(call.id)) is None:
            return passage
        block, turn = returned.block, self._entries[returned.position].turn
        figures = plain(f"{tokens(block.size.at(turn.request.family))} tok", "muted")
        if (decided := self._forms.decided(turn, block.identity)) and decided.trail.form.removed:
            trail, would = decided.trail, decided.trail.form.origin is Origin.OBSERVED
            figures = plain(
                f"{trail.tokens:,} → {'~' if would else ''}{trail.tokens_after:,} tok",
                "whatif" if would else "good",
            )
        style = "bad" if block.result and block.result.is_error else ""
        if style and block.result and is_refusal(block.result.text):
            style, figures = "", plain("declined by you", "warn")
        return passage._replace(
            position=returned.position, key=block.identity, style=style, figures=figures, result=block
        )


def _compaction_lines(bill: CompactionBill) -> Iterator[str]:
    about, took = "about " * bill.is_estimate, f" and took {duration(bill.seconds)}" * (bill.seconds >= 1)
    yield f"◆ That compaction cost {about}{dollars(bill.price)}{took}."
    parts = {"summary": bill.call, "cache rewrite": bill.rewrite, "reading again": bill.rereading}
    yield "↳ " + " · ".join(f"{name} {dollars(cost)}" for name, cost in parts.items() if cost > 0)
    if bill.files:
        names = [one_line(short_path(each, _LONGEST_PATH)).plain for each in bill.files[:_FILES_NAMED]]
        more = len(bill.files) - len(names)
        yield f"↳ Read again: {', '.join(names)}" + f" and {more} more" * bool(more)
    since = counted(bill.turns, "turn")
    if bill.paid_at is None:
        yield f"↳ It had not paid back after {since}, and was {dollars(-bill.net)} behind."
    else:
        yield f"↳ It paid back at turn {bill.paid_at + 1}, and saved {dollars(bill.net)} in {since}."


def _with_dialogue(call: Passage) -> Iterator[Passage]:
    """A call, then the questions or the plan that it put to the user, and what they said."""
    assert call.call is not None
    yield call
    if asked := put_to_user(call.call):
        yield Passage("reply", call.position, asked, call.key)
    result = call.result and call.result.result
    if result and (asked or result.is_error) and (answer := answer_in(result.text)):
        yield Passage("said", call.position, answer, call.key)


def _span(entries: Sequence[Entry]) -> float:
    """Seconds from the first request to the last reply. A ping is no work of the prompt's."""
    records = [entry.turn.record for entry in entries if entry.turn.record.thread.kind.advances]
    times = [at for each in records if each.started for at in (each.started, each.started + each.seconds)]
    return max(times) - min(times) if times else 0
