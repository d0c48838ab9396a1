"""Writes docs/components.md from the components' declarations: `python -m tests.components.reference`."""

import inspect
import json
from pathlib import Path

from pydantic import BaseModel

from cgtui.components import gates
from cgtui.components.descriptions import descriptions
from cgtui.components.filter_spec import Filter, bundled_filters
from cgtui.components.registry import COMPONENTS
from cgtui.config.presets import PRESETS
from cgtui.engine.draft import UNDOINGS
from tests.components.samples import captured, envelope, output_of, read, source, swept, tasks
from tests.support import exchange, request, run, user

PAGE = Path(__file__).parents[2] / "docs/components.md"

INTRODUCTION = """\
# Components

<!-- Written by `python -m tests.components.reference`. Edit the components' declarations, not this page. -->

A component is one named way to shrink tool results or improve caching. When it declines, it names a gate.
A lossless form is verified by decoding it. A lossy one drops whole lines or whole JSON records, marks
each gap with a count, and names a file that holds the original. No built-in filter drops a line that
reports an error, a failure, a warning's first occurrence or a summary; `mask` may, in an old result.

Try the pipeline on anything, and see each decision:

    pytest -v 2>&1 | cgtui reduce --command "pytest -v" --gates

Settings go under `components.NAME` in the [config file](config.md). The examples below are run with the
floors lifted. What the components save on real sessions is in [the figures](figures/components.md)."""

TESTED_ON = """\
Each is tested on its own examples, and on a passing and a failing run of the real tool, except `docker` and
`gh-run`. Those two were **not tested on output of the real tool**: their examples were written by a model,
after the tools' formats. `gh-run` has met two real logs in the [audited sessions](figures/components.md);
`docker` has met none. A line that they do not know stays."""

OWN_FILTERS = """\
## Your own command filters

Put a TOML file in the `filters` folder beside your config file. Its name is the filter's name. Patterns are
[RE2](https://github.com/google/re2/wiki/Syntax), and see each line without terminal escapes or trailing
space. A filter is tried on its examples when it loads, and can never drop an error line.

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

_HITS = [
    "src/shop/cart/totals.py-11-",
    "src/shop/cart/totals.py:12:def total(items):",
    "src/shop/cart/totals.py-13-    return sum(items)",
    "src/shop/api/orders.py:40:    due = total(cart)",
    "src/shop/api/orders.py:58:    refund = total(returned)",
]
_WAITING = ["\x1b[1mbuilding\x1b[0m", *["waiting for the lock on the build directory"] * 9, "10%\r60%\r100%"]
_PACKING = [f"packing assets/images/product-{n}.png" for n in range(14)]
_PACKING[8] = "warning: product-8.png is over 2 MB"
_ORDERS = [{"id": n, "state": "failed" if n == 12 else "shipped"} for n in range(1, 21)]
_EDITED = [*source(5), "    check(total)", *source(14)[5:]]

# Each component's settings for its example, and the exchanges; the last is the one shown.
EXAMPLES = {
    "failed_run": ({}, [captured("jest-fail")]),
    "mask": ({"keep_last": 0}, [read(source(9))]),
    "dedup": ({}, [read(source(9)), read(source(9))]),
    "reread": ({"min_run": 4, "context_lines": 1}, [read(source(14)), read(_EDITED)]),
    "smartcrush": ({}, [exchange(json.dumps(_ORDERS), "./orders")]),
    "format": ({}, [exchange(envelope(tasks(1)), "./tasks")]),
    "toon": ({}, [exchange(json.dumps(tasks(3)), "./tasks")]),
    "cmdfilter": ({}, [captured("jest-pass")]),
    "extract": ({}, [exchange("\n".join(_WAITING), "./build")]),
    "collapse": (
        {"head_lines": 1, "tail_lines": 1, "context_lines": 0},
        [exchange("\n".join(_PACKING), "./pack")],
    ),
    "searchfold": ({}, [exchange("\n".join(_HITS), "grep -rn -C1 total src")]),
}


def page():
    overview = [
        (
            f"[`{name}`](#{name})",
            "lossy" if kind.lossy else "lossless",
            ", ".join(preset for preset, held in PRESETS.items() if name in held["pipeline"]) or "opt-in",
        )
        for name, kind in COMPONENTS.items()
    ]
    parts = [INTRODUCTION, _table(("In running order", "Kind", "Presets"), overview)]
    for name, kind in COMPONENTS.items():
        parts += [f"## {name}", inspect.getdoc(kind), *_example(name)]
        parts += [_table(("Setting", "Default", "Meaning"), _settings(kind())), _gates(kind.gates)]
    parts += ["## Gates that components share", _gates(gates.SHARED)]
    parts += [_table(("Undone because", "Meaning"), [(f"`{why}`", text) for why, text in UNDOINGS.items()])]
    parts += ["## Bundled command filters", TESTED_ON]
    parts += [_table(("Filter", "Drops"), [(f"`{one.name}`", one.about) for one in bundled_filters()])]
    keys = [(f"`{key}`", meaning) for key, meaning in descriptions(Filter).items() if meaning]
    return "\n\n".join([*parts, OWN_FILTERS, _table(("Key", "Meaning"), keys)]) + "\n"


def _example(name):
    if name == "cachesplit":
        return _split_example()
    if name not in EXAMPLES:
        return ["Its filter is a Starlark program; [programs.md](programs.md) shows one at work."]
    settings, exchanges = EXAMPLES[name]
    component, shown = COMPONENTS[name](min_tokens=1, **settings), exchanges[-1]
    if name == "failed_run":
        trail = swept([component], shown, captured("jest-pass"))[0]
    else:
        trail = swept([component], shown)[0] if component.in_sweeps else run([component], *exchanges)
    given = ", ".join(f"`{key}: {value}`" for key, value in settings.items())
    before = f"Before, from `{trail.subject}`" + (", read a second time" if len(exchanges) > 1 else "")
    after = f"After, with {given}" if given else "After"
    return [f"{before}:", _block(output_of(shown)), f"{after}:", _block(trail.form.text)]


def _split_example():
    text = "Read before you write. " * 100 + "\ngitStatus: M cart.py"
    system = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
    offset = COMPONENTS["cachesplit"]().split_of(request([user("Hi")], system=system)).offset
    stable, tail = f"…{text[offset - 24 : offset]}", text[offset:]
    before, after = f"{stable + tail!r}  cache mark", f"{stable!r}  cache mark\n{tail!r}"
    return ["Before, one system block:", _block(before), "After, two:", _block(after)]


def _settings(settings, prefix=""):
    rows = []
    for key, meaning in descriptions(type(settings)).items():
        value = getattr(settings, key)
        if isinstance(value, BaseModel):
            rows += _settings(value, f"{prefix}{key}.")
        else:
            rows.append((f"`{prefix}{key}`", f"`{json.dumps(value)}`", meaning))
    return rows


def _gates(declared):
    return _table(("Gate", "Meaning"), [(f"`{gate.name}`", gate.meaning) for gate in declared])


def _table(header, rows):
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in (header, *rows)]
    cells.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _block(text):
    visible = text.replace("\x1b", "\\e").replace("\r", "\\r")
    return f"```text\n{visible}\n```"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
