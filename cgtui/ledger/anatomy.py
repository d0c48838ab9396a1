"""What the billed tokens were, and what each block cost over its lifetime.

Every turn pays for a whole history. So each turn leaves its price per token at the end of its own,
and one pass from the leaves to the root sums, for each message, the prices of the turns that held it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cgtui.ledger.accounts import share_out
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Entry
from cgtui.ledger.prompt_cost import heads_of, message_tokens, prompt_cost
from cgtui.model.cache.prefix import THINKING
from cgtui.model.money.rates import Money
from cgtui.model.session.record import Form, Origin
from cgtui.model.shell import headline
from cgtui.model.wire.history import History
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.message import Block, Message, ToolCall
from cgtui.model.wire.request import Request
from cgtui.model.wire.tokens import Family

RESULTS, UNRECORDED_HEAD = "tool results", "tools and system"
_KINDS = {"tool_result": RESULTS, "tool_use": "tool calls", "image": "attachments", "document": "attachments"}
_KINDS |= dict.fromkeys(THINKING, "thinking")


@dataclass(slots=True)
class BlockCost:
    """What one content block cost, over all the turns that held it."""

    kind: str
    block: Block
    message: Message
    call: ToolCall | None  # that it makes or answers
    position: int  # of the first turn that held it
    tokens: int  # as it was first forwarded
    turns: int = 0
    cost: Money = 0

    @property
    def key(self) -> str:
        """The name by which the inspector finds the block."""
        return self.block.identity or self.block.signature or self.block.digest

    @property
    def content(self) -> Json:
        return self.message.content[self.message.blocks.index(self.block)]

    @property
    def source(self) -> str:
        """Where a result came from: its tool, and for a shell the command."""
        return f"{self.call.name} {headline(self.call.command)}".strip() if self.call else "unknown tool"

    @property
    def about(self) -> str:
        """Its opening words. Signed thinking and images have none, so what they came with names them."""
        if self.call:
            return f"{self.call.name} {self.call.subject}"[:200]
        texts = [str(each.get("text") or each.get("thinking") or "")[:200] for each in self.message.content]
        if own := texts[self.message.blocks.index(self.block)].strip():
            return own
        for block, text in zip(self.message.blocks, texts, strict=True):
            if block.call:
                return f"before {block.call.name} {block.call.subject}"[:200]
            if block.type == "text" and block.identity:
                return f"with “{text}”"
        return f"of turn {self.position + 1}"


@dataclass(slots=True)
class Anatomy:
    """A session's spend, broken down by kind of content and by block."""

    kinds: Counter[str] = field(default_factory=Counter)  # money; it adds up to the spend
    lives: list[BlockCost] = field(default_factory=list)  # the most expensive first
    unplaced: Money = 0  # paid for messages, but for none of their blocks


@dataclass(slots=True)
class _PricedHistory:
    """One history, with the price that turns paid for its last message."""

    history: History
    position: int
    family: Family
    price: float = 0  # of one of its tokens, summed over turns
    turns: int = 0


def dissect(entries: Sequence[Entry]) -> Anatomy:
    anatomy, tree = Anatomy(), _PricedHistories()
    on_messages = 0
    for entry, head in zip(entries, heads_of(entries), strict=True):
        request, usage = entry.turn.request, entry.turn.record.usage
        if not usage:
            continue
        cost = prompt_cost(entry, usage, head)
        anatomy.kinds.update(share_out(cost.head, _head_parts(request)))
        anatomy.kinds.update(output=entry.bill["output"], **{"web searches": entry.bill["web_search"]})
        tree.add(entry, cost.read, cost.unread)
        on_messages += cost.read + cost.unread
    lives = tree.lives()
    for name, cost_share in share_out(on_messages, {name: life.cost for name, life in lives.items()}).items():
        lives[name].cost = cost_share
        anatomy.kinds[lives[name].kind] += cost_share
        on_messages -= cost_share
    anatomy.unplaced = on_messages
    anatomy.kinds["other"] += on_messages
    anatomy.lives = sorted(lives.values(), key=lambda life: -life.cost)
    return anatomy


