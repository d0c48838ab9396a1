"""The user's filters against history: a backtest of one, and the commands for which one would pay."""

import asyncio
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, cast

from cgtui.advice.outputs import CommandCost, FilterUse, PastOutput, filter_uses, past_outputs
from cgtui.engine.components.cmdfilter import CmdFilter
from cgtui.engine.components.extract_llm.gates import FAILURES
from cgtui.engine.components.lines import GAP
from cgtui.engine.components.programs import Programs, chosen_filter, fits, general_tool_in
from cgtui.engine.config.settings import Config
from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions
from cgtui.history.corpus import Corpus
from cgtui.ledger.accounts import absorb
from cgtui.model.money.rates import Money
from cgtui.model.services import Sandbox, SavedFilter, Services
from cgtui.model.session.memory import InMemory
from cgtui.model.session.record import ComponentDecision, Result, Trail
from cgtui.paths import Home
from cgtui.progress import OnProgress, between, no_progress
from cgtui.store.filters import FilterLibrary

_RECURRING = 3  # outputs
_NAME = "backtest"  # of the filter in the trail


def scan_outputs(corpora: Sequence[Corpus], config: Config, on_progress: OnProgress) -> Iterator[PastOutput]:
    """Every tool result of some histories, each once."""
    earlier: set[str] = set()
    for corpus in corpora:
        own: dict[str, PastOutput] = {}
        corpus.known(between(0, 0.1, on_progress))
        for outputs in corpus.map(partial(past_outputs, config.price_book()), between(0.1, 1, on_progress)):
            for output in outputs:
                if (first := own.setdefault(output.key, output)) is not output:  # a fork carried it on
                    first.token_worth += output.token_worth
                elif output.key not in earlier:
                    yield output
        earlier.update(own)


def costliest_first(outputs: Iterable[PastOutput]) -> list[PastOutput]:
    return sorted(outputs, key=lambda output: -output.tokens * output.token_worth)


def read_outputs(
    corpora: Sequence[Corpus], config: Config, on_progress: OnProgress = no_progress
) -> list[PastOutput]:
    return costliest_first(scan_outputs(corpora, config, on_progress))


def recorded_uses(home: Home, config: Config, on_progress: OnProgress = no_progress) -> dict[str, FilterUse]:
    """What each filter has done, by its name, in all the sessions that cgtui recorded."""
    totals: dict[str, FilterUse] = {}
    for uses in Corpus.recorded(home).map(partial(filter_uses, config.price_book()), on_progress):
        for name, use in uses.items():
            absorb(totals.setdefault(name, FilterUse()), use)
    return totals


class UsedLine(NamedTuple):
    """A line that a filter drops, and the word of it that the agent went on to write."""

    number: int
    text: str
    word: str


@dataclass(frozen=True)
class FilteredOutput:
    """What a filter would have made of one past output."""

    output: PastOutput
    decision: ComponentDecision
    tokens_before: int  # as it would be forwarded without the filter
    tokens_after: int
    form: str | None = None  # None if it would go as it is
    used_lines: tuple[UsedLine, ...] = ()

    @property
    def shortened(self) -> bool:
        return self.decision.result is Result.ACTED

    @property
    def failed(self) -> bool:
        return self.decision.gate in FAILURES

    @property
    def detail(self) -> str:
        return self.decision.detail.removeprefix(f"filter {_NAME}").lstrip(":; ")

    @property
    def saved(self) -> Money:
        return (self.tokens_before - self.tokens_after) * self.output.token_worth

    @cached_property
    def dropped(self) -> frozenset[int]:
        """The numbers of the lines that the form's markers say are gone."""
        gaps = ((int(first), int(last or first)) for first, last in GAP.findall(self.form or ""))
        lines = self.output.text.count("\n") + 1  # an output may hold a marker of its own
        return frozenset(number for first, last in gaps for number in range(first, min(last, lines) + 1))


@dataclass(frozen=True)
class Backtest:
    """What a filter would have made of every past output that its rule fits."""

    rule: str
    results: Sequence[FilteredOutput]  # the harmed first, then the failed, then by saving
    searched: int  # outputs in the history
    untested: int = 0  # outputs that the rule fits, for which there was no time

    @property
    def shortened(self) -> list[FilteredOutput]:
        return [each for each in self.results if each.shortened]

    @property
    def harmed(self) -> list[FilteredOutput]:
        return [each for each in self.results if each.used_lines]

    @property
    def failed(self) -> list[FilteredOutput]:
        return [each for each in self.results if each.failed]

    @property
    def saved(self) -> Money:
        return sum(each.saved for each in self.results)

    @property
    def general_tool(self) -> str:
        return general_tool_in(self.rule)

    @property
    def is_sound(self) -> bool:
        """Whether it saves, never fails, drops nothing that was used, and fits one family of commands."""
        return self.saved_tokens > 0 and not (self.harmed or self.failed or self.general_tool)

    @property
    def saved_tokens(self) -> int:
        return sum(each.tokens_before - each.tokens_after for each in self.results)


