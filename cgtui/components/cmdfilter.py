"""Drops the lines that a command filter knows to be noise."""

from collections.abc import Sequence
from itertools import takewhile

from cgtui.components.anchors import SparesAnchors
from cgtui.components.contract import Candidate, Gate, Offer, Verdict, floor
from cgtui.components.filter_spec import Filter, as_matched, bundled_filters, fitting
from cgtui.components.shell import SEARCHERS, Invocation, headline, invocations
from cgtui.components.signals import LITTLE_TO_GAIN, trim
from cgtui.wire.jsontext import utf8

NOT_A_COMMAND = Gate("not_a_command", "The result is not the output of a shell command.")
NO_FILTER_MATCH = Gate("no_filter_match", "No filter knows the command or the shape of its output.")
LINES_ASKED_FOR = Gate("lines_asked_for", "The agent picked these lines with grep, so none is noise.")
NO_KNOWN_NOISE = Gate("no_known_noise", "A filter matched, and knows none of the lines to be noise.")

_SHELL_TOOLS = ("Bash", "BashOutput", "TaskOutput")


class CmdFilter(SparesAnchors):
    """Drops known noise, such as passing tests and download progress, from a command's output.

    Filters are chosen by the command or by the shape of the output. A line that no filter knows stays.
    """

    name = "cmdfilter"
    gates = (NOT_A_COMMAND, NO_FILTER_MATCH, LINES_ASKED_FOR, NO_KNOWN_NOISE, LITTLE_TO_GAIN)
    lossy = True
    needs_lines = True

    min_tokens: int = floor(150)
    filters: tuple[Filter, ...] = ()
    """Your own filters, read from the `filters` folder. One with a bundled filter's name replaces it."""
    disable: tuple[str, ...] = ()
    """Names of filters not to use."""

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        call = candidate.call
        if not call.command and call.name not in _SHELL_TOOLS:
            return NOT_A_COMMAND()
        if declined := self.spared(candidate):
            return declined
        offered = candidate.lines or ()
        chosen, noise = self.noise_in(call.command, [line.text for line in offered])
        names = ", ".join(one.name for one in chosen)
        if not chosen:
            return NO_FILTER_MATCH(headline(call.command))
        if not noise:
            return NO_KNOWN_NOISE(names)
        if any(map(_picks_lines, invocations(call.command))):
            return LINES_ASKED_FOR()
        kept = [line for at, line in enumerate(offered) if at not in noise]
        return trim(kept, offered, f"filter {names}: {len(noise):,} lines of noise")

    def noise_in(self, command: str, output: Sequence[str]) -> tuple[list[Filter], set[int]]:
        """The filters that apply, and the positions of the lines that they would drop."""
        lines = as_matched(output)
        chosen = self._chosen(lines, invocations(command))
        for outer in [one for one in chosen if one.prefix]:
            lines = outer.unprefixed(lines)
            chosen += [one for one in self._chosen(lines, ()) if one not in chosen]
        noise = {at for one in chosen for at in one.noise(lines)}
        return chosen, noise.difference(*(one.guarded(lines) for one in chosen if one.keep_from))

    def _chosen(self, lines: list[bytes], runs: Sequence[Invocation]) -> list[Filter]:
        by_name = {one.name: one for one in (*bundled_filters(), *self.filters)}
        output, commands = b"\n".join(lines), utf8("\n".join(str(run).partition("\n")[0] for run in runs))
        return fitting([one for one in by_name.values() if one.name not in self.disable], commands, output)


def _picks_lines(run: Invocation) -> bool:
    options = takewhile(lambda arg: arg.startswith("-"), run.args)
    inverts = any(arg == "--invert-match" or ("v" in arg and arg[1] != "-") for arg in options)
    return run.name in SEARCHERS and not inverts
