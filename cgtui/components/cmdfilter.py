"""The `cmdfilter` component, which drops the lines that a command filter knows to be noise."""

from collections.abc import Sequence
from itertools import takewhile

from cgtui.components.anchors import SparesAnchors, programs_of
from cgtui.components.contract import Candidate, Declined, Gate, Offer, Verdict, floor
from cgtui.components.filter_spec import Filter, as_matched, bundled_filters, fitting
from cgtui.components.lines import as_displayed, states_of
from cgtui.components.progress import is_finished_progress
from cgtui.components.shell import QUIET, SEARCHERS, Invocation, headline, invocations
from cgtui.components.signals import LITTLE_TO_GAIN, trim
from cgtui.wire.jsontext import utf8

NOT_A_COMMAND = Gate("not_a_command", "The result is not the output of a shell command.")
NO_FILTER_MATCH = Gate("no_filter_match", "No filter knows the command or the shape of its output.")
LINES_ASKED_FOR = Gate(
    "lines_asked_for", "The agent asked for these lines, with an option or a tool such as grep."
)
MIXED_OUTPUT = Gate("mixed_output", "The command also runs a program that no filter knows.")
NO_KNOWN_NOISE = Gate("no_known_noise", "A filter matched, and knows none of the lines to be noise.")

_SHELL_TOOLS = ("Bash", "BashOutput", "TaskOutput")
_PASSING_ON = ("cat", "head", "tail", "tee")


class CmdFilter(SparesAnchors):
    """Drops known noise, such as passing tests and download progress, from a command's output.

    Filters are chosen by the command or by the shape of the output. A line that no filter knows stays, and
    nothing is dropped if the command asks for those lines, as `go test -run` does.
    """

    name = "cmdfilter"
    gates = (NOT_A_COMMAND, NO_FILTER_MATCH, LINES_ASKED_FOR, MIXED_OUTPUT, NO_KNOWN_NOISE, LITTLE_TO_GAIN)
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
        if declined := self._in_doubt(candidate, chosen):
            return declined
        kept = [line for at, line in enumerate(offered) if at not in noise]
        return trim(kept, offered, f"filter {names}: {len(noise):,} lines of noise")

    def _in_doubt(self, candidate: Candidate, chosen: Sequence[Filter]) -> Declined | None:
        """The reason why lines that look like noise may be none, given the command that printed them."""
        command = candidate.call.command
        runs = invocations(command)
        if any(map(_picks_lines, programs_of(command))) or any(
            one.is_overruled_by(command) for one in chosen
        ):
            return LINES_ASKED_FOR()
        printing = [run for run in runs if not (run.piped or run.redirected or run.name in QUIET)]
        unknown = [run for run in printing if not any(one.knows(str(run)) for one in chosen)]
        if unknown and len(printing) > 1:
            return MIXED_OUTPUT(unknown[0].name)
        return None if printing and not unknown else self.spared_in_doubt(candidate)

    def noise_in(self, command: str, output: Sequence[str]) -> tuple[list[Filter], set[int]]:
        """The filters that apply, and the positions of the lines that they would drop."""
        lines = as_matched(output)
        chosen = self._chosen(lines, invocations(command))
        for outer in [one for one in chosen if one.prefix]:
            lines = outer.unprefixed(lines)
            chosen += [one for one in self._chosen(lines, ()) if one not in chosen]
        noise = {at for one in chosen for at in one.noise(lines) if _is_all_shown(output[at])}
        return chosen, noise.difference(
            *(one.guarded(lines) for one in chosen if one.keep_from or one.drop_from)
        )

    def _chosen(self, lines: list[bytes], runs: Sequence[Invocation]) -> list[Filter]:
        by_name = {one.name: one for one in (*bundled_filters(), *self.filters)}
        output, commands = b"\n".join(lines), utf8("\n".join(str(run).partition("\n")[0] for run in runs))
        return fitting([one for one in by_name.values() if one.name not in self.disable], commands, output)


def _is_all_shown(line: str) -> bool:
    """Whether a line's last state, which is all that patterns see, stands for the whole line."""
    return (
        "\r" not in line
        or len(states_of(line)) == bool(as_displayed(line).strip())
        or is_finished_progress(line)
    )


def _picks_lines(run: Invocation) -> bool:
    """Whether a program selects or reorders lines, as against passing them on."""
    if run.name not in SEARCHERS:
        return run.piped and run.name not in _PASSING_ON
    options = takewhile(lambda arg: arg.startswith("-"), run.args)
    inverts = any(arg == "--invert-match" or ("v" in arg and arg[1] != "-") for arg in options)
    return not (run.piped and inverts)
