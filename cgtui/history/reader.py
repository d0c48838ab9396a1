"""Reads one session's files, and goes on from where it stopped when they grow."""

import pickle
from pathlib import Path

from cgtui.agents.agent import Parser
from cgtui.agents.registry import AGENTS
from cgtui.errors import UserError
from cgtui.history.files import FileFormat, SessionFiles, identify
from cgtui.history.index import Index, stamp_of
from cgtui.model.jsonl import JsonlFile, digest_of
from cgtui.model.session.session import Session, Source

_MOST_BOOKMARKED = 400_000_000  # bytes: the bookmark of a larger session would double its memory


class SessionReader:
    """A session read from its files. Without `messages`, a transcript's turns hold only their bills."""

    def __init__(self, files: SessionFiles | Path, *, messages: bool = True) -> None:
        self.files = identify(files) if isinstance(files, Path) else files
        self._messages = messages
        self._parser: Parser | None = None
        self._open: dict[Path, JsonlFile] = {}
        self.session = Session(self.files.header.id, Source.TRANSCRIPT)

    def refresh(self) -> int:
        """Update `session`, and return how many of its first turns are unchanged. Raises `UserError`."""
        if self.files.format is FileFormat.EXPORT:
            from cgtui.history.export import read_export

            if not (kept := len(self.session.turns)):
                self.session = read_export(self.files.path)
            return kept
        if self._parser or not self.files.in_folder:  # whose subagents have only just been listed
            self.files = self.files.with_subagents()
        self.feed()
        return self.publish()

    def feed(self) -> None:
        """Hand the parser every new line. It starts again if a file has shrunk or gone."""
        try:
            members = self.files.members
            if not self._parser or any(
                path not in members or file.shrank for path, file in self._open.items()
            ):
                self._parser, self._open = self._new_parser(), {}
            takers = {path: self._parser.begin(path) for path in members}
            self._open = {path: self._open.get(path) or JsonlFile(path) for path in members}
            for path, file in self._open.items():
                try:
                    file.feed(takers[path])
                except OSError as error:
                    if path == self.files.path:
                        raise
                    file.skip(error)
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from None

    def publish(self) -> int:
        assert self._parser
        self.session = session = self._parser.session
        bookmarks = [file.bookmark for file in self._open.values()]
        session.skipped_lines = sum(each.skipped for each in bookmarks)
        session.first_skipped = next((each.first_skipped for each in bookmarks if each.skipped), "")
        kept = self._parser.publish()
        session.title = self.files.title_beside or session.title
        return kept

    def digest(self) -> list[int] | None:
        """Hashes of all the bytes that it has read, as the files hold them now. None if it cannot go on."""
        if any(file.bookmark.mid_line or file.is_packed for file in self._open.values()):
            return None
        try:
            return [digest_of(path, file.bookmark.offset) for path, file in self._open.items()]
        except OSError:
            return None

    def _new_parser(self) -> Parser:
        files = self.files
        session = Session(files.header.id, Source(files.format.value), agent=files.agent)
        if files.format is FileFormat.WIRE:
            from cgtui.history.wire_log import WireLog

            return WireLog(session)
        return AGENTS[files.agent].parser(session, messages=self._messages)


def read_session(files: SessionFiles | Path, *, messages: bool = True) -> Session:
    """The session in a file, with its subagents. Raises `UserError`."""
    reader = SessionReader(files, messages=messages)
    reader.refresh()
    return reader.session


def read_growing(files: SessionFiles, index: Index) -> Session:
    """A transcript's bills. The index keeps a bookmark, so that the next call reads only the new lines."""
    if files.size > _MOST_BOOKMARKED:
        return read_session(files, messages=False)
    name, agent = str(files.path.absolute()), AGENTS[files.agent]
    beside = [each for path in files.subagents for each in agent.side_files(path)]
    version, before = stamp_of(beside, files.members), stamp_of(files.members)
    digest, saved = index.get("bookmark", name, version) or (None, b"")
    reader: SessionReader | None = pickle.loads(saved) if digest else None
    if reader is None or reader.digest() != digest:
        reader = SessionReader(files, messages=False)
    reader.feed()
    digest = reader.digest()
    if stamp_of(files.members) == before:  # or else the digest may not be of what was read
        # Saved before publishing, so that a later run makes every turn just as a first reading would.
        index.put("bookmark", name, version, (digest, pickle.dumps(reader)))
    reader.publish()
    return reader.session
