"""The distinct parts of a session, which its turns share."""

from cgtui.model.session.session import Session
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.message import Message


def session_histories(session: Session) -> list[History]:
    """Each distinct history of a session's requests and each prefix of one, parents first."""
    found = {EMPTY.id: EMPTY}
    for turn in session.turns:
        history, new = turn.request.history, []
        while history.id not in found:
            new.append(history)
            history = history.parent
        found |= {prefix.id: prefix for prefix in reversed(new)}
    return list(found.values())[1:]


def name_of(message: Message) -> tuple[str, str]:
    """A key for a message. Its id alone would not do: no tools and no system are the same bytes."""
    return message.role, message.id


def session_messages(session: Session) -> list[Message]:
    """Each distinct message, tools and system included."""
    messages = [history.message for history in session_histories(session)]
    for turn in session.turns:
        messages += filter(None, (turn.request.tools, turn.request.system, turn.reply))
    return list({name_of(message): message for message in messages}.values())


def message_from(role: str, raw: bytes) -> Message:
    """Parse a stored message. One in a conversation can have the role "system" too, but is an object."""
    if role in ("tools", "system") and not raw.startswith(b"{"):
        return Message.section("tools" if role == "tools" else "system", raw)
    return Message.parse(raw)
