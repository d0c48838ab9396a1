import pytest

from cgtui.model.wire.threads import ThreadKind, session_of, thread_of
from tests.support import assistant, request, user

CLIENT = {"metadata": {"user_id": '{"device_id": "d", "session_id": "abc"}'}}
HISTORY = [user("Fix it."), assistant("Done.")]


@pytest.mark.parametrize(
    ("said", "fields", "headers", "expected"),
    [
        ("More.", {}, {}, ("main", ThreadKind.MAIN)),
        ("More.", {}, {"x-claude-code-agent-id": "a1"}, ("a1", ThreadKind.SUBAGENT)),
        ("Answer in TEXT ONLY, inside <summary> tags.", {}, {}, ("main", ThreadKind.COMPACTION)),
        ("<system-reminder>a side question</system-reminder> Why?", {}, {}, ("main", ThreadKind.SIDE)),
        ("Name this.", {"tools": []}, {}, ("side", ThreadKind.SIDE)),
        ("More.", {}, {"x-claude-code-request-class": "auxiliary"}, ("main", ThreadKind.SIDE)),
        ("TEXT ONLY <summary>", {}, {"x-claude-code-request-class": "main"}, ("main", ThreadKind.MAIN)),
        ("More.", {}, {"x-claude-code-request-class": "a-new-class"}, ("main", ThreadKind.MAIN)),
    ],
)
def test_threads_are_told_apart_with_hints_and_without(said, fields, headers, expected):
    thread = thread_of(request([*HISTORY, user(said)], **CLIENT | fields), headers)
    assert (thread.id, thread.kind) == expected


def test_the_session_comes_from_the_header_then_the_metadata_then_the_opening():
    assert session_of(request(HISTORY, **CLIENT), {"x-claude-code-session-id": "h"}) == "h"
    assert session_of(request(HISTORY, **CLIENT), {}) == "abc"
    quota_check = request([user("quota")], metadata=CLIENT["metadata"], tools=[])
    assert session_of(quota_check, {"x-claude-code-session-id": "from before the resume"}) == "abc"
    assert session_of(request(HISTORY, metadata={"user_id": "user_1_account_2_session_old"}), {}) == "old"
    later = [*HISTORY, {"role": "system", "content": "a reminder"}, user("More.")]
    assert (
        session_of(request(HISTORY), {})
        == session_of(request(later), {})
        != session_of(request([user("x")]), {})
    )
