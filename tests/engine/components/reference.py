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
from tests.engine.components.samples import output_of, read
from tests.support import exchange, run

PAGE = Path(__file__).parents[3] / "docs/components.md"

INTRODUCTION = """\
# Components

<!-- Written by `python -m tests.engine.components.reference`. Edit the declarations, not this page. -->

A component is one way to shrink tool results. When it leaves a result alone, it gives a named reason,
called a gate. The text that it sends in a result's place is called a form. A lossless form is checked by
decoding it. A lossy one drops whole lines or JSON records, marks each gap with a count, and names a file
that holds the original. Most act when a result is first sent; a sweep is an opt-in step that reopens
older results. `dedup` and `reread` point at an earlier result, so they act only where the proxy does the
trimming: `cgtui claude --no-hook` or `cgtui serve`.

The `default` preset removes only what is provably noise, so output that it does not know stays whole.
Errors, warnings, `file:line:` diagnostics and a run's summary are **protected lines**. No built-in filter
drops the last copy of one, though `mask` may, and so may a pointer to an earlier read of a file.

This shows each component's decision on any output:

    pytest -v 2>&1 | cgtui reduce --command "pytest -v" --gates

[The figures](figures/components.md) say what the components save on real sessions."""

SHARED_SETTINGS = """\
Settings go under `components.NAME` in the [config file](config.md). Each component leaves alone any
result with fewer tokens than its `min_tokens`. All but `failed_run`, `mask`, `dedup` and
`reread` leave file contents and diffs alone, even those shown through `ssh`, a script or an MCP tool,
unless you set `skip_file_reads: false`. Where a component knows output only by its shape, it also skips
any call that names a file.

In the examples, `-` marks a line that is removed and `+` a line that is added. The last line of a lossy
result, which names the original, is not shown."""

TESTED_ON = """\
Each filter is tested on a passing and a failing run of the real tool, except `docker` and `gh-run`, whose
examples were written by a model. `gh-run` has met real logs in the [audited sessions](figures/components.md),
but `docker` has met none."""

OWN_FILTERS = """\
## Your own command filters

Put a TOML file in the `filters` folder beside your config file. The filter takes the file's name. Its
patterns are [RE2](https://github.com/google/re2/wiki/Syntax), and see each line without terminal escapes
or trailing space. It is tested on its examples when it loads, and it cannot drop a protected line.

```toml
commands = ['deploy\\b']
drop = ['uploaded \\S+']

[[examples]]
command = "cd site && ./deploy"
output = '''
- uploaded index.html
  skipped draft.html
'''
```

In an example, a line that starts with `- ` is dropped, and one that starts with two spaces stays."""

_HITS = [f"src/shop/orders.py:{hit}" for hit in ("12:total()", "40:total(cart)", "58:total(returned)")]
_WAITING = [
    "\x1b[1mbuilding\x1b[0m",
    *["waiting-for-the-lock-on-the-build-directory"] * 9,
    "ready",
    "10%\r60%\r100%",
]
_PASSING = [f"tests/test_cart.py::test_total[{n}] PASSED" for n in range(9)]
_CODE = [f"total+=price_of(items[{n}],discount=rates[{n}])" for n in range(1, 13)]
_RECORDS = json.dumps([{"id": n, "state": "open"} for n in range(3)], separators=(",", ":"))

# Each component's settings for its example, and the exchanges; the last is the one shown.
EXAMPLES = {
    "dedup": ({}, [read(_CODE), read(_CODE)]),
    "reread": ({"context_lines": 0}, [read(_CODE), read([*_CODE, "check(total)"])]),
    "format": ({}, [exchange(json.dumps({"stdout": json.dumps({"total": 1.5}, indent=2)}), "./orders")]),
    "toon": ({}, [exchange(_RECORDS, "./orders")]),
    "cmdfilter": ({}, [exchange("\n".join([*_PASSING, "9 passed"]), "pytest -v")]),
    "extract": ({}, [exchange("\n".join(_WAITING), "./build")]),
    "searchfold": ({}, [exchange("\n".join(_HITS), "grep -rn total src")]),
}
_MOST_REMOVED_SHOWN = 3  # lines in a row


def page():
    declared = Counter(gate for kind in COMPONENTS.values() for gate in kind.gates)
    shared = [*gates.SHARED, *(gate for gate, users in declared.items() if users > 1)]
    parts = [INTRODUCTION, _overview(), SHARED_SETTINGS]
    for name, kind in COMPONENTS.items():
        parts += [f"## {name}", inspect.getdoc(kind), *_example(name)]
        parts += bullets("Settings, with their defaults", settings_rows(kind()))
        parts += bullets(
            "Gates", [(f"`{gate.name}`", gate.meaning) for gate in kind.gates if gate not in shared]
        )
    parts += [
        "## Gates that components share",
        *bullets("", [(f"`{gate.name}`", gate.meaning) for gate in shared]),
    ]
    bundled = ", ".join(f"`{one.name}`" for one in bundled_filters())
    parts += ["## Bundled command filters", f"{bundled}.", TESTED_ON]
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
    settings, exchanges = EXAMPLES[name]
    component, shown = COMPONENTS[name](min_tokens=1, **settings), exchanges[-1]
    trail = run([component], *exchanges)
    given = ", ".join(f"`{key}: {value}`" for key, value in settings.items())
    after = trail.form.text.partition("\n[cgtui: full output in ")[0]
    return [*([f"With {given}:"] if given else []), _block(_diff(output_of(shown), after), "diff")]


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


def _block(text, language="text"):
    visible = text.replace("\x1b", "\\e").replace("\r", "\\r")
    return f"```{language}\n{visible}\n```"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