class Backtester:
    """Runs one program over past outputs through the engine, in the user's pipeline and beside their filters.

    Each output goes through once with the program and once without, so the program is credited only with
    what no other component would have removed. Its methods run an event loop of their own.
    """

    def __init__(self, program: str, home: Home, config: Config, sandbox: Sandbox) -> None:
        self._program, self._filters = program, FilterLibrary(home).filters()
        self._engine, self._services = Engine(InMemory(home.originals)), Services(sandbox=sandbox)
        self._policy = replace(config.with_flip(Programs.name, True).policy(), observe=False)
        self._known: dict[tuple[str, SavedFilter | None], FilteredOutput] = {}

    def run(
        self,
        name: str,
        rule: str,
        outputs: Sequence[PastOutput],
        on_progress: OnProgress = no_progress,
        seconds: float = math.inf,
    ) -> Backtest:
        """Try the program as the filter `name`. If `seconds` run out, the next call goes on from there."""
        deadline = time.monotonic() + seconds
        mine = SavedFilter(name, rule, self._program)
        others = [saved for saved in self._filters if saved.name != name]
        together = sorted([mine, *others], key=lambda saved: saved.name)
        fitting, results = [output for output in outputs if fits(rule, output.names)], []
        for done, output in enumerate(fitting):
            on_progress(done / len(fitting))
            rival = chosen_filter(others, output.names)
            if rival and chosen_filter(together, output.names) is rival:
                results.append(_taken_by(rival, output))
                continue
            if (key := (output.key, rival)) not in self._known and time.monotonic() < deadline:
                self._known[key] = asyncio.run(self._compare(output, rival))
            if key in self._known:
                results.append(self._known[key])
        results.sort(
            key=lambda each: (-len(each.used_lines), not each.failed, not each.shortened, -each.saved)
        )
        return Backtest(rule, results, len(outputs), len(fitting) - len(results))

    async def _compare(self, output: PastOutput, rival: SavedFilter | None) -> FilteredOutput:
        after = await self._reduce(output, SavedFilter(_NAME, "*", self._program))
        decision = next(step for step in after.steps if step.component == Programs.name)
        before = await self._reduce(output, rival) if rival or decision.result is Result.ACTED else after
        lost = _used_lines(output, before.form.text or output.text, after.form.text or output.text)
        return FilteredOutput(
            output, decision, before.tokens_after, after.tokens_after, after.form.text, lost
        )

    async def _reduce(self, output: PastOutput, saved: SavedFilter | None) -> Trail:
        services = replace(self._services, filters=(saved,) if saved else ())
        conditions = Conditions(self._policy, services=services)
        trail = await self._engine.reduce(
            output.text, output.call, conditions, output.model, output.conversation
        )
        return cast(Trail, trail)  # a past output is never blank


def _taken_by(rival: SavedFilter, output: PastOutput) -> FilteredOutput:
    detail = f"{rival.name} takes it, by the rule {rival.rule}"
    decision = ComponentDecision(
        component=Programs.name, result=Result.DECLINED, gate="another_filter", detail=detail
    )
    return FilteredOutput(output, decision, output.tokens, output.tokens)


def _used_lines(output: PastOutput, before: str, after: str) -> tuple[UsedLine, ...]:
    """The first line with each word that the agent used, and that only the filter takes away."""
    found: dict[int, UsedLine] = {}
    for word in output.used:
        if word in before and word not in after:
            lines = enumerate(output.text.split("\n"), 1)
            number, line = next((number, line) for number, line in lines if word in line)
            found.setdefault(number, UsedLine(number, line, word))
    return tuple(sorted(found.values()))


class RecurringCommand(NamedTuple):
    """A family of commands that no filter covers, with what its outputs cost."""

    rule: str
    cost: CommandCost


def uncovered(costs: Mapping[str, CommandCost], config: Config, home: Home) -> list[RecurringCommand]:
    """The commands that recur and have neither a saved filter nor a bundled one, the most promising first."""
    filters = FilterLibrary(home).filters()
    bundled = cast(CmdFilter, config.component(CmdFilter.name))

    def is_covered(command: str) -> bool:
        has_bundled = CmdFilter.name in config.pipeline and bundled.noise_in(command, [])[0]
        return bool(chosen_filter(filters, [command]) or has_bundled)

    recurring = (RecurringCommand(rule, cost) for rule, cost in costs.items() if cost.outputs >= _RECURRING)
    wanted = (
        each for each in recurring if each.cost.most_saving and not is_covered(each.rule.removesuffix("*"))
    )
    return sorted(wanted, key=lambda each: -each.cost.most_saving)
