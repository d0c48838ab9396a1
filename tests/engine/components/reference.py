"""Writes docs/components.md from the declarations: `python -m tests.engine.components.reference`."""

import inspect
import json
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path

from pydantic import BaseModel

from cgtui.engine.components import gates
from cgtui.engine.components.cmdfilter import Filter, bundled_filters
from cgtui.engine.components.descriptions import descriptions
from cgtui.engine.components.registry import COMPONENTS
from cgtui.engine.config.presets import PRESETS
from tests.engine.components.samples import output_of
from tests.support import exchange, run

PAGE = Path(__file__).parents[3] / "docs/components.md"

INTRODUCTION = """\
# Components

<!-- Written by `python -m tests.engine.components.reference`. Edit the declarations, not this page. -->

A [component](concepts.md#components) shrinks one kind of tool result. A lossless one is checked by
decoding its form. A lossy one drops whole lines or JSON records, but keeps **protected lines**: errors,
warnings, `file:line:` diagnostics and summaries. Only `mask`, and a pointer to an earlier read of a file,
may drop those. `dedup` and `reread` act only on the wire, under `cgtui claude --no-hook` or `cgtui
serve`.

`cgtui reduce` shows each component's decision on any output under 8 MB. See also [what they
save](figures/components.md).

    pytest -v 2>&1 | cgtui reduce --command "pytest -v" --gates"""

SHARED_SETTINGS = """\
Settings go under `components.NAME` in the [config](config.md), and their defaults are in brackets. All
but the first four components leave file contents and diffs alone, unless you set `skip_file_reads:
false`."""

TESTED_ON = "Each is tested on real runs, except `docker` and `gh-run`, whose examples a model wrote."

OWN_FILTERS = """\
For your own, put a TOML file of [RE2](https://github.com/google/re2/wiki/Syntax) patterns in the
`filters` folder beside your config. It is tested on its examples when it loads, and it cannot drop a
protected line.

```toml
commands = ['deploy\\b']
drop = ['uploaded \\S+']

[[examples]]  # a line that starts with "- " must be dropped
command = "cd site && ./deploy"
output = '''
- uploaded index.html
  skipped draft.html
'''
```"""

_HITS = [f"src/shop/orders.py:{hit}" for hit in ("12:total()", "40:total(cart)", "58:total(returned)")]
_PASSING = [f"tests/test_cart.py::test_total[{n}] PASSED" for n in range(9)]
_RECORDS = json.dumps([{"id": n, "state": "open"} for n in range(3)], separators=(",", ":"))

EXAMPLES = {
    "toon": exchange(_RECORDS, "./orders"),
    "cmdfilter": exchange("\n".join([*_PASSING, "9 passed"]), "pytest -v"),
    "searchfold": exchange("\n".join(_HITS), "grep -rn total src"),
}
_MOST_REMOVED_SHOWN = 3  # lines in a row


def page():
    declared = Counter(gate for kind in COMPONENTS.values() for gate in kind.gates)
    shared = [*gates.SHARED, *(gate for gate, users in declared.items() if users > 1)]
    parts = [INTRODUCTION, _overview(), SHARED_SETTINGS]
    for name, kind in COMPONENTS.items():
        parts += [f"## {name}", inspect.getdoc(kind), *_example(name)]
        parts += bullets("Settings", settings_rows(kind()))
        parts += bullets(
            "Gates", [(f"`{gate.name}`", gate.meaning) for gate in kind.gates if gate not in shared]
        )
    parts += [
        "## Gates that components share",
        *bullets("", [(f"`{gate.name}`", gate.meaning) for gate in shared]),
    ]
    bundled = ", ".join(f"`{one.name}`" for one in bundled_filters())
    parts += ["## Command filters", f"`cmdfilter` comes with {bundled}. {TESTED_ON}"]
    keys = [(f"`{key}`", meaning) for key, meaning in descriptions(Filter).items() if meaning]
    return "\n\n".join([*parts, OWN_FILTERS, *bullets("", keys)]) + "\n"


def _overview():
    rows = ["|In running order|Kind|`min_tokens`|Presets|", "|---|---|--:|---|"]
    for name, kind in COMPONENTS.items():
        presets = (
            ", ".join(preset for preset, held in PRESETS.items() if name in held["pipeline"]) or "opt-in"
        )
        rows.append(
            f"|[`{name}`](#{name})|{'lossy' if kind.lossy else 'lossless'}|{kind().min_tokens}|{presets}|"
        )
    return "\n".join(rows)


def _example(name):
    if name not in EXAMPLES:
        return ["See [programs](programs.md)."] if name in ("programs", "extract_llm") else []
    trail = run([COMPONENTS[name](min_tokens=1)], EXAMPLES[name])
    after = trail.form.text.partition("\n[cgtui: full output in ")[0]
    return [f"```diff\n{_diff(output_of(EXAMPLES[name]), after)}\n```"]


def _diff(before, after):
    before, after, lines = before.split("\n"), after.split("\n"), []
    for change, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        old, new = before[start:end], after[new_start:new_end]
        if change == "equal":
            lines += [f" {line}" for line in old]
        else:
            old = old if len(old) <= _MOST_REMOVED_SHOWN else [*old[:2], "…"]
            lines += [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    return "\n".join(lines)


def settings_rows(settings, prefix=""):
    rows = []
    for key, meaning in descriptions(type(settings)).items():
        value = getattr(settings, key)
        if isinstance(value, BaseModel):
            rows += settings_rows(value, f"{prefix}{key}.")
        elif f"{prefix}{key}" != "min_tokens" and (key, value) != ("skip_file_reads", True):
            rows.append((f"`{prefix}{key}` (`{json.dumps(value, separators=(',', ':'))}`)", meaning))
    return rows


def bullets(title, rows):
    items = "\n".join(f"- {name}: {meaning}" for name, meaning in rows)
    return [*([f"{title}:"] if title else []), items] if rows else []


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
