"""One line of a Claude Code transcript. Tool output and arguments are most of its bytes, and are skipped."""

from typing import Any

import msgspec
from msgspec import UNSET, Raw, UnsetType

from cgtui.model.wire.jsontext import loads, mended

CHAINED = ("user", "assistant", "attachment", "system", "progress")  # the rows that name their parent

_NULL = Raw(b"null")


class _Fields(msgspec.Struct, rename="camel", gc=False):
    pass


class CallInput(msgspec.Struct, gc=False):
    """The arguments of a tool call that show which subagent it started."""

    prompt: Any = None
    subagent_type: Any = ""


class BlockHead(msgspec.Struct, gc=False):
    """A content block without its tool output."""

    type: str
    text: str | None = None
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    input: CallInput | str | list[Any] | float | bool | None = None
    trigger: Any = None  # of a "fallback" block

    def __post_init__(self) -> None:
        if (
            (self.type == "tool_result" and self.tool_use_id is None)
            or (self.type == "tool_use" and (self.id is None or self.name is None))
            or (self.type == "text" and self.text is None)
        ):
            raise ValueError(f"a {self.type} block is incomplete")


class RowMessage(msgspec.Struct, gc=False):
    """A row's `message` field. In a reply it usually holds one block."""

    content: str | list[BlockHead] | None = None
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    stop_details: Any = None
    usage: Raw = _NULL  # every row of a reply repeats it, so it is decoded only when it changes
    diagnostics: Any = None


class Attachment(_Fields):
    """A row's `attachment` field, as far as it holds a queued prompt or logs a call of the client's own."""

    type: Any = None
    prompt: Any = None
    source: Any = None
    sent: Any = None
    came: Any = None


class ToolOutcome(_Fields):
    """A row's `toolUseResult` field, which names the subagent that a call started."""

    agent_id: Any = None


class Progress(_Fields):
    """The `data` field of a progress row."""

    type: str = ""
    agent_id: str | None = None
    message: Raw = _NULL  # of "agent_progress": a subagent's own row


class Origin(_Fields):
    """The `forkedFrom` field of a row that `/branch` copied."""

    session_id: str = ""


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
    attachment: Attachment | None = None
    forked_from: Origin | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    # Subagents.
    is_sidechain: bool | None = None
    agent_id: str | None = None
    tool_use_result: ToolOutcome | str | list[Raw] | float | bool | None = None
    data: Progress | None = None
    parent_call: str | None = msgspec.field(default=None, name="parentToolUseID")
    # What the newest clients record of each request.
    id: str | None = None
    request_ref: str | None = None
    prompt_cache_requested: str | None = None
    # What `claude -p` prints, in the place of some fields above.
    printed_session: str | None = msgspec.field(default=None, name="session_id")
    printed_request: str | None = msgspec.field(default=None, name="request_id")
    printed_parent: str | None = msgspec.field(default=None, name="parent_tool_use_id")
    printed_agent: str | None = msgspec.field(default=None, name="agent_id")
    # The totals of a "result" or a "cost-state".
    usage: Any = None
    model_usage: Any = None
    recent_usage: Any = msgspec.field(default=None, name="model_usage_since_last_result")
    start_time: Any = None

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
    def blocks(self) -> list[BlockHead]:
        content = self.message.content if self.message else None
        return [BlockHead("text", content)] if isinstance(content, str) else content or []

    @property
    def text(self) -> str:
        return "\n".join([block.text for block in self.blocks if block.text])


_decode = msgspec.json.Decoder(TranscriptRow).decode


def read_row(line: bytes) -> TranscriptRow:
    """Decode one line. Raises `ValueError` if it is not a transcript's."""
    try:
        row = _decode(line)
    except (ValueError, RecursionError):
        row = _read_unusual(line)
    if row.printed_session and not row.session_id:
        row.request_id = row.printed_request
        if row.printed_parent:
            row.is_sidechain, row.agent_id = True, row.printed_agent or row.printed_parent
        if row.subtype == "compact_boundary":
            row.parent_uuid = None
    return row


def _read_unusual(line: bytes) -> TranscriptRow:
    """A line with half a surrogate pair, which msgspec refuses, or of a type that cgtui does not know."""
    try:
        return _decode(mended(line))
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
    except msgspec.ValidationError:
        # An unknown type of row may use a field's name for something else.
        if (
            isinstance(data := loads(line), dict)
            and isinstance(data.get("type"), str)
            and data["type"] not in CHAINED
        ):
            return TranscriptRow("unknown")
        raise
