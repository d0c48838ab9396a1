"""The `toon` component, which turns JSON records into a TOON table."""

from typing import Any

import msgspec

from cgtui.engine.components.anchors import SkipsFileReads
from cgtui.engine.components.contract import Candidate, Declined, Gate, Offer, Recode, Verdict
from cgtui.engine.components.json_values import NOT_JSON, compact, content, is_one_value

NO_TABLE = Gate("not_uniform_object_array", "The JSON has no array of flat records that share their keys.")
NOT_SHORTER = Gate("not_shorter", "TOON would be no shorter than minified JSON.")

# The encoder would respell 1.10 as 1.1, so a number passes through it as a word with this flag.
_NUMBER = "\ue000"
_FEWEST_ROWS = 3


class Toon(SkipsFileReads):
    """Writes JSON that holds an array of similar records as TOON, which names their keys once.

    It also reaches JSON inside a `stdout` string. Numbers stay as they were written.
    """

    name = "toon"
    gates = (NOT_JSON, NO_TABLE, NOT_SHORTER)

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        value = content(candidate.text)
        if isinstance(value, Declined):
            return value
        if declined := self.decline_possible_file(candidate):
            return declined
        # TOON would show several separate values as one array, which would be wrong.
        if not (rows := _table_rows(value)) or not is_one_value(candidate.text):
            return NO_TABLE()
        import toon_format

        flagged = toon_format.dumps(value, default=lambda number: _NUMBER + bytes(number).decode())
        text, minified = flagged.replace(_NUMBER, ""), compact(value)
        if len(text) >= len(minified):
            return NOT_SHORTER(f"{len(text):,} >= {len(minified):,} characters")
        return Recode(text, f"{rows:,} records as a table")

    def restores(self, form: str, source: str) -> bool:
        import toon_format

        return bool(
            toon_format.loads(form, parse_int=msgspec.Raw, parse_float=msgspec.Raw) == content(source)
        )


def _table_rows(value: Any) -> int:
    if isinstance(value, dict):
        return sum(map(_table_rows, value.values()))
    if not isinstance(value, list):
        return 0
    is_table = len(value) >= _FEWEST_ROWS and all(
        isinstance(row, dict)
        and row.keys() == value[0].keys()
        and not any(isinstance(cell, list) for cell in row.values())
        for row in value
    )
    return len(value) if is_table else sum(map(_table_rows, value))
