"""The tables of captures, which the recorder writes and everything else reads."""

import msgspec
import zstandard

from cgtui.model.session.record import TurnRecord
from cgtui.model.wire.jsontext import Json
from cgtui.paths import Home
from cgtui.store.database import Database

MIGRATIONS = (
    """
    CREATE TABLE sessions (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
        project TEXT NOT NULL, first_prompt TEXT NOT NULL, simulated INTEGER NOT NULL,
        started REAL NOT NULL, updated REAL NOT NULL,
        turns INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0
    );
    -- A message that only gained or lost a cache mark is compressed against its `base`.
    CREATE TABLE messages (
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, id TEXT NOT NULL,
        role TEXT NOT NULL, likeness TEXT NOT NULL, base TEXT, data BLOB NOT NULL, UNIQUE (session, id)
    );
    CREATE INDEX alike ON messages (session, likeness) WHERE base IS NULL;
    -- A history is its parent and one more message.
    CREATE TABLE histories (
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, id TEXT NOT NULL,
        parent TEXT NOT NULL, message TEXT NOT NULL, UNIQUE (session, id)
    );
    CREATE TABLE turns (session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, data BLOB NOT NULL);
    CREATE INDEX turns_of ON turns (session);
    CREATE TABLE events (at REAL NOT NULL, data BLOB NOT NULL)
    """,
)


class StoredTurn(msgspec.Struct, frozen=True):
    """A turn, with the ids of its parts."""

    record: TurnRecord
    model: str
    params: Json
    history: str
    tools: str
    system: str
    reply: str | None


def captures_database(home: Home) -> Database:
    return Database(
        home, home.captures_file.name, MIGRATIONS, patience=30
    )  # a large one takes seconds to scrub


def compress(raw: bytes, base: bytes | None = None) -> bytes:
    return zstandard.ZstdCompressor(level=3, dict_data=_dictionary(base)).compress(raw)


def decompress(data: bytes, base: bytes | None = None) -> bytes:
    return zstandard.ZstdDecompressor(dict_data=_dictionary(base)).decompress(data)


def _dictionary(base: bytes | None) -> zstandard.ZstdCompressionDict | None:
    return zstandard.ZstdCompressionDict(base, dict_type=zstandard.DICT_TYPE_RAWCONTENT) if base else None
