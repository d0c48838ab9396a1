"""A candidate on its way through the pipeline, and the checks that each change to it must pass."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from cgtui.engine.components import lines
from cgtui.engine.components.contract import (
    Candidate,
    Component,
    Declined,
    Line,
    Recode,
    Repeat,
    Replace,
    Trim,
)
from cgtui.model.session.memory import Memory, original_path
from cgtui.model.session.record import ComponentDecision, Form, Result, Trail
from cgtui.model.wire.message import LocatedResult
from cgtui.model.wire.tokens import Family, Size, size_of

# Why the runner undid a change, or why one never reached the provider.
RAISED = "raised"
NOT_VERIFIED = "not_verified"
NO_SAVING = "no_saving"
NOT_STORED = "not_stored"
DECIDED_ELSEWHERE = "decided_elsewhere"
REFUSED = "refused_by_provider"
HOOK_OVERRULED = "hook_overruled"
UNDOINGS = {
    RAISED: "The component raised an error.",
    NOT_VERIFIED: "The change did not decode to its input, or reworded a line.",
    NO_SAVING: "The change saved no tokens once its markers were counted.",
    NOT_STORED: "The form could not be written to disk, so the original went.",
    DECIDED_ELSEWHERE: "Another request stored its form for this result first.",
    REFUSED: "The provider answered 400, and took the request without the change.",
    HOOK_OVERRULED: "The client did not keep the plugin's form.",
}


class Draft:
    """A candidate's text as the pipeline has changed it so far, with each component's decision."""

    def __init__(
        self, seen: LocatedResult, family: Family, originals_dir: PurePath, sent: Form | None = None
    ) -> None:
        """Start from the original, or from `sent`, the form that a sweep reopens."""
        self.seen = seen
        self.key = seen.result.key
        self.closed: Declined | None = None  # a gate at which every component stops
        self.read_back = ""
        self.steps: list[ComponentDecision] = []
        self.removed: dict[str, Size] = {}
        self.replaced = False
        self.points_at = ""
        self._family = family
        self._originals_dir = originals_dir
        self._original: str | None = None
        self._text = sent.spliced if sent else None
        self._lines: tuple[Line, ...] | None = None
        self._repeats: Sequence[Repeat] = ()
        self.recoded = self._text is not None
        self.lossy = sent is not None and self.recoded and sent.lossy
        self._size = seen.result.size if self._text is None else size_of(self._text)
        self._tokens_before = self.tokens

    @property
    def tokens(self) -> int:
        return self._size.at(self._family)

    @property
    def changed(self) -> bool:
        return self._text is not None

    @property
    def original(self) -> str:
        if self._original is None:
            self._original = self.seen.result.text
        return self._original

    @property
    def original_id(self) -> str:
        return self.seen.result.digest[:16]

    def candidate(self) -> Candidate:
        if self._lines is None and not self.recoded:
            self._lines = lines.numbered(self.original)
        text = self.original if self._text is None else self._text
        kept = None if self.recoded else self._lines
        return Candidate(self.seen.result, self.seen.call, self.original, text, self.tokens, kept)

    def note(self, component: str, result: Result, gate: str, detail: str, removed: int = 0) -> None:
        self.steps.append(
            ComponentDecision(
                component=component,
                result=result,
                gate=gate,
                detail=detail,
                tokens=self.tokens,
                removed=removed,
            )
        )

    def consider(self, component: Component, offered: Candidate, change: Recode | Trim | Replace) -> bool:
        """Take the change if it verifies and saves tokens, markers included."""
        kept, repeats = self._lines, self._repeats
        if isinstance(change, Trim):
            if offered.lines is None or not _drawn_from(change.lines, offered.lines):
                return self._revert(component, NOT_VERIFIED, "a kept line is not one of the original's")
            source = self.original.split("\n")
            if not all(_is_true(repeat, source) for repeat in change.repeats):
                return self._revert(component, NOT_VERIFIED, "a gap does not repeat the lines that it names")
            kept, repeats = lines.close_small_gaps(change.lines, offered.lines), (*repeats, *change.repeats)
            text = lines.with_gaps(kept, len(source), repeats, _states_lost(kept, source))
        else:
            text = change.text
            if isinstance(change, Recode) and not component.restores(text, offered.text):
                return self._revert(component, NOT_VERIFIED, "the form does not decode to its input")
        lossy = self.lossy or not isinstance(change, Recode)
        size = size_of(self._finished(text, lossy))
        saved = self.tokens - size.at(self._family)
        if saved <= 0 or not text.strip():
            return self._revert(component, NO_SAVING, f"{self.tokens:,} → {self.tokens - saved:,} tokens")
        self.note(component.name, Result.ACTED, "", change.note, saved)
        self.removed[component.name] = self._size - size
        self._text, self._lines, self._size, self.lossy = text, kept, size, lossy
        self._repeats, self.recoded = repeats, not isinstance(change, Trim)
        if isinstance(change, Replace):
            self.replaced, self.points_at = True, change.points_at
        return True

    def trail(self, blank: Form) -> Trail:
        """The finished form with its decisions. `blank` gives the form's origin, session and turn."""
        changed = self.changed and bool(self.removed)
        form = Form(
            key=self.key,
            origin=blank.origin,
            text=self._finished(self._text or "", self.lossy) if changed else None,
            lossy=changed and self.lossy,
            points_at=self.points_at,
            original=self.original_id if changed else "",
            removed=self.removed,
            read_back=self.read_back,
            session=blank.session,
            turn=blank.turn,
        )
        return Trail(
            form=form,
            tool=self.seen.call.name,
            subject=self.seen.call.subject[:300],
            tokens=self._tokens_before,
            tokens_after=self.tokens,
            steps=tuple(self.steps),
        )

    def _finished(self, text: str, lossy: bool) -> str:
        if not lossy:
            return text
        path = str(original_path(self._originals_dir, self.original_id))
        return text if text.endswith(lines.with_footer("", path)) else lines.with_footer(text, path)

    def _revert(self, component: Component, why: str, detail: str) -> bool:
        self.note(component.name, Result.REVERTED, why, detail)
        return False


def keep_originals(memory: Memory, drafts: Iterable[Draft]) -> None:
    for draft in drafts:
        if draft.removed:
            memory.keep_original(draft.original_id, draft.original)


def _is_true(repeat: Repeat, source: Sequence[str]) -> bool:
    first, last, start = repeat
    pairs = zip(source[first - 1 : last], source[start - 1 : last], strict=False)
    return 0 < start < first and all(lines.as_displayed(a) == lines.as_displayed(b) for a, b in pairs)


def _states_lost(kept: Sequence[Line], source: Sequence[str]) -> dict[int, int]:
    """The number of earlier states that each redrawn line has lost, by line number."""
    return {
        number: len(lines.states_of(source[number - 1])) - len(lines.states_of(text))
        for number, text in kept
        if "\r" in source[number - 1]
    }


def _drawn_from(kept: Sequence[Line], offered: Sequence[Line]) -> bool:
    sources = dict(offered)
    previous = 0
    for number, text in kept:
        source = sources.get(number)
        if source is None or number <= previous:
            return False
        if text != source and lines.without_escapes(text) not in (
            lines.without_escapes(source),
            lines.as_displayed(source),
        ):
            return False
        previous = number
    return True
