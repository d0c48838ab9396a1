"""The user's past tool results, read once for all the screens that try a filter on them."""

from pathlib import Path

from cgtui.advice.filters import Backtester, read_outputs
from cgtui.advice.outputs import PastOutput, removable_tokens
from cgtui.engine.components.programs import fits
from cgtui.history.corpus import Corpus
from cgtui.model.services import Sandbox
from cgtui.progress import OnProgress
from cgtui.ui.model.config import ConfigSource


class OutputHistory:
    """The history with the file that is open. A folder that is open stands in for the history."""

    def __init__(self, source: ConfigSource, opened: Path | None) -> None:
        self._source, self._opened = source, opened
        self._outputs: list[PastOutput] | None = None

    def read(self, on_progress: OnProgress) -> list[PastOutput]:
        """Every output, the costliest first. It is slow the first time, and raises `UserError`."""
        if self._outputs is None:
            home, opened = self._source.home, self._opened
            corpora = [] if opened and opened.is_dir() else [Corpus.everything(home)]
            corpora += [Corpus.at(home, [opened])] if opened else []
            self._outputs = read_outputs(corpora, self._source.latest(), on_progress)
        return self._outputs

    def backtester(self, program: str, sandbox: Sandbox) -> Backtester:
        return Backtester(program, self._source.home, self._source.latest(), sandbox)

    def examples(self, rule: str, on_progress: OnProgress) -> list[PastOutput]:
        """The outputs that a rule fits and that a program could shorten."""
        fitting = (output for output in self.read(on_progress) if fits(rule, output.names))
        return [output for output in fitting if removable_tokens(output.call, output.text)]
