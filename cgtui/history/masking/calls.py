"""Finds the secrets that only the call names, as in the output of `printenv SMTP_PASSWORD`."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from cgtui.history.masking.names import Hint, hint_of, secrets_named
from cgtui.history.masking.tables import with_decoded, without_gutter
from cgtui.model.shell import Invocation, invocations
from cgtui.model.wire.message import ToolCall

_MOST_LINES = 20  # more is a log or a listing, not a value
_NAME = re.compile(r"[A-Za-z_][\w-]*")
_PRINTS_A_SECRET = re.compile(
    r"(?:pass|gopass)(?: show)? \S+$|op (?:read|item get)|pwgen|openssl rand|secret-tool lookup"
    r"|(?:kubectl|oc) .*\bsecrets?\b.*(?:jsonpath|template)|.* secrets? (?:get|show|versions access)"
    r"|vault (?:kv|read)|.*--with-decryption|cat .*/secrets/"
)
_LISTERS = frozenset("ls find fd tree wc stat file which git go cargo pytest".split())
_LISTING_OPTION = re.compile(r"-[a-zA-Z]*[lcnrRABC][a-zA-Z\d]*")  # of grep: names, counts or context
_FILE_NAME = re.compile(r"[\w./-]*\.[a-z]{1,4}(?::\d+)?|[\w./-]*[/:]")
_ASSIGNED = re.compile(r"[A-Z_][A-Z\d_]*=.*[^=]")
_JSON_VALUE = re.compile(r'":"([^"]+)"')


def secrets_printed(call: ToolCall, output: str) -> Iterator[str]:
    """The lines of a short output that are bare values, if the call asks for a secret."""
    if output.count("\n") >= _MOST_LINES or not (name := _secret_asked_for(call)):
        return
    lines = [line.strip() for line in without_gutter(output).strip().split("\n")]
    runs = invocations(call.command)
    if len(lines) == 1 and [run.name for run in runs] == ["printenv"]:  # a passphrase may have spaces
        yield from secrets_named(name, lines[0])
    for line in lines:
        if line.startswith("{"):
            yield from with_decoded(_JSON_VALUE.findall(line) if "jsonpath" in call.command else [])
        elif len(line.split()) == 1 and not (_FILE_NAME.fullmatch(line) or _ASSIGNED.fullmatch(line)):
            yield from with_decoded(secrets_named(name, line.strip("\"'")))


def _secret_asked_for(call: ToolCall) -> str:
    """The name in a call that most surely is a secret's, or ""."""
    if call.command:
        runs = invocations(call.command)
        if any(map(_only_mentions, runs)):
            runs = tuple(run for run in runs if run.name in ("printenv", "echo"))
        names = [name for run in runs for name in _names_in(run)]
    elif path := call.input.get("file_path"):
        names = [PurePosixPath(str(path)).name.removesuffix(".txt"), *_folder_names(str(path))]
    else:
        names = [call.name, *(str(call.input.get(field, "")) for field in ("name", "key", "field"))]
    hints = {hint_of(name): name for name in names}
    return hints.get(Hint.SURE) or hints.get(Hint.POSSIBLE, "")


def _folder_names(path: str) -> list[str]:
    return ["secret"] if "/secrets/" in path and not PurePosixPath(path).suffix else []


def _only_mentions(run: Invocation) -> bool:
    """Whether it takes a secret's name as something to look for or to test, and prints other things."""
    if run.name in ("grep", "rg"):
        return any(_LISTING_OPTION.fullmatch(arg) for arg in run.args)
    return run.name in _LISTERS and run.args[:1] != ("config",)


def _names_in(run: Invocation) -> list[str]:
    if _PRINTS_A_SECRET.match(" ".join((run.name, *run.args))):
        return ["secret"]
    if run.name == "echo":
        return re.findall(r"\$\{?(\w+)", " ".join(run.args))
    # `--password x` gives a secret, and does not ask for one.
    asked = (arg.partition("=")[2] if arg.startswith("-") else arg for arg in run.args if len(arg) < 200)
    return _NAME.findall(" ".join(asked))
