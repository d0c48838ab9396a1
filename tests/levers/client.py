"""A scripted client that compacts as Claude Code does, so that one script can be billed under any lever."""

import httpx

from cgtui.money.prices import PriceBook
from tests.support import MODEL, assistant, body, exchange, prose, user

SUMMARY = "This session is being continued from a previous conversation.\n" + prose("summary", 300)
LOW_WINDOW = 67_000


class ScriptedClient:
    """It reads one file a turn. After a compaction it reads the latest `rereads` of them again."""

    def __init__(self, url, provider, session, ttl="5m", window=None, rereads=0):
        self.url, self.provider, self.session, self.ttl = url, provider, session, ttl
        self.window, self.rereads = window, rereads
        self.messages, self.files = [user(f"Fix the build of {session}.")], []
        self.context, self.compactions = 0, 0
        self._first = len(provider.log)

    @property
    def bill(self):
        return sum(PriceBook().cost(MODEL, each.usage) for each in self.provider.log[self._first :])

    def run(self, turns, pauses=()):
        """`pauses` gives the seconds before some of the turns."""
        self.provider.now += 86_400  # nothing of an earlier run is still cached
        for number in range(turns):
            self.provider.now += dict(pauses).get(number, 10)
            if self.window and self.context >= self.window:
                self.compact()
            self.read(f"src/file{number}.py")
            self.files.append(f"src/file{number}.py")
        return self

    def read(self, path):
        call, result = exchange(prose(path, 400), tool="Read", file_path=path)
        self.send(call["content"])
        self.messages += [call, result]

    def compact(self, trigger="auto"):
        asking = [*self.messages[:-1], {**self.messages[-1]}]
        asking[-1]["content"] = [*asking[-1]["content"], {"type": "text", "text": "Summarise. " * 200}]
        hints = {"x-claude-code-request-class": "compaction", "x-claude-code-compaction": trigger}
        self.send(assistant(SUMMARY)["content"], asking, hints)
        self.messages, self.compactions = (
            [user(f"{SUMMARY} {self.session} {self.compactions}")],
            self.compactions + 1,
        )
        for path in self.files[len(self.files) - self.rereads :]:
            self.read(path)

    def send(self, reply, messages=None, hints=None):
        self.provider.replies.append(reply)
        headers = {
            "x-api-key": "sk-ant-api03-made-up",
            "x-claude-code-session-id": self.session,
            "x-cgtui-clock": str(self.provider.now),
        }
        sent = body(messages or self.messages, ttl=self.ttl)
        _http.post(f"{self.url}/v1/messages", json=sent, headers=headers | (hints or {})).raise_for_status()
        self.context = self.provider.log[-1].usage.context


_http = httpx.Client(timeout=30, trust_env=False)