def block_name(block: Block) -> str:
    """A name for a block that is the same in every turn that holds it."""
    return block.result.key if block.result else block.digest


def cuts_of(entry: Entry) -> Iterator[tuple[Form, int]]:
    """The forms that this turn made, each with the tokens that it takes off the client's text."""
    family = entry.turn.request.family
    for trail in entry.turn.record.decision.all_trails:
        if trail.form.spliced is not None:
            yield trail.form, sum(size.at(family) for size in trail.form.removed.values())


def kind_of(message: Message, block: Block) -> str:
    if block.type in _KINDS:
        return _KINDS[block.type]
    if block.type != "text":
        return "other"
    return f"{message.role} text" if block.identity else "reminders"


def _head_parts(request: Request) -> dict[str, int]:
    if not request.head_size.modern:
        return {UNRECORDED_HEAD: 1}
    return {"tools": request.tools.size.at(request.family), "system": request.system.size.at(request.family)}


class _PricedHistories:
    """A session's histories, linked to their parents."""

    def __init__(self) -> None:
        self._nodes: dict[str, _PricedHistory] = {}  # by key; a parent comes before its children
        self._cut: dict[str, int] = {}  # at first send, by result
        self._swept: dict[tuple[str, str], int] = {}  # by result, and the history it applies from

    def add(self, entry: Entry, read: Money, unread: Money) -> None:
        request, source = entry.turn.request, entry.cache.source
        if not request.history.depth:
            return
        tip = self._grow(request.history, entry.position, request.family)
        tip.turns += 1
        tokens = message_tokens(entry)
        fresh = request.history.since(source.depth) if source and entry.label is CacheLabel.HIT else []
        if fresh and (kept := self._nodes.get(fresh[0].parent.key)):
            new = (request.history.size - kept.history.size).at(request.family)
            new = max(new - sum(cut for _, cut in cuts_of(entry)), 1)
            tip.price += unread / new
            kept.price += read / max(tokens - new, 1) - unread / new
        else:
            tip.price += (read + unread) / tokens
        for form, cut in cuts_of(entry):
            if form.origin is Origin.SWEEP:
                self._swept[form.key, tip.history.key] = cut
            else:
                self._cut[form.key] = cut

    def _grow(self, history: History, position: int, family: Family) -> _PricedHistory:
        unknown = []
        for prefix in history.prefixes():
            if prefix.key in self._nodes:
                break
            unknown.append(prefix)
        self._nodes |= {prefix.key: _PricedHistory(prefix, position, family) for prefix in reversed(unknown)}
        return self._nodes[history.key]

    def lives(self) -> dict[str, BlockCost]:
        """The cost of every block. Call it once, after the last turn."""
        for node in reversed(self._nodes.values()):
            if parent := self._nodes.get(node.history.parent.key):
                parent.price += node.price
                parent.turns += node.turns
        lives: dict[str, BlockCost] = {}
        calls: dict[str, ToolCall] = {}
        for node in self._nodes.values():
            message = node.history.message
            for block in message.blocks:
                if block.call:
                    calls[block.call.id] = block.call
                name = block_name(block)
                tokens = block.size.at(node.family) - self._cut.get(name, 0)
                if name not in lives:
                    call = calls.get(block.result.call_id if block.result else block.identity)
                    lives[name] = BlockCost(
                        kind_of(message, block), block, message, call, node.position, tokens
                    )
                lives[name].turns += node.turns
                lives[name].cost += round(tokens * max(node.price, 0))
        for (name, where), cut in self._swept.items():
            if life := lives.get(name):
                life.cost = max(life.cost - round(cut * self._nodes[where].price), 0)
        return lives
