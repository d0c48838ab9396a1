# What a program is given beyond Starlark itself: `re`, `json`, `print`, `is_error`, and `py`, which holds
# Python's behaviour for repairs to call. `_host` calls a function of host.py with copies of its arguments.

def _hosted(name):
    return lambda *args, **options: _host(name, *args, **options)

# A set is a dict whose values are all _MEMBER, so `in`, `len`, `==`, `|` and loops work as they are.
_MEMBER = struct(member = True)

def _iter(value):
    return value.elems() if type(value) == "string" else value

def _set(items = ()):
    return {item: _MEMBER for item in _iter(items)}

def _is_set(value):
    return type(value) == "dict" and len(value) > 0 and value.values()[0] == _MEMBER

def _add(members, item):
    members[item] = _MEMBER

def _discard(members, item):
    members.pop(item, None)

def _remove(members, item):
    members.pop(item) if type(members) == "dict" else members.remove(item)

def _update(members, *others):
    for other in others:
        members.update(_set(other))

def _union(*sets):
    return _set([item for members in sets for item in _iter(members)])

def _select(members, other, shared):
    other = _set(other)
    return _set([item for item in members if (item in other) == shared])

# Copies lose tuples, sets and keys that are not strings, so these are tagged on the way out.
def _tagged(value):
    kind = type(value)
    if kind == "list" or kind == "tuple":
        return [kind, [_tagged(item) for item in value]]
    if _is_set(value):
        return ["set", [_tagged(item) for item in value]]
    if kind == "dict":
        return [kind, [_tagged(pair) for pair in value.items()]]
    if kind == "float":  # `repr` keeps seven digits, but only it can carry an infinity or a NaN
        return [kind, value if value - value == 0 else repr(value)]
    return value

def _exact(name):
    return lambda *args, **options: _host("exact", name, _tagged(args), _tagged(options))

_str = _exact("str")
_dumps = _exact("dumps")

def _sum(items, start = 0):
    for item in items:
        start = start + (int(item) if type(item) == "bool" else item)
    return start

def _next(items, *default):
    for item in _iter(items):
        return item
    return default[0] if default else fail("next() found no item, and has no default")

def _extreme(choose):
    return lambda items, default, **options: choose(_iter(items), **options) if items else default

def _isinstance(value, kinds):
    if type(kinds) == "tuple":
        return any([_isinstance(value, kind) for kind in kinds])
    if type(kinds) == "string":  # what type(None) gives
        return type(value) == kinds
    return isinstance(value, kinds) or (kinds == int and type(value) == "bool")

def _refill(items, new):
    items.clear()
    items.extend(new)

def _sort(items, key = None, reverse = False):
    _refill(items, sorted(items, key = key or (lambda item: item), reverse = reverse))

def _splice(items, start, end, new):
    start = len(items[:start or 0])
    _refill(items, items[:start] + list(_iter(new)) + items[max(start, len(items[:end])):])

def _count(items, item):
    return items.count(item) if type(items) == "string" else len([1 for each in items if each == item])

def _pop(items, at):
    return items.pop(at + len(items) if type(items) == "list" and at < 0 else at)

def _popitem(table):
    key = table.keys()[-1]
    return key, table.pop(key)

def _unpack(items, before, after):
    items = list(_iter(items))
    end = len(items) - after
    if end < before:
        fail("not enough values to unpack")
    return items[:before] + [items[before:end]] + items[end:]

def _tally(counts, items = ()):
    weighted = type(items) == "dict" and not _is_set(items)
    for item in _iter(items):
        counts[item] = counts.get(item, 0) + (items[item] if weighted else 1)
    return counts

# `setdefault` refuses a dict that a loop is reading, even if it has the key.
def _ensure(table, key, default):
    return table[key] if key in table else table.setdefault(key, default)

def _most_common(counts, n = None):
    return sorted(counts.items(), key = lambda pair: -pair[1])[:None if n == None else max(n, 0)]

