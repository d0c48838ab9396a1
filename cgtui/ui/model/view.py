"""One session as the inspector holds it: its ledger, and where the user is in it."""

from collections import Counter
from dataclasses import replace
from operator import is_

from cgtui.agents.registry import AGENTS
from cgtui.engine.config.settings import Config
from cgtui.ledger.accounts import Account
from cgtui.ledger.compactions import CompactionBills
from cgtui.ledger.ledger import Entry, Ledger
from cgtui.ledger.misses import Diagnosis, Miss, ThinkingRefusal
from cgtui.ledger.prompt_cost import heads_of
from cgtui.ledger.sizes import TurnSizes
from cgtui.model.money.rates import Money
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.session import Session, Source
from cgtui.model.wire.threads import ThreadKind
from cgtui.ui.background import in_background
from cgtui.ui.model.filtering import TurnFilter
from cgtui.ui.model.timeline import Timeline

ALL = "All together"  # the name of the account that sums every other
_ENTERED_AT_ONCE = 20  # turns; more would stall the screen


class SessionView:
    """A copy of a session with its ledger. A reader may go on with the original in a thread."""

    def __init__(self, config: Config, *, following: bool = True) -> None:
        self.revision = 0  # how often its rows have been laid out
        self.selected = 0
        self.following = following
        self.filter: TurnFilter | None = None
        self.folded: set[str] = set()  # subagents
        self._overrides = config.prices
        self.hold(Session("", Source.RECORDED), Ledger(config.price_book()))

    async def update(self, latest: Session, config: Config) -> None:
        copy = replace(latest, turns=list(latest.turns), events=list(latest.events))
        held, new = self.session.turns, copy.turns[len(self.session.turns) :]
        extends = 0 < len(held) <= len(copy.turns) and all(map(is_, held, copy.turns))
        if extends and config.prices == self._overrides and len(new) <= _ENTERED_AT_ONCE:
            held += new
            self.session.events, self.session.skipped_lines = copy.events, copy.skipped_lines
            self.session.first_skipped = copy.first_skipped
            for turn in new:
                self.ledger.add(turn)
        else:
            self.hold(copy, await in_background(Ledger, config.price_book(), copy.turns))
            self._overrides = config.prices
        self.arrange()

    def hold(self, session: Session, ledger: Ledger) -> None:
        self.session, self.ledger = session, ledger
        self.forms = SessionForms(session)
        self.timeline = Timeline(session, ledger.entries)
        self.compactions = CompactionBills(session, ledger.prices)
        self._diagnosis = Diagnosis(session, ledger)
        self._heads: list[int] = []
        self._findings: dict[int, Miss | ThinkingRefusal | None] = {}

    def snapshot(self) -> Session:
        """A copy of the session that a thread can read while this one grows."""
        return replace(self.session, turns=list(self.session.turns))

    def sizes(self, entry: Entry) -> TurnSizes:
        """A turn's blocks in tokens, which add up to its billed context."""
        if entry.position >= len(self._heads):
            self._heads = list(heads_of(self.entries))
        return TurnSizes(entry, self._heads[entry.position], self.forms)

    def account(self, name: str) -> Account:
        """A switch's counts. What a lever saved is not in them, but in `saved_by`."""
        totals = self.ledger.totals
        if lever := totals.levers.get(name):
            return Account(Counter(acted=lever.acted), lever.gates)
        return totals.overall if name == ALL else totals.components.get(name) or Account()

    def saved_by(self, *names: str) -> Money:
        """What some switches saved, after their own costs."""
        totals = self.ledger.totals
        accounts = (each.get(name) for each in (totals.components, totals.levers) for name in names)
        return sum(account.net for account in accounts if account)

    def arrange(self) -> None:
        """Lay the timeline out again, and keep the selection on a turn that it lists."""
        self.revision += 1
        self.timeline.arrange(self.filter.matches if self.filter else None, self.folded)
        if listed := self.timeline.row_of:
            if self.following:
                self.selected = max(listed)
            elif self.selected not in listed:
                self.selected = min(listed, key=lambda position: abs(position - self.selected))
        self.selected = max(min(self.selected, len(self.entries) - 1), 0)

    def select(self, position: int) -> None:
        """Go to a turn, even one that the filter or a fold hides. The newest one is followed."""
        self.selected, self.following = position, position == max(self.timeline.row_of, default=-1)
        if position not in self.timeline.row_of:
            if self.filter and not self.filter.matches(self.entries[position]):
                self.filter = None
            self.folded.clear()
            self.arrange()

    def fold_subagents(self) -> None:
        """Fold or unfold the subagents that the selected turn started, or else the one that it is in."""
        own = self.timeline.agent_of(self.selected)
        agents = self.timeline.started_in(self.selected) or ([own] if own else [])
        self.folded ^= {agent.id for agent in agents}
        if own in agents:
            self.selected, self.following = own.positions[0], False
        self.arrange()

    @property
    def entries(self) -> list[Entry]:
        return self.ledger.entries

    @property
    def listed(self) -> list[Entry]:
        """The entries that pass the filter."""
        return [self.entries[at] for at in self.timeline.row_of] if self.filter else self.entries

    @property
    def entry(self) -> Entry | None:
        return self.entries[self.selected] if self.entries else None

    @property
    def latest(self) -> Entry | None:
        """The main thread's last billed turn, which the next one will build on."""
        billed = (entry for entry in reversed(self.entries) if entry.turn.record.usage)
        return next((entry for entry in billed if entry.turn.record.thread.kind is ThreadKind.MAIN), None)

    @property
    def has_levers(self) -> bool:
        """Whether cgtui can act in its agent."""
        return AGENTS[self.session.agent].has_levers

    @property
    def what_if(self) -> bool:
        """Whether it never passed through cgtui, so that every decision is what would have been."""
        return self.session.is_imported

    def is_current(self, now: float, within: float) -> bool:
        return bool(self.entries) and abs(now - (self.entries[-1].turn.record.started or 0)) < within

    def finding(self, entry: Entry) -> Miss | ThinkingRefusal | None:
        """Why a turn missed the cache, or had its thinking refused."""
        if entry.position not in self._findings:
            self._findings[entry.position] = self._diagnosis.finding(entry)
        return self._findings[entry.position]
