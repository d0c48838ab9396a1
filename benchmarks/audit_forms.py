"""Checks every form that the first-send components make of recorded sessions.

    python -m benchmarks.audit_forms PATH...

The decoders and the test for error lines are written here from the reference page, and share no
code with the components. Exits with 1 if any form is at fault.
"""

import asyncio
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import toon_format

from benchmarks.inputs import read_sessions
from cgtui.engine.components.registry import COMPONENTS
from cgtui.engine.config.presets import PRESETS
from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions, Policy
from cgtui.model.session.record import Form
from cgtui.model.session.session import Session
from cgtui.paths import Home
from cgtui.store.forms import StoredMemory

OPT_IN = [*PRESETS["default"]["pipeline"], "reread", "smartcrush", "collapse"]
ARMS = {
    "default": (PRESETS["default"]["pipeline"], {}),
    "opt-in": (OPT_IN, {}),
    "opt-in, no floors": (OPT_IN, {"min_tokens": 1}),
}

BAD_WORDS = {"error", "errors", "err", "fail", "failed", "failure", "failures", "fatal", "panic", "traceback"}
BAD_WORDS |= {"exception", "denied", "refused", "rejected", "aborted"}
WARNING_WORDS = {"warn", "warning", "warnings", "deprecated"}
SUMMARY = re.compile(
    r"(?i)\b\d+ (passed|failed|skipped|errors?|warnings?|files? changed)\b|^(ok|exit code)\s|^PASS$"
)
ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
FOOTER = re.compile(r"\n\[cgtui: full output in (.+)\]\Z")
GAP = re.compile(r"\[… (\d+) lines? omitted: (\d+)(?:-\d+)?(?:, the same as lines? (\d+).*)?\]")
STATES = re.compile(r"\[… (\d+) earlier states? of the next line omitted\]")
DIAGNOSTIC = re.compile(r"\S+\.\w+:\d+:\d+: \S|^\s*\S+\.[a-z]+:\d+: \S")
GUTTER = re.compile(r" *(\d+)(?:[\t→]|$)")


def faults(form: Form, originals: dict[str, str], changed: set[str]) -> Iterator[str]:
    text, original, acted = form.text or "", originals[form.key], set(form.removed)
    if not form.lossy:
        if not decodes(text, original, acted):
            yield "does not decode to its original"
        return
    footer = FOOTER.search(text)
    if not footer or Path(footer[1]).read_bytes().decode("utf-8", "surrogatepass") != original:
        yield "its original cannot be read back"
        return
    text = text[: footer.start()]
    if form.points_at in changed:
        yield "points at a result that was not sent byte for byte"
    if "reread" in acted:
        if rebuilt(text, originals[form.points_at], original) != original:
            yield "the earlier read does not fill its gaps"
    elif "smartcrush" in acted:
        yield from (f"dropped: {said[:120]}" for said in lost(strings(original), set(strings(text))))
    else:
        if "dedup" in acted and originals[form.points_at] != original:
            yield "points at different text"
        yield from line_faults(unfolded(text) if "searchfold" in acted else text, original, acted)


def line_faults(text: str, original: str, acted: set[str]) -> Iterator[str]:
    source = [plain(line) for line in original.split("\n")]
    position, states, kept = 0, 0, set()
    for line in text.split("\n")["dedup" in acted :]:
        if (gap := GAP.fullmatch(line)) and int(gap[2]) == position + 1:
            omitted = source[position : position + int(gap[1])]
            if gap[3] and omitted != source[int(gap[3]) - 1 :][: len(omitted)]:
                yield f"the gap at line {position + 1} does not repeat the lines that it names"
            elif acted == {"extract"} and not gap[3]:
                yield f"the gap at line {position + 1} names no lines that it repeats"
            position += int(gap[1])
        elif redrawn := STATES.fullmatch(line):
            states = int(redrawn[1])
        elif position < len(source) and pieces(plain(line)) == pieces(source[position])[states:]:
            kept.add(source[position])
            position, states = position + 1, 0
        else:
            yield f"line {position + 1} is not the original's: {line[:120]}"
            return
    if position != len(source):
        yield "its gaps do not add up"
    if "dedup" in acted and GUTTER.match(original):
        return  # source code that says "error" reports none, and is whole where the form points
    for line in source:
        if line not in kept and (reports(line) or warns(line)):
            yield f"dropped: {line[:120]}"


def words(line: str) -> set[str]:
    return {word.strip("#*[](){}<>:;,.!'\"`") for word in line.lower().split()}


def reports(line: str) -> bool:
    return bool(
        words(line) & BAD_WORDS
        or SUMMARY.search(line)
        or re.search(r"\w(Error|Exception):", line)
        or DIAGNOSTIC.search(line)
    )


def warns(line: str) -> bool:
    return bool(words(line) & WARNING_WORDS)


