"""The `format` component, which minifies JSON."""

import msgspec

from cgtui.engine.components.anchors import SkipsFileReads
from cgtui.engine.components.contract import Candidate, Declined, Gate, Offer, Recode, Verdict
from cgtui.engine.components.json_values import NOT_JSON, compact, documents, opened

ALREADY_COMPACT = Gate("already_compact", "The JSON has no whitespace to remove.")


class Format(SkipsFileReads):
    """Removes the whitespace from JSON.

    JSON inside a `stdout` string is shown without its escapes. Numbers stay as they were written.
    """

    name = "format"
    gates = (NOT_JSON, ALREADY_COMPACT)

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        found = documents(candidate.text)
        if isinstance(found, Declined):
            return found
        if declined := self.decline_possible_file(candidate):
            return declined
        lines = []
        for value, source in found:
            inside = opened(value)
            lines.append(msgspec.json.format(source, indent=-1) if inside is value else compact(inside))
        text = "\n".join(lines)
        return Recode(text, "JSON minified") if len(text) < len(candidate.text) else ALREADY_COMPACT()

    def restores(self, form: str, source: str) -> bool:
        ours, theirs = documents(form), documents(source)
        if isinstance(ours, Declined) or isinstance(theirs, Declined):
            return False
        return [value for value, _ in ours] == [opened(value) for value, _ in theirs]
