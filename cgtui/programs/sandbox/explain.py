"""Explains a program's error in plain words, and shows how to write the same thing in Starlark."""

import re
from typing import NamedTuple

from cgtui.engine.components.extract_llm import gates
from cgtui.model.services import Fault, Run


class Explanation(NamedTuple):
    """An error in plain words, with code that avoids it."""

    plain: str
    starlark_way: str = ""  # a few lines of code


_KEEP = 'OUTPUT = "\\n".join(kept)'
_BY_MESSAGE = {
    r"keyword `try`": Explanation(
        "Starlark has no exceptions: an error ends the program, and the result goes as it is. "
        "Test first for whatever could go wrong.",
        'parts = line.split(":")\nif len(parts) > 1 and parts[1].isdigit():\n    number = int(parts[1])',
    ),
    r"no `match` statement": Explanation(
        "Test the cases one after another.", 'if line.startswith("E"):\n    kept.append(line)'
    ),
    r"no `:=`": Explanation(
        "It is repaired only where it opens an `if`, an assignment or a `return`. Assign the name first.",
        'for line in lines:\n    match = re.match("E ", line)',
    ),
    r"there is no .*\bdeque\b": Explanation(
        "There are no modules. A list does the work of a deque.", "kept = (kept + [line])[-3:]"
    ),
    r"there is no .*\b(Counter|defaultdict)\b": Explanation(
        "There are no modules. A Counter or defaultdict is repaired only while it stays under one name.",
        "counts[key] = counts.get(key, 0) + 1\ngroups.setdefault(key, []).append(line)",
    ),
    r"keyword `(import|from)`|No imports|Variable `(os|sys|math|string|collections|itertools)`": Explanation(
        "There are no modules, and no files, network or clock. `re` and `json` are there already."
    ),
    r"keyword `class`": Explanation(
        "Starlark has no classes. A dict holds what changes, and a struct what does not.",
        'block = {"title": line, "lines": []}',
    ),
    r"keyword `yield`": Explanation(
        "Starlark has no generators. Build a list and return it.",
        'def failures(lines):\n    return [line for line in lines if "FAIL" in line]',
    ),
    r"keyword `with`|Variable `(open|input|eval|exec|__import__)`": Explanation(
        "A program reads nothing but the string INPUT, and runs no other code.", "lines = INPUT.splitlines()"
    ),
    r"keyword `(global|nonlocal)`|Local variable .* before assignment": Explanation(
        "A function cannot assign a variable outside it. Keep shared state in a dict, and set it before use.",
        'state = {"count": 0}\ndef note():\n    state["count"] += 1',
    ),
    r"Variable `(frozen)?set`|expected one of \":\"": Explanation(
        "A set is repaired unless it is printed or asked for its type. Sort it into a list first.",
        '", ".join(sorted(names))',
    ),
    r"keyword `is`": Explanation(
        "Values have no identity. Compare them, or their positions.", "one == other"
    ),
    r"keyword `(raise|assert)`": Explanation("`fail` ends the program with a message.", 'fail("no summary")'),
    r"keyword `del`": Explanation(
        "Build the list without those items.", "lines = lines[:start] + lines[end:]"
    ),
    r"keyword 'for'": Explanation(
        "Starlark has no generator expressions. A list is computed all at once, "
        "which here could give another result, so it was not repaired.",
        "kept = [line for line in lines if line.strip()]",
    ),
    r"Variable `(next|iter)`": Explanation(
        "There are no iterators. Walk a list by its index.",
        'for at, line in enumerate(lines):\n    following = lines[at + 1] if at + 1 < len(lines) else ""',
    ),
    r"Variable `\w+` not found|before assignment": Explanation(
        "Nothing has this name here. Names are checked before the start, even in code that never runs."
    ),
    r"`NoneType` has no attribute `(group|span|start|end)": Explanation(
        "The pattern did not match, so there is no match to read.",
        'match = re.search(r"::(\\w+)", line)\nif match:\n    name = match.group(1)',
    ),
    r"`\[\]`.*`struct`": Explanation("A match cannot be indexed.", "match.group(1)"),
    r"has no attribute": Explanation("This kind of value has no such method. The trace shows what it holds."),
    r"Index .* out of bound": Explanation(
        "The list or string is shorter than that. Blank lines are the usual cause.",
        'name = parts[1] if len(parts) > 1 else ""',
    ),
    r"Key .* (was )?not found": Explanation("The dict has no such key.", 'record.get("name", "")'),
    r"mutates an iterable": Explanation(
        "A list or dict cannot change while a loop reads it. Loop over a copy.", "for line in list(lines):"
    ),
    r"JSONDecodeError": Explanation(
        "The text is not JSON. Check that first.", "if json.valid(INPUT):\n    data = json.decode(INPUT)"
    ),
    r"Cannot parse|invalid literal|not a valid number|could not convert": Explanation(
        "The text is not a number. Check that first.", "count = int(word) if word.isdigit() else 0"
    ),
    r"at position \d": Explanation(
        "The regular expression is malformed. To match text as it is, escape it.",
        're.search(re.escape("f(x"), line)',
    ),
    r"not supported|[Tt]ype of parameter": Explanation(
        "These values are not of types that go together. Starlark converts nothing by itself.",
        '"line " + str(number)',
    ),
    r"nested too deeply": Explanation(
        "A function calls itself without end, or an expression or a value is far too deep. Use a loop."
    ),
}
_BY_FAULT = {
    Fault.SYNTAX: Explanation("The program cannot be read at this point, as Starlark or as repaired Python."),
    Fault.RUNTIME: Explanation("The program failed here. The end of the trace shows its variables."),
    Fault.BUDGET: Explanation(
        "The program was stopped. Look for a loop that never advances, or a value that keeps growing.",
        "for line in INPUT.splitlines():",
    ),
    Fault.NOT_A_STRING: Explanation("The answer is the string in OUTPUT, set outside any function.", _KEEP),
}
BY_CHECK = {
    gates.EMPTY: Explanation("The program kept nothing. Step through it to see which test never holds."),
    gates.INVENTED: Explanation(
        "A filter keeps whole lines, or JSON records and keys, and adds no words of its own. "
        "cgtui marks each gap with a count, and a remark belongs in SUMMARY.",
        f'{_KEEP}\nSUMMARY = "%d lines kept" % len(kept)',
    ),
    gates.NO_SAVING: Explanation(
        "Each gap costs a marker, and the path of the original is added. Drop more, in longer runs."
    ),
    gates.LOST_ERROR: Explanation(
        "Errors, warnings and summaries are put back, marked with !. Too little else was dropped.",
        "if is_error(line):  # the test that this check makes\n    kept.append(line)",
    ),
    gates.LOST_IDENTIFIER: Explanation(
        "The conversation is about these names, so a line that mentions each is put back.",
        "if any([name in line for name in names]):\n    kept.append(line)",
    ),
}


def explain(run: Run) -> Explanation:
    """The explanation of a run's fault."""
    assert run.fault is not None
    known = (found for pattern, found in _BY_MESSAGE.items() if re.search(pattern, run.message))
    return next(known, _BY_FAULT[run.fault])