def lost(said: list[str], kept: set[str]) -> list[str]:
    return [text for text in said if text not in kept and (reports(text) or warns(text))]


def plain(line: str) -> str:
    return ESCAPE.sub("", line).rstrip()


def pieces(line: str) -> list[str]:
    return [piece.rstrip() for piece in line.split("\r") if piece.strip()]


def decodes(text: str, original: str, acted: set[str]) -> bool:
    if "searchfold" in acted:
        return unfolded(text) == original
    if "toon" not in acted:
        return json_values(text) == json_values(original)
    return [toon_format.loads(text, parse_int=number, parse_float=number)] == json_values(original)


def number(spelling: str) -> tuple[str, str]:
    return ("number", spelling)


def json_values(text: str) -> list:
    decoder, values = json.JSONDecoder(parse_int=number, parse_float=number), []
    while text := text.lstrip():
        value, end = decoder.raw_decode(text)
        if isinstance(value, dict) and str(value.get("stdout")).lstrip().startswith(("{", "[")):
            inner = value["stdout"]
            value["stdout"] = json_values(inner)[0] if isinstance(inner, str) else inner
        values.append(value)
        text = text[end:]
    return values


def strings(text: str) -> list[str]:
    def within(value: object) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            for child in value.values() if isinstance(value, dict) else value:
                yield from within(child)

    return list(within(json_values(text)))


def unfolded(text: str) -> str:
    lines, heading = [], ""
    for line in text.split("\n"):
        if re.fullmatch(r"\[[^\s:\[\]]*[/.][^:\[\]]*\]", line):
            heading = line[1:-1]
        elif heading and not line:
            heading = ""
        elif heading and not heading.endswith("/") and line[0].isdigit():
            lines.append(heading + line.lstrip("0123456789")[0] + line)
        else:
            lines.append(line if line == "--" else heading + line)
    return "\n".join(lines)


def rebuilt(text: str, earlier: str, original: str) -> str:
    """The re-read, with each gap filled from the earlier read and given the original's gutter."""
    source, then, lines = original.split("\n"), earlier.split("\n"), []
    numbered_now = all(map(GUTTER.match, source))
    if all(map(GUTTER.match, then)):
        by_number = {int(GUTTER.match(line)[1]): GUTTER.sub("", line, count=1) for line in then}
    else:  # printed by cat or sed, so only its text can be checked
        by_number = None
    for line in text.split("\n"):
        if not (gap := GAP.fullmatch(line)):
            lines.append(line)
            continue
        omitted = source[len(lines) : len(lines) + int(gap[1])]
        bare = [GUTTER.sub("", each, count=1) if numbered_now else each for each in omitted]
        if by_number is None:
            holds = "\n".join(bare) in earlier
        else:
            holds = bare == [by_number.get(int(gap[3]) + at) for at in range(len(bare))]
        numbered_truly = not numbered_now or GUTTER.match(omitted[0])[1] == gap[2]
        lines += omitted if holds and numbered_truly else [line]
    return "\n".join(lines)


async def forms_of(session: Session, engine: Engine, policy: Policy) -> list[Form]:
    forms = []
    for turn in session.turns:
        plan = await engine.plan(turn.request, Conditions(policy, thread=turn.record.thread))
        engine.settle(plan, turn.record.usage)
        forms += [trail.form for trail in plan.decision.trails]
    return forms


def originals_of(session: Session) -> dict[str, str]:
    originals, visited = {}, set()
    for turn in session.turns:
        for prefix in turn.request.history.prefixes():
            if prefix.id in visited:
                break
            visited.add(prefix.id)
            originals |= {b.result.key: b.result.text for b in prefix.message.blocks if b.result}
    return originals


def audit(paths: list[Path], arm: str) -> int:
    names, settings = ARMS[arm]
    policy = Policy(tuple(kind(**settings) for name, kind in COMPONENTS.items() if name in names))
    counts, by_component, changed = Counter(), Counter(), set()
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(StoredMemory(Home.at(Path(folder))))
        for session in read_sessions(paths):
            originals = originals_of(session)
            for form in asyncio.run(forms_of(session, engine, policy)):
                counts["results"] += 1
                if form.text is None:
                    continue
                counts["lossy" if form.lossy else "lossless"] += 1
                by_component.update(list(form.removed))
                changed.add(form.key)
                for fault in faults(form, originals, changed):
                    counts["faults"] += 1
                    print(f"  {session.id} {form.key} {'+'.join(form.removed)}: {fault!r}")
    totals = ", ".join(f"{counts[kind]:,} {kind}" for kind in ("results", "lossless", "lossy", "faults"))
    print(f"{arm}: {totals}; forms by component: {dict(by_component.most_common())}")
    return counts["faults"]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(any([audit([Path(name) for name in sys.argv[1:]], arm) for arm in ARMS]))  # noqa: C419
