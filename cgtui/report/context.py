"""Tables of one session: what each prompt set off, and what filled the context."""

from collections.abc import Sequence

from rich.text import Text

from cgtui.ledger.conversation import Conversation
from cgtui.ledger.sources import ContextSource, ContextSources
from cgtui.model.money.rates import Money
from cgtui.model.text import dollars, one_line, plain, share, tokens
from cgtui.report.table import Table, bar

_CARRYING = "Estimated: what its calls and results cost in all the turns that held them."
_SHORTEST_NAME, _LONGEST_NAME = 27, 60  # cells


def short_path(path: str, width: int) -> str:
    """The end of a path, which is the part that tells files apart."""
    while len(path) > width and "/" in (rest := path.removeprefix("…/")):
        path = f"…/{rest.partition('/')[2]}"
    return path


def context_tables(conversation: Conversation, sources: ContextSources) -> list[Table]:
    """The tables of an exported page, each with its most expensive row first."""
    whole = sum(prompt.cost for prompt in conversation.prompts)
    return [prompts_table(conversation), _files(sources.files, whole), _commands(sources.commands, whole)]


def prompts_table(conversation: Conversation) -> Table:
    whole = sum(prompt.cost for prompt in conversation.prompts)
    note = "Each with all the turns, subagents and side calls that it set off, so they add up to the bill."
    table = Table(
        "Prompts", ["<Prompt", "Spend", "Turns", "Growth", "Share", "<"], note, narrowest=_SHORTEST_NAME
    )
    ranked = conversation.costliest
    for prompt in ranked:
        name = plain(f"{prompt.number} ", "muted") + one_line(prompt.title)
        name.truncate(_LONGEST_NAME, overflow="ellipsis")
        growth = f"{'−' if prompt.growth < 0 else '+'}{tokens(abs(prompt.growth))}"
        figures = (dollars(prompt.spend), len(prompt.positions), growth, share(prompt.cost, whole))
        table.add(name, *figures, bar(prompt.cost, ranked[0].cost), turn=prompt.opening)
    return table


def _files(files: Sequence[ContextSource], whole: Money) -> Table:
    note = f"{_CARRYING} Again is the reads after the first, of any part of the file."
    table = Table(
        "Files",
        ["<File", "Spend", "Reads", "Again", "Edits", "Tokens", "Share", "<"],
        note,
        narrowest=_SHORTEST_NAME,
    )
    for file in files:
        counts = (len(file.reads), file.again, len(file.edits))
        table.add(
            short_path(file.name, _LONGEST_NAME), _spend(file, whole), *counts, *_part(file, files[0], whole)
        )
    return table


def _commands(commands: Sequence[ContextSource], whole: Money) -> Table:
    note = f"{_CARRYING} Again is the runs that repeat an earlier one word for word."
    table = Table(
        "Commands",
        ["<Command or tool", "Spend", "Runs", "Again", "Tokens", "Share", "<"],
        note,
        narrowest=_SHORTEST_NAME,
    )
    for each in commands:
        table.add(
            each.name, _spend(each, whole), len(each.reads), each.again, *_part(each, commands[0], whole)
        )
    return table


def _spend(source: ContextSource, whole: Money) -> str:
    return dollars(source.cost if whole else None)


def _part(source: ContextSource, largest: ContextSource, whole: Money) -> tuple[str, str, Text]:
    return tokens(source.tokens), share(source.cost, whole), bar(source.cost, largest.cost)
