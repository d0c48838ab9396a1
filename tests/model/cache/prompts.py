"""Small requests for the cache's tests."""

from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.request import RequestReader

MODEL = "claude-opus-5-6"
INSTRUCTIONS = "\n".join(f"Rule {number}: read a file before you edit it." for number in range(120))


def text(words, ttl=None):
    return {"type": "text", "text": words} | (mark(ttl) if ttl else {})


def mark(ttl):
    return {"cache_control": {"type": "ephemeral", "ttl": ttl}}


def tool(name, **more):
    return {"name": name, "description": f"{name} things. " * 40, "input_schema": {"type": "object"}, **more}


def chat(turns):
    """The contents of the messages of a conversation's `turns`-th request."""
    return [f"Message {number}. " + "and so on " * 300 for number in range(2 * turns - 1)]


def body(contents, ttl="5m", **fields):
    """User and assistant take turns. The system prompt and the last block are marked."""
    blocks = [[text(content)] if isinstance(content, str) else list(content) for content in contents]
    blocks[-1][-1] = blocks[-1][-1] | (mark(ttl) if ttl else {})
    messages = [{"role": ("user", "assistant")[at % 2], "content": each} for at, each in enumerate(blocks)]
    head = {"tools": [tool("Read"), tool("Bash")], "system": [text(INSTRUCTIONS, ttl)]}
    return {"model": MODEL, "max_tokens": 100, **head, "messages": messages, **fields}


def request(contents, ttl="5m", **fields):
    return RequestReader().read(dumps(body(contents, ttl, **fields))).request
