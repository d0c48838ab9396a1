"""Where a session is kept: in an agent's files, in a capture, in the archive, or in several of them."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cgtui.agents.agent import Header
from cgtui.agents.registry import AGENTS
from cgtui.history.files import SessionFiles
from cgtui.history.index import CAPTURE, stamp_of

if TYPE_CHECKING:
    from cgtui.store.captures import CaptureSummary

Target = Path | str  # a file or folder, or else the id of a session that cgtui recorded


class Place(NamedTuple):
    """One session. With neither files nor a capture, only the archive has it."""

    name: str  # in the index and the archive: its transcript's absolute path, or "capture:ID"
    header: Header
    agent: str = "claude"
    files: SessionFiles | None = None
    capture: "CaptureSummary | None" = None
    root: str = ""  # the history folder that it was found in

    @classmethod
    def of_files(cls, files: SessionFiles, root: str = "") -> "Place":
        return cls(str(files.path.absolute()), files.header, files.agent, files, root=root)

    @classmethod
    def of_capture(cls, capture: "CaptureSummary") -> "Place":
        return cls(
            f"{CAPTURE}:{capture.id}", Header(capture.id, capture.started, capture.updated), capture=capture
        )

    @property
    def id(self) -> str:
        return self.header.id

    @property
    def target(self) -> Target | None:
        """What opens it, or None if only its figures are left."""
        return self.capture.id if self.capture else self.files.path if self.files else None

    @property
    def size(self) -> int:
        return (self.files.size if self.files else 0) + (self.capture.bytes if self.capture else 0)

    @property
    def active(self) -> float:
        """The time of its last activity, or 0 if that is unknown."""
        return max(
            self.header.updated or self.header.started or 0, self.capture.updated if self.capture else 0
        )

    @property
    def paths(self) -> list[Path]:
        """Its transcripts, and the files that may be beside them."""
        paths = self.files.members if self.files else []
        return paths + [each for path in paths[1:] for each in AGENTS[self.agent].side_files(path)]

    def stamp(self) -> str:
        """A version that changes whenever its files or its capture do."""
        title = self.files and self.files.title_beside
        return stamp_of(self.paths, title, self.capture and (self.capture.started, self.capture.bytes))


def oldest_first(places: Iterable[Place]) -> list[Place]:
    """An order in which an original comes before its copies. It does not depend on the files' own times."""
    places = list(places)
    parents = {place.id: place.header.forked_from for place in places}

    def order(place: Place) -> tuple[bool, float, int, float, str]:
        header, ancestors = place.header, {""}
        parent = header.forked_from
        while parent not in ancestors:
            ancestors.add(parent)
            parent = parents.get(parent, "")
        # A branch starts at its parent's time. Of two that start together, the later updated is the copy.
        return header.secondary, header.started or 0, len(ancestors), header.updated or 0, place.name

    return sorted(places, key=order)
