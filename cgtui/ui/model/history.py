"""The user's past tool results, read once for all the screens that try a filter on them."""

import time
from collections.abc import Iterator
from pathlib import Path

from cgtui.advice.filters import costliest_first, scan_outputs
from cgtui.advice.outputs import PastOutput, removable_tokens
from cgtui.engine.components.programs import fits
from cgtui.history.corpus import Corpus
from cgtui.progress import OnProgress
from cgtui.ui.model.config import ConfigSource

_SECONDS_FOR_EXAMPLES = 2


class OutputHistory:
    """The tool results of the open file and of the history. An open folder stands in for the history."""

    def __init__(self, source: ConfigSource, opened: Path | None) -> None:
        self._source, self._opened = source, opened
        self._outputs: list[PastOutput] = []
        self.is_complete = False

    @property
    def so_far(self) -> list[PastOutput]:
        """The outputs that have been read, the most expensive first."""
        return costliest_first(self._outputs)

    def read(self, on_progress: OnProgress) -> None:
        """Read all of them, unless that is done. Raises `UserError`."""
        for _ in self._scan(on_progress):
            pass

    def examples(self, rule: str, at_least: int, on_progress: OnProgress) -> list[PastOutput]:
        """Outputs that a rule fits and a program could shorten. A long history is read only in part."""
        found, deadline = [], time.monotonic() + _SECONDS_FOR_EXAMPLES
        for output in self._scan(on_progress):
            if fits(rule, output.names) and removable_tokens(output.call, output.text):
                found.append(output)
            if len(found) >= at_least and time.monotonic() > deadline:
                break
        return costliest_first(found)

    def _scan(self, on_progress: OnProgress) -> Iterator[PastOutput]:
        if self.is_complete:
            yield from self._outputs
            return
        home, opened = self._source.home, self._opened
        corpora = [Corpus.at(home, [opened])] if opened else []
        if not (opened and opened.is_dir()):
            corpora.append(Corpus.everything(home))
        outputs = self._outputs = []
        for output in scan_outputs(corpora, self._source.latest(), on_progress):
            outputs.append(output)
            yield output
        self.is_complete = True
