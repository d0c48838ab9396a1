"""The gates of `extract_llm`: why no call was made, or why its program was not used."""

from cgtui.engine.components.contract import Gate
from cgtui.model.services import Fault

WARM_SWEEP = Gate("warm_sweep", "`cold_cache` reopens old results only when the cache has expired.")
WARM_CACHE = Gate("warm_cache", "The turn is cached and warm, and `allow_on_caching_backend` is off.")
BELOW_TRIGGER = Gate("below_request_trigger", "The request is smaller than `trigger.min_request_tokens`.")
NO_MODEL = Gate("no_model", "There is no model that cgtui may call.")
UNECONOMIC = Gate("saving_below_call_cost", "The call would cost more than it is expected to save.")
REQUEST_CAP = Gate("request_cap", "This request has had `llm_max_per_request` calls.")
SESSION_CAP = Gate("session_cap", "This session has had `llm_max_per_session` calls.")
DAILY_CAP = Gate("daily_cap", "The call could take today's spend past `llm_max_usd_per_day`.")
DEADLINE = Gate("deadline", "The request has waited `deadline_seconds`, so the result goes as it is.")
NEEDED_WHOLE = Gate("needed_whole", "The result is a plan, a report, other prose or a list of files.")
NOTHING_TO_DROP = Gate("nothing_to_drop", "The lines that must stay are as long as the whole result.")
BEFORE_A_CALL = (
    WARM_SWEEP,
    NEEDED_WHOLE,
    WARM_CACHE,
    BELOW_TRIGGER,
    NO_MODEL,
    NOTHING_TO_DROP,
    UNECONOMIC,
    REQUEST_CAP,
    SESSION_CAP,
    DAILY_CAP,
    DEADLINE,
)

CALL_FAILED = Gate("model_call_failed", "The model's endpoint refused the call, or did not answer in time.")
TRUNCATED = Gate("reply_truncated", "The reply was cut off before its program ended.")
NO_PROGRAM = Gate("no_program_in_reply", "The model answered without a program.")
OF_A_REPLY = (CALL_FAILED, TRUNCATED, NO_PROGRAM)

FAULTS = {
    Fault.SYNTAX: Gate(Fault.SYNTAX.value, "The program is not Starlark, and no repair made it so."),
    Fault.RUNTIME: Gate(Fault.RUNTIME.value, "The program failed while it ran."),
    Fault.BUDGET: Gate(Fault.BUDGET.value, "The program ran out of steps, time or memory."),
    Fault.NOT_A_STRING: Gate(Fault.NOT_A_STRING.value, "The program did not set `OUTPUT` to a string."),
}
EMPTY = Gate("output_empty", "The program kept nothing.")
INVENTED = Gate("output_invented", "The output is not made of whole lines, records or keys of the input.")
NO_SAVING = Gate("output_saves_nothing", "With its markers, the output is no shorter than the input.")
LOST_ERROR = Gate("error_line_dropped", "With its protected lines put back, the output saves nothing.")
LOST_IDENTIFIER = Gate("identifier_dropped", "It saves nothing once recently used names are put back.")
OF_A_PROGRAM = (*FAULTS.values(), EMPTY, INVENTED, NO_SAVING, LOST_ERROR, LOST_IDENTIFIER)
# The gates that mean a faulty program. The others mean only that it saved nothing.
FAILURES = frozenset(gate.name for gate in (*FAULTS.values(), EMPTY, INVENTED))

BY_NAME = {gate.name: gate for gate in (*OF_A_REPLY, *OF_A_PROGRAM)}