py = struct(
    iter = _iter,
    set = _set,
    add = _add,
    discard = _discard,
    remove = _remove,
    update = _update,
    union = _union,
    intersection = lambda members, other: _select(members, other, True),
    difference = lambda members, other: _select(members, other, False),
    symmetric_difference = lambda one, other: _select(one, other, False) | _select(other, one, False),
    issubset = lambda members, other: not _select(members, other, False),
    isdisjoint = lambda members, other: not _select(members, other, True),
    sum = _sum,
    next = _next,
    max = _extreme(max),
    min = _extreme(min),
    divmod = lambda a, b: (a // b, a % b),
    isinstance = _isinstance,
    sort = _sort,
    reverse = lambda items: _refill(items, items[::-1]),
    copy = lambda items: dict(items) if type(items) == "dict" else list(items),
    splice = _splice,
    chain = lambda *groups: [item for items in groups for item in _iter(items)],
    count = _count,
    pop = _pop,
    popitem = _popitem,
    fromkeys = lambda keys, value = None: {key: value for key in _iter(keys)},
    unpack = _unpack,
    counter = lambda items = (): _tally({}, items),
    tally = _tally,
    ensure = _ensure,
    most_common = _most_common,
    **{name: _exact(name) for name in _EXACT}
)

json = struct(
    decode = _hosted("loads"),
    encode = lambda value: _dumps(value, separators = (",", ":"), ensure_ascii = False),
    valid = lambda text: _host("parses", "loads", text),
    loads = _hosted("loads"),
    dumps = _dumps,
)

def print(*values, sep = " ", end = "\n"):
    _host("print", sep.join([_str(value) for value in values]) + end)

is_error = _hosted("is_error")

def _match(found):
    if found == None:
        return None
    texts, spans, names = found
    at = lambda group: names[group] if type(group) == "string" else group
    one = lambda group, default = None: default if texts[at(group)] == None else texts[at(group)]
    return struct(
        group = lambda first = 0, *more: tuple([one(group) for group in (first,) + more]) if more else one(first),
        groups = lambda default = None: tuple([one(group, default) for group in range(1, len(texts))]),
        groupdict = lambda default = None: {name: one(name, default) for name in names},
        span = lambda group = 0: tuple(spans[at(group)]),
        start = lambda group = 0: spans[at(group)][0],
        end = lambda group = 0: spans[at(group)][1],
    )

def _regex(name, pattern, flags, *args):
    if type(pattern) == "struct":
        pattern, flags = pattern.pattern, pattern.flags
    return _host(name, pattern, flags, *args)

def _finder(how):
    return lambda pattern, string, flags = 0: _match(_regex("find", pattern, flags, string, how))

def _finditer(pattern, string, flags = 0):
    return [_match(found) for found in _regex("finditer", pattern, flags, string)]

def _findall(pattern, string, flags = 0):
    return [tuple(hit) if type(hit) == "list" else hit for hit in _regex("findall", pattern, flags, string)]

def _split(pattern, string, maxsplit = 0, flags = 0):
    return _regex("resplit", pattern, flags, string, maxsplit)

def _sub(pattern, repl, string, count = 0, flags = 0):
    if type(repl) != "string":
        repl = [repl(match) for match in _finditer(pattern, string, flags)[:count or None]]
    return _regex("sub", pattern, flags, string, repl, count)

_search, _match_start, _fullmatch = _finder("search"), _finder("match"), _finder("fullmatch")

def _compile(pattern, flags = 0):
    _search(pattern, "", flags)  # so that a bad pattern fails on its own line
    return struct(
        pattern = pattern,
        flags = flags,
        search = lambda string: _search(pattern, string, flags),
        match = lambda string: _match_start(pattern, string, flags),
        fullmatch = lambda string: _fullmatch(pattern, string, flags),
        finditer = lambda string: _finditer(pattern, string, flags),
        findall = lambda string: _findall(pattern, string, flags),
        split = lambda string, maxsplit = 0: _split(pattern, string, maxsplit, flags),
        sub = lambda repl, string, count = 0: _sub(pattern, repl, string, count, flags),
    )

re = struct(
    search = _search,
    match = _match_start,
    fullmatch = _fullmatch,
    finditer = _finditer,
    findall = _findall,
    split = _split,
    sub = _sub,
    compile = _compile,
    escape = _hosted("escape"),
    **_FLAGS
)

# Some constructs mean one thing in Starlark and another in Python, but only for some values.
# Each guard detects such values. The first that fires stops the run, and its construct is repaired.
def _prints_otherwise(value):
    return type(value) not in ("string", "int", "bool", "NoneType") and str(value) != _str(value)

_GUARDS = {
    "string": lambda value: type(value) == "string",
    "sequence": lambda value: type(value) in ("list", "tuple"),
    "collection": lambda value: type(value) in ("dict", "list"),
    "bool": lambda value: type(value) == "bool",
    "bool or kinds": lambda value: type(value) in ("bool", "tuple"),
    "negative": lambda value: type(value) == "int" and value < 0,
    "set": _is_set,
    "match": lambda value: type(value) == "struct",
    "padded": lambda value: type(value) == "string" and (value != value.strip() or "_" in value),
    "printed": _prints_otherwise,
    "interpolated": lambda value: any(map(_prints_otherwise, value if type(value) == "tuple" else [value])),
    "separators": lambda value: type(value) == "string" and (
        "\x1c" in value or "\x1d" in value or "\x1e" in value or "\x1f" in value
    ),
    "splitlines": lambda value: type(value) == "string" and _host("has_rare_breaks", value),
    "isdigit": lambda value: type(value) == "string" and value.isdigit() and not py.isdigit(value),
}

def runtime_guard(site, kind, value):
    if _GUARDS[kind](value):
        _host("confirm", site)
        fail("a repair is needed")
    return value

# For the tracer: a value, cut short before it is copied.
def _preview(value, depth = 2):
    kind = type(value)
    if kind == "string":
        rest = "… %d characters" % len(value) if len(value) > _PREVIEW else ""
        return repr(value[:_PREVIEW]) + rest
    if kind == "struct" and hasattr(value, "span"):
        return "<match %s>" % _preview(value.group())
    if kind == "struct" and hasattr(value, "pattern"):
        return "<pattern %s>" % _preview(value.pattern)
    if kind not in ("list", "tuple", "dict"):
        return repr(value)
    if depth == 0:
        return "<%s of %d>" % (kind, len(value))
    last = (value.keys() if kind == "dict" else value)[-4:]  # a filter's lists grow at their end
    shown = [_preview(item, depth - 1) for item in last]
    if kind == "dict" and not _is_set(value):
        shown = ["%s: %s" % (text, _preview(value[key], depth - 1)) for text, key in zip(shown, last)]
    if len(value) > len(last):
        shown.insert(0, "… %d more" % (len(value) - len(last)))
    return {"list": "[%s]", "tuple": "(%s)", "dict": "{%s}"}[kind] % ", ".join(shown)

def step(line, scope, *frames):
    if _host("wants_step"):
        shown = [(name, _preview(value)) for frame in frames for name, value in frame.items()]
        _host("record_step", line, scope, shown)
