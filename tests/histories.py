"""Small histories in files, for the tests of filters."""

from cgtui.model.wire.jsontext import dumps
from tests.support import body, request, user

DROP_COPIES = 'OUTPUT = "\\n".join([line for line in INPUT.split("\\n") if not line.startswith("copied")])\n'


def sync_log(seed=0, lines=60):
    copied = (f"copied part_{seed}_{n}.bin to the mirror" for n in range(lines))
    return "\n".join([f"syncing batch {seed}", *copied, "mirror is current"])


def write_session(path, *exchanges):
    """A wire log with a turn for each exchange. Every turn reads the one before from the cache."""
    messages, cached, rows = [user("Sync the mirror.")], 0, []
    for at, exchange in enumerate(exchanges):
        messages += exchange
        tokens = request(messages).tokens
        usage = {"cache_read_input_tokens": cached, "cache_creation_input_tokens": tokens - cached}
        usage |= {"input_tokens": 0, "output_tokens": 10}
        rows.append(dumps({"ts": 1_780_000_000 + at, "request": body(messages), "usage": usage}))
        cached = tokens
    path.write_bytes(b"\n".join(rows) + b"\n")
    return path
