"""Gates that the runner applies to every component, or that several components share."""

from cgtui.engine.components.contract import Gate
from cgtui.model.session.record import FROZEN_GATE

CACHED_PREFIX = Gate(FROZEN_GATE, "The result was sent before, so it is replayed as it was.")
BELOW_FLOOR = Gate("below_output_floor", "The result has fewer tokens than the component's `min_tokens`.")
TOO_LARGE = Gate(
    "too_large",
    "The result has over 100,000 lines, 1 MB of text or 500 kB of JSON.",
)
PAST_DEADLINE = Gate("past_deadline", "The request's other results had used up its half second of planning.")
READS_ORIGINAL = Gate("reads_original", "The agent is reading an original back, which is never trimmed.")
ALREADY_REPLACED = Gate("already_replaced", "An earlier component replaced the whole result.")
ALREADY_RECODED = Gate("already_recoded", "An earlier component recoded it, so its lines cannot be dropped.")
POINTER_TARGET = Gate("pointer_target", "Another form points at this result, so it must stay unchanged.")
TARGET_NOT_WHOLE = Gate("target_not_whole", "The result that it would point at has itself been changed.")
NEEDS_WIRE = Gate(
    "needs_wire",
    "It changes requests on the wire, which this session does not allow. Run `cgtui claude --no-hook`.",
)
THINKING_BOUND = Gate(
    "thinking_bound", "Signed thinking follows the result, and changing it would void that."
)
SKIP_FILE_READS = Gate("skip_file_reads", "File contents and diffs are what the agent's edits must match.")

SHARED = (
    CACHED_PREFIX,
    BELOW_FLOOR,
    TOO_LARGE,
    PAST_DEADLINE,
    READS_ORIGINAL,
    ALREADY_REPLACED,
    ALREADY_RECODED,
    POINTER_TARGET,
    TARGET_NOT_WHOLE,
    NEEDS_WIRE,
    THINKING_BOUND,
    SKIP_FILE_READS,
)
