"""What it takes to resume a session: its folder, its agent's command, and what its first turn will cost."""

import os
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from cgtui.agents.agent import Activity
from cgtui.agents.registry import AGENTS
from cgtui.errors import UserError
from cgtui.history.active import active_sessions
from cgtui.history.corpus import Corpus
from cgtui.history.facts import title_of, with_links
from cgtui.history.follow import load
from cgtui.history.kept import KeptTranscripts
from cgtui.history.locate import target_of
from cgtui.history.places import Place
from cgtui.ledger.next_turn import NextTurnCost, next_turn_cost
from cgtui.model.money.prices import PriceBook
from cgtui.model.text import dollars, duration, tokens
from cgtui.paths import Home
from cgtui.store.launched import LaunchedSessions


class Resumption(NamedTuple):
    """A session that can be resumed, or at least forked."""

    place: Place
    title: str
    folder: Path
    outlook: NextTurnCost | None
    is_running: bool  # and so can only be forked
    needs: list[Place]  # the sessions whose transcripts its agent will read

    @classmethod
    def of(cls, home: Home, start: str, prices: PriceBook) -> "Resumption":
        """The session whose id starts so. Raises `UserError` if it cannot be resumed."""
        corpus = Corpus.everything(home)
        if (place := corpus.named(start)) is None:
            raise UserError(f"no session has the id `{start}`; `cgtui open` lists them")
        id = place.id
        if not (place.files or KeptTranscripts(home).has(place)):
            raise UserError(
                f"{AGENTS[place.agent].label} has no transcript of {id}, so it cannot be resumed;"
                " `history.keep_text: true` keeps transcripts from now on"
            )
        session = load(home, place.files.path if place.files else target_of(home, place), whole=True)
        if not os.path.isdir(folder := session.project):  # noqa: PTH112 (`Path.is_dir` can raise)
            raise UserError(
                f"the folder that {id} ran in, {folder}, does not exist; restore it, or make an empty one"
                if folder
                else f"the transcript of {id} does not say which folder it ran in"
            )
        with closing(LaunchedSessions(home)) as launches:
            active = [each for each in active_sessions(home, launches, time.time()) if each.id == id]
        is_running = any(each.pid and each.activity is not Activity.ENDED for each in active)
        title = title_of(session if session.title else with_links(session))
        return cls(
            place, title, Path(folder), next_turn_cost(session, prices), is_running, _needed(corpus, place)
        )

    def cost(self, now: float) -> str:
        """What coming back will cost, as a sentence."""
        if (outlook := self.outlook) is None:
            return "What its first turn will cost is not known."
        size, cold = f"{tokens(outlook.context)} tokens", dollars(outlook.cold_turn)
        if outlook.is_automatic:
            warm = dollars(outlook.next_turn)
            return f"Sending its {size} costs about {warm} if they are still cached, and {cold} if not."
        if (left := (outlook.expires_at or 0) - now) > 0:
            return (
                f"Its cache is warm for {duration(left)} more, so sending its {size} costs about"
                f" {dollars(outlook.next_turn)}, and {cold} once it is cold."
            )
        return f"Its cache is cold, so the first turn sends {size} again, for about {cold}."

    def prepare(self, home: Home, arguments: Sequence[str], *, fork: bool) -> list[str]:
        """Put back the kept transcripts that it needs, and return the agent's command. Raises `UserError`."""
        if self.is_running and not fork:
            raise UserError(f"{self.place.id} is already running; go to its terminal, or add --fork")
        kept = KeptTranscripts(home)
        for place in self.needs:
            if not place.files and kept.has(place):
                kept.restore(place)
        return [*AGENTS[self.place.agent].resume_command(self.place.id, fork=fork), *arguments]


def _needed(corpus: Corpus, place: Place) -> list[Place]:
    """The session, and its ancestors if its transcript refers to theirs."""
    needed, others = [place], {each.id: each for each in corpus.sessions}
    while AGENTS[place.agent].forks_need_parent and (
        parent := others.pop(needed[-1].header.forked_from, None)
    ):
        needed.append(parent)
    return needed
