"""One line of a Claude Code transcript, of which only the fields that cgtui uses are decoded."""

from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from cgtui.model.wire.jsontext import Json, loads
from cgtui.model.wire.message import as_blocks

CHAINED = ("user", "assistant", "attachment", "system", "progress")

# Older clients do not record how they worded an attachment, only these fields that they quoted.
_QUOTED = {
    "agent_listing_delta": "addedLines",
    "deferred_tools_delta": "addedLines",
    "edited_text_file": "snippet",
    "file": "content",
    "hook_additional_context": "content",
    "mcp_instructions_delta": "addedBlocks",
    "queued_command": "prompt",
    "skill_listing": "content",
}
_NEEDED = {"text": ("text",), "tool_use": ("id", "name"), "tool_result": ("tool_use_id",)}


class _Fields(msgspec.Struct, rename="camel", gc=False):
    pass


class RowMessage(msgspec.Struct, gc=False):
    """A row's `message` field. In a reply it usually holds one block."""

    content: str | list[Json] | None = None
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    stop_details: Any = None
    usage: Json | None = None
    diagnostics: Any = None


class ToolOutcome(_Fields):
    """A row's `toolUseResult` field, which names the subagent that a call started."""

    agent_id: Any = None


class Progress(_Fields):
    """The `data` field of a progress row."""

    type: str = ""
    agent_id: str | None = None
    message: Any = None  # of "agent_progress": a subagent's own row


class Preserved(_Fields):
    """The latest rows before a compaction, which the client sends again after the summary."""

    anchor_uuid: str = ""
    head_uuid: str = ""
    tail_uuid: str = ""
    uuids: list[str] = []


class CompactionMetadata(_Fields):
    """A row's `compactMetadata` field: why the client compacted, and what it kept."""

    trigger: str | None = None
    pre_tokens: int | None = None
    post_tokens: int | None = None
    preserved_messages: Preserved | None = None
    preserved_segment: Preserved | None = None


class TranscriptRow(_Fields):
    """One line of a transcript."""

    type: str
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | UnsetType | None = UNSET
    timestamp: Any = None
    session_id: str | None = None
    cwd: str | None = None
    message: RowMessage | None = None
    request_id: str | None = None
    api_block_index: int | None = None
    is_meta: bool | None = None
    simulated: bool | None = None  # cgtui's own samples say so
    is_api_error_message: bool | None = None
    compact_metadata: CompactionMetadata | None = None
    attachment: Json | None = None
    # Subagents.
    is_sidechain: bool | None = None
    agent_id: str | None = None
    tool_use_result: ToolOutcome | str | list[Any] | float | bool | None = None
    data: Progress | None = None
    parent_call: str | None = msgspec.field(default=None, name="parentToolUseID")
    # What the newest clients record of each request.
    id: str | None = None
    request_ref: str | None = None
    shape_hash: str | None = None
    shape: Json | None = None
    params: Json | None = None
    prompt_cache_requested: str | None = None
    rendered: list[RowMessage] | None = None
    rendered_role: str | None = None
    # What `claude -p` prints, in the place of some fields above.
    printed_session: str | None = msgspec.field(default=None, name="session_id")
    printed_request: str | None = msgspec.field(default=None, name="request_id")
    printed_parent: str | None = msgspec.field(default=None, name="parent_tool_use_id")
    printed_agent: str | None = msgspec.field(default=None, name="agent_id")
    usage: Any = None  # these three are the totals of a "result"
    model_usage: Any = None
    recent_usage: Any = msgspec.field(default=None, name="model_usage_since_last_result")

    def __post_init__(self) -> None:
        if self.is_printed:
            self.request_id = self.printed_request
            if self.printed_parent:
                self.is_sidechain, self.agent_id = True, self.printed_agent or self.printed_parent
            if self.subtype == "compact_boundary":
                self.parent_uuid = None

    @property
    def is_printed(self) -> bool:
        """Whether the line is output of `claude -p`, and not from a transcript that the client keeps."""
        return bool(self.printed_session) and not self.session_id

    @property
    def session(self) -> str:
        return self.session_id or self.printed_session or ""

    @property
    def is_result(self) -> bool:
        """Whether it is the line with which `claude -p` ends a prompt, and gives its totals."""
        return self.type == "result" and self.is_printed and bool(self.usage or self.model_usage)

    @property
    def blocks(self) -> list[Json]:
        """The content blocks that this row adds to the conversation."""
        if self.rendered:
            return [block for part in self.rendered for block in as_blocks(part.content)]
        if self.attachment:
            quoted = _text_in(self.attachment.get(_QUOTED.get(str(self.attachment.get("type")), "")))
            return as_blocks(f"<system-reminder>\n{quoted}\n</system-reminder>") if quoted else []
        if self.message and self.type in ("user", "assistant") and not self.is_api_error_message:
            return as_blocks(self.message.content)
        return []

    @property
    def text(self) -> str:
        return _text_in(self.message.content) if self.message else ""

    def checked_blocks(self) -> list[Json]:
        """Its `blocks`. Raises `ValueError` for a malformed one, before later requests are built on it."""
        _check(blocks := self.blocks)
        return blocks

    def nested(self) -> "TranscriptRow | None":
        """The subagent's row that a `progress` row holds."""
        if not self.data or self.data.type != "agent_progress":
            return None
        nested = row_of(self.data.message)
        nested.agent_id, nested.is_sidechain = self.data.agent_id or self.parent_call, True
        return nested


_DECODER = msgspec.json.Decoder(TranscriptRow)


def read_row(line: bytes) -> TranscriptRow:
    """Decode one line. Raises `ValueError` if it is not a transcript's."""
    try:
        return _DECODER.decode(line)
    except (ValueError, RecursionError):
        return row_of(loads(line))


def row_of(data: Any) -> TranscriptRow:
    try:
        return msgspec.convert(data, TranscriptRow)
    except msgspec.ValidationError:
        # A type of row that cgtui does not know may use a field's name for something else.
        if isinstance(data, dict) and isinstance(data.get("type"), str) and data["type"] not in CHAINED:
            return TranscriptRow("unknown")
        raise


def _check(blocks: list[Any]) -> None:
    for block in blocks:
        if not isinstance(block, dict) or not isinstance(kind := block.get("type"), str):
            raise ValueError("a block has no type")
        if not all(isinstance(block.get(name), str) for name in _NEEDED.get(kind, ())):
            raise ValueError(f"a {kind} block is incomplete")
        if not isinstance(block.get("signature") or block.get("data") or "", str):
            raise ValueError("a signature is not text")
        if kind == "tool_result":
            if not isinstance(content := block.get("content"), str | list | None):
                raise ValueError("a tool result is neither text nor blocks")
            _check(as_blocks(content))


def _text_in(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text_in, value)))
    if isinstance(value, dict):
        return _text_in(value.get("text") or value.get("file") or value.get("content"))
    return value if isinstance(value, str) else ""
