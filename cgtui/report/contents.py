"""What fills a session's context, by name: the size of each part in any turn, and its cost over all turns."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from cgtui.agents.claude.reminders import additions
from cgtui.ledger.accounts import share_out
from cgtui.ledger.anatomy import BlockCost, block_name, dissect
from cgtui.ledger.ledger import Entry
from cgtui.ledger.prompt_cost import head_costs
from cgtui.ledger.sizes import TurnSizes
from cgtui.ledger.sources import ContextSource, relative_path, sources_of
from cgtui.ledger.tools import server_of
from cgtui.model.wire.message import Block, as_blocks, split_reminders

_RESULT_FRAME = 60  # tokens; a result with more than this beside its text may end in reminders


class Group(StrEnum):
    """A kind of content."""

    SYSTEM = "System prompt"
    TOOLS = "Tool definitions"
    UNRECORDED = "System prompt and tools"
    MCP = "MCP servers"
    MEMORY = "CLAUDE.md and memory"
    SKILLS = "Skills"
    FILES = "Files"
    COMMANDS = "Commands and other tools"
    THINKING = "Thinking"
    PROMPTS = "Prompts"
    REPLIES = "Replies"
    ATTACHMENTS = "Images and documents"
    REMINDERS = "Added by the client"
    OTHER = "Other"
    OUTPUT = "Writing the replies"  # these two are on the bill, but in no context
    SEARCHES = "Web searches"


class ContextPart(NamedTuple):
    """One named thing in a context, such as a file or an MCP server."""

    group: Group
    name: str = ""  # empty in a group that is not divided


class PartSize(NamedTuple):
    """A part's size in one turn."""

    tokens: int = 0  # its share of the billed context
    estimate: int = 0  # from its characters, so equal in any turn that holds the same blocks


_ADDED = {"memory": Group.MEMORY, "skill": Group.SKILLS, "mcp": Group.MCP, "reminder": Group.REMINDERS}
_BY_KIND = {"thinking": Group.THINKING, "attachments": Group.ATTACHMENTS, "assistant text": Group.REPLIES}


class Contents:
    """The parts of a session's contexts. `costs` adds up to the session's spend."""

    def __init__(self, entries: Sequence[Entry], project: str) -> None:
        anatomy, self._project = dissect(entries), project
        self.costs: Counter[ContextPart] = Counter()
        self.blocks: defaultdict[ContextPart, list[BlockCost]] = defaultdict(list)  # in the order sent
        self.sources: dict[ContextPart, ContextSource] = {}
        self._weights: dict[str, Counter[ContextPart]] = {}  # how a block divides among parts, by its name
        for group, sources in zip((Group.FILES, Group.COMMANDS), sources_of(anatomy, project), strict=True):
            self.sources |= {ContextPart(group, source.name): source for source in sources}
        owners = {block_name(each.block): part for part, its in self.sources.items() for each in its.blocks}
        for life in sorted(anatomy.lives, key=lambda life: life.position):
            name = block_name(life.block)
            weights = self._weights[name] = self._divide(life, owners.get(name))
            self.costs.update(share_out(life.cost, weights))
            for part in weights:
                self.blocks[part].append(life)
        for head in head_costs(entries):
            for block, _, cost in head.blocks():
                self.costs[_head_part(block)] += cost
            self.costs[ContextPart(Group.UNRECORDED)] += 0 if head.request.head_size.modern else head.cost
        self.costs[ContextPart(Group.OUTPUT)] = anatomy.kinds["output"]
        self.costs[ContextPart(Group.SEARCHES)] = anatomy.kinds["web searches"]
        self.costs[ContextPart(Group.OTHER)] += anatomy.unplaced

    def sizes(self, turn: TurnSizes) -> dict[ContextPart, PartSize]:
        """The parts of one turn's context. Their tokens add up to its total."""
        tokens: Counter[ContextPart] = Counter()
        estimates: Counter[ContextPart] = Counter()
        other = Counter([ContextPart(Group.OTHER)])  # for a block that no billed turn held
        divided = [(each, Counter([_head_part(each.block)])) for each in turn.head_blocks]
        divided += [(each, self._weights.get(block_name(each.block), other)) for each in turn.blocks()]
        for sized, weights in divided:
            tokens.update(share_out(sized.tokens, weights))
            estimates.update(share_out(sized.estimate, weights))
        tokens[ContextPart(Group.UNRECORDED)] = turn.total - tokens.total()
        return {part: PartSize(count, estimates[part]) for part, count in tokens.items() if count}

    def _divide(self, life: BlockCost, owner: ContextPart | None) -> Counter[ContextPart]:
        """The parts that a block holds, each with its length in characters."""
        result, role = life.block.result, life.message.role
        if life.block.type == "text" and role != "assistant":
            own, texts = ContextPart(Group.PROMPTS), [("", str(life.content["text"]))]
        elif owner and result and life.block.size.modern - result.size.modern > _RESULT_FRAME:
            content = as_blocks(life.content["content"])
            own, texts = owner, [split_reminders(str(each.get("text", ""))) for each in content]
        else:
            return Counter([owner or ContextPart(_BY_KIND.get(life.kind, Group.OTHER))])
        weights = Counter({own: sum(len(body) for body, _ in texts)})
        for kind, name, characters in additions("".join(rest for _, rest in texts), is_users=role == "user"):
            shown = relative_path(name, self._project) if kind == "memory" else name
            weights[own if kind == "said" else ContextPart(_ADDED[kind], shown)] += characters
        return +weights or Counter([own])


def _head_part(block: Block) -> ContextPart:
    if server := server_of(block.name):
        return ContextPart(Group.MCP, server)
    return ContextPart(Group.TOOLS, block.name) if block.name else ContextPart(Group.SYSTEM)
