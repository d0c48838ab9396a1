"""Follows one session as it grows, from its transcript, its capture or both."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from cgtui.agents.registry import AGENTS, history_folders
from cgtui.errors import UserError
from cgtui.history.copies import Inherited
from cgtui.history.corpus import Corpus
from cgtui.history.files import FileFormat, SessionFiles, identify
from cgtui.history.kept import KeptTranscripts
from cgtui.history.merging import merged, own_part
from cgtui.history.places import Place, Target
from cgtui.history.reader import SessionReader
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.session import Session, Source, Turn, unchanged
from cgtui.paths import Home
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSessions


class Follower:
    """A growing session, with the figure that `usage` gives it. Its methods raise `UserError`.

    With `whole`, the turns that it copied from an earlier session stay among its own. `transcript` is where
    a running client keeps the session with that id; either it or the capture may appear later.
    """

    def __init__(
        self, home: Home, target: Target, *, whole: bool = False, transcript: Path | None = None
    ) -> None:
        self._home, self._captures, self._launches = home, Captures(home), LaunchedSessions(home)
        self._awaited = transcript
        path = target if isinstance(target, Path) else None if transcript else _transcript_of(target)
        self._reader = SessionReader(path) if path else None
        self._id = self._reader.files.header.id if self._reader and isinstance(target, Path) else str(target)
        self._needs_capture = isinstance(target, str) and not transcript
        self._may_have_capture = not path or _is_in_history(home, path)
        self._transcript: Session | None = None
        self._capture: Session | None = None
        self._inherited = Inherited() if whole else None
        self._ledger: Ledger | None = None
        self.session = Session(self._id, Source.RECORDED)

    @property
    def folder(self) -> Path:
        """The folder in which a change means that it may have grown."""
        return self._reader.files.path.absolute().parent if self._reader else self._home.data_dir

    def refresh(self, *, transcript: bool = True) -> bool:
        """Replace `session` with a newer one, if there is one. Unchanged turns stay the same objects.

        A transcript shows a reply before its end. So leave it unread if the proxy is recording every turn.
        """
        if self._awaited and not self._reader:
            with suppress(UserError):  # the client writes none before the first prompt
                self._reader = SessionReader(self._awaited)
        if self._reader and (transcript or self._transcript is None):
            self._read_transcript(self._reader)
        self._read_capture()
        if not (self._transcript or self._capture):
            return False
        session, keys = merged(self._transcript, self._capture)
        if self._inherited is None and session.turns:
            self._inherited = self._find_inherited(session)
        session, before = own_part(session, keys, self._inherited or Inherited()), self.session
        for at, (old, new) in enumerate(zip(before.turns, session.turns, strict=False)):
            if _is_same(old, new):
                session.turns[at] = old
        self.session = session
        is_same = len(before.turns) == len(session.turns) and unchanged(before.turns, session.turns) == len(
            before.turns
        )
        return not is_same or (before.events, before.title) != (session.events, session.title)

    def ledger(self, prices: PriceBook) -> Ledger:
        """The session's ledger. Only new turns are entered, unless earlier ones or prices have changed."""
        ledger, turns = self._ledger, self.session.turns
        entered = [entry.turn for entry in ledger.entries] if ledger else []
        if not ledger or repr(ledger.prices) != repr(prices) or unchanged(entered, turns) < len(entered):
            ledger = self._ledger = Ledger(prices)
        for turn in turns[len(ledger.entries) :]:
            ledger.add(turn)
        return ledger

    def close(self) -> None:
        self._captures.close()
        self._launches.close()

    def _read_transcript(self, reader: SessionReader) -> None:
        try:
            reader.refresh()
        except UserError:
            if not self._needs_capture:
                raise
            self._reader = None
        else:
            session = reader.session
            self._transcript = self._with_decisions(session) if self._launches.find(session.id) else session

    @cached_property
    def _with_decisions(self) -> Callable[[Session], Session]:
        from cgtui.history.direct import DirectDecisions  # it loads the engine, which is slow

        return DirectDecisions(self._launches).over

    def _read_capture(self) -> None:
        if self._capture:
            self._captures.refresh(self._capture)
        elif self._needs_capture:
            self._capture = self._captures.load(self._id)
        elif self._may_have_capture:
            with suppress(UserError):  # the transcript is of use without it
                if any(each.id == self._id for each in self._captures.sessions()):
                    self._capture = self._captures.load(self._id)

    def _find_inherited(self, session: Session) -> Inherited:
        """What it copied from the history, or for a file that is elsewhere, from the files beside it."""
        if not self._reader or self._reader.files.format is not FileFormat.TRANSCRIPT:
            return Inherited()
        files, began = self._reader.files, min(turn.record.started or 0 for turn in session.turns)
        name = str(files.path.absolute())
        if self._may_have_capture:
            others, kept = Corpus.everything(self._home), KeptTranscripts(self._home)
            name = next((place.name for place in others.sessions if kept.holds(place, files.path)), name)
        else:
            others = Corpus(self._home, map(Place.of_files, _transcripts_beside(files)))
        names = [place.name for place in others.sessions]
        if name not in names:
            return Inherited()
        *earlier, own = others.sessions[: names.index(name) + 1]
        if not (sources := [place for place in earlier if (place.header.updated or began) >= began]):
            return Inherited()
        known = Corpus(self._home, [*sources, own], archived=others.catalog.archived).catalog.known(workers=1)
        inherited = known[name].inherited if name in known else Inherited()
        is_duplicate = not self._may_have_capture and len(inherited.keys) >= len(session.turns)
        return Inherited() if is_duplicate else inherited


def load(home: Home, target: Target, *, whole: bool = False) -> Session:
    """A session as it is now."""
    with closing(Follower(home, target, whole=whole)) as follower:
        follower.refresh()
        return follower.session


def _is_same(old: Turn, new: Turn) -> bool:
    same_request = old.request is new.request or old.request.history is new.request.history
    return old is new or (same_request and old.reply is new.reply and old.record == new.record)


def _transcript_of(session: str) -> Path | None:
    found = (path for agent in AGENTS.values() for path in agent.find(session))
    for path in found:
        with suppress(UserError):
            if identify(path).header.id == session:
                return path
    return None


def _is_in_history(home: Home, path: Path) -> bool:
    return any(map(path.absolute().is_relative_to, [*history_folders(), KeptTranscripts(home).folder]))


def _transcripts_beside(files: SessionFiles) -> list[SessionFiles]:
    found = []
    for path in files.path.parent.glob(f"*{files.path.suffix}"):
        with suppress(UserError):
            if path.is_file() and (other := identify(path)).format is FileFormat.TRANSCRIPT:
                found.append(other._replace(in_folder=True).with_subagents())
    subagents = {path for each in found for path in each.subagents}
    return [each for each in found if each.path not in subagents]
