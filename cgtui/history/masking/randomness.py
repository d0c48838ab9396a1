"""Finds strings that look random. With no name beside it, that is all that marks most keys."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from cgtui.history.masking.scanner import Span, long_words

_SHORTEST = 20
_SHORTEST_RUN = 12  # of letters and digits, in a string that has separators
_SHORTEST_HEX = 32  # less is an id or an abbreviated hash
_LONGEST_PATH = 4096
_SAMPLE = 200  # characters, by which a longer string is judged
_FAMILIAR_SHARE = 0.42  # of its pairs of characters; a name has about 0.8, and a random string 0.2
# The 200 most common pairs of letters in the words of Python's standard library.
_COMMON_PAIRS = frozenset(
    (
        "ab ac ad ag ai ak al am an ap ar as at au av ay ba be bi bl bo bu ca ce ch ci ck cl co cr ct cu da "
        "dd de di do ds du ea ec ed ee ef eg el em en ep er es et ev ex fa fe ff fi fo fr fu ge gi gs gu ha "
        "he hi ho ia ib ic id ie if ig il im in io ip ir is it iv iz ke la ld le li ll lo ls lt lu ly ma mb "
        "me mi mo mp na nc nd ne ng ni no ns nt nu nv ob oc od ol om on oo op or os ot ou ov ow pa pe pi pl "
        "po pp pr pt pu qu ra rc rd re rg ri rm rn ro rr rs rt ru ry sa sc se sh si so sp ss st su ta tc te "
        "th ti tl to tr ts tt tu ty ub uc ue ui ul um un up ur us ut va ve vi wa we wh wi wo wr xc xt yp ys "
        "yt ze "
    ).split()
)

_RUN = re.compile(r"[A-Za-z0-9]+")
_HEX = re.compile(r"(?:0x)?[0-9a-f]+|(?:0x)?[0-9A-F]+")
_HARMLESS = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"  # a UUID
    r"|[0-9a-f]{40}(?![A-Za-z0-9])"  # a commit
    r"|01[0-9A-HJKMNP-TV-Z]{24}(?![A-Za-z0-9])"  # a ULID
    r"|(?:(?:srv|mcp)?toolu|msg|req|call|chatcmpl)[_-]\w+"  # the provider's ids
    r"|^(?:sha\d+-|(?:PR|IC?|PRR[CT]?)_kw|AAAA(?:B3Nza|C3Nza|E2VjZ)).+"  # a checksum, a GitHub id, an SSH key
    r")|MASKED_\d+"
)
_FOLDERS = re.compile(r"/*(?:(?:[a-z_-]{3,}|v\d)/)*")
_HASH_BEFORE = re.compile(
    r"(?i)(?:sha-?\d+|md5|h1|hash|digest|checksum|integrity|etag|fingerprint|commit|nix/store)[\w-]*[\s\"'`:=@(\\/]{1,6}\Z"
)
_FILE_AFTER = re.compile(r" [ *][\w./-]")  # as sha256sum prints it


def random_spans(text: str) -> Iterator[Span]:
    """Each random-looking string that is not known to be harmless, as a commit or a checksum is."""
    for first, last in long_words(text, _SHORTEST):
        padding = 2 if text.startswith("==", last) else text.startswith("=", last)
        for start, end in _random_parts(text[first : last + padding]):
            start, end = first + start, first + end
            is_checksum = _HEX.fullmatch(text, start, end) and _FILE_AFTER.match(text, end)
            if not (is_checksum or _HASH_BEFORE.search(text, max(start - 24, 0), start)):
                yield start, end


@lru_cache(maxsize=4096)
def _random_parts(candidate: str) -> list[Span]:
    """The random spans of a string that may also be a path, or a name with an id in it."""
    if len(candidate) > _LONGEST_PATH:
        return [(0, len(candidate))] if _is_random(candidate) else []
    spans: list[Span] = []
    edges = [0, *(edge for found in _HARMLESS.finditer(candidate) for edge in found.span()), len(candidate)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        if folders := _FOLDERS.match(candidate, start, end):
            start = folders.end()
        if _is_random(candidate[start:end]):
            spans.append((start, end))
        else:
            spans += (run.span() for run in _RUN.finditer(candidate, start, end) if _is_random(run[0]))
    return spans


def _is_random(string: str) -> bool:
    if len(string) < _SHORTEST:
        return False
    string = string[:_SAMPLE]
    if len(set(string)) < 8 or string.isdigit():
        return False
    if _HEX.fullmatch(string):
        return len(string) >= _SHORTEST_HEX
    runs = _RUN.findall(string)
    if not any(len(run) >= _SHORTEST_RUN and not _HEX.fullmatch(run) for run in runs):
        return False
    pairs = [first + second for run in runs for first, second in pairwise(run)]
    return sum(map(_is_familiar, pairs)) < _FAMILIAR_SHARE * len(pairs)


def _is_familiar(pair: str) -> bool:
    """Whether two characters often stand together in a word or a number."""
    return pair.isdigit() or (pair.lower() in _COMMON_PAIRS and (pair[1].islower() or pair.isupper()))
