"""A scripted client that compacts as Claude Code does, so that one script can be billed under any lever."""

import httpx

from cgtui.model.client import IDLE_SECONDS
from cgtui.model.money.prices import PriceBook
from tests.support import MODEL, TOOLS, assistant, body, exchange, prose, user

SUMMARY = "This session is being continued from a previous conversation.\n" + prose("summary", 300)
LOW_WINDOW = 67_000


class ScriptedClient:
    """It reads one file a turn. After a compaction or the first clearing it reads `rereads` of them again."""

    def __init__(self, url, provider, session, ttl="5m", window=None, rereads=0, idle=None, tools=TOOLS):
        self.url, self.provider, self.session, self.ttl = url, provider, session, ttl
        self.window, self.rereads, self.idle, self.tools = window, rereads, idle, tools
        self.lines, self.wait = 400, self._wait
        self.kept = 0  # of its latest messages, which it leaves out of a summary and sends again
        self.messages, self.files = [user(f"Fix the build of {session}.")], []
        self.context, self.cleared, self.compactions = 0, 0, 0
        self._first = len(provider.log)

    @property
    def bill(self):
        return sum(PriceBook().cost(MODEL, each.usage) for each in self.provider.log[self._first :])

    def run(self, turns, pauses=()):
        """`pauses` gives the seconds before some of the turns."""
        self.provider.now += 86_400  # nothing of an earlier run is still cached
        for number in range(turns):
            self.pause(dict(pauses).get(number, 10))
            if self.window and self.context >= self.window:
                self.compact()
            cleared = self.cleared
            self.read(f"src/file{number}.py")
            for path in self.files[: self.rereads] if self.cleared and not cleared else ():
                self.read(path)
            self.files.append(f"src/file{number}.py")
        return self

    def pause(self, seconds):
        if self.ttl == "1h" and self.idle and self.context >= self.idle and seconds > IDLE_SECONDS:
            self.provider.now += IDLE_SECONDS
            self.compact()
            seconds -= IDLE_SECONDS
        self.wait(seconds)

    def _wait(self, seconds):
        self.provider.now += seconds

    def read(self, path):
        call, result = exchange(prose(path, self.lines), tool="Read", file_path=path)
        self.send(call["content"])
        self.messages += [call, result]

    def compact(self, trigger="auto"):
        *earlier, last = self.messages[: len(self.messages) - self.kept]
        asking, kept = [*earlier, {**last}], self.messages[len(earlier) + 1 :]
        asking[-1]["content"] = [*asking[-1]["content"], {"type": "text", "text": "Summarise. " * 200}]
        hints = {"x-claude-code-request-class": "compaction", "x-claude-code-compaction": trigger}
        self.send(assistant(SUMMARY)["content"], asking, hints)
        self.messages = [user(f"{SUMMARY} {self.session} {self.compactions}"), *kept]
        self.compactions += 1
        for path in self.files[len(self.files) - self.rereads :]:
            self.read(path)

    def send(self, reply, messages=None, hints=None):
        self.provider.replies.append(reply)
        headers = {
            "x-api-key": "sk-ant-api03-made-up",
            "x-claude-code-session-id": self.session,
            "x-cgtui-clock": str(self.provider.now),
        }
        sent = body(messages or self.messages, ttl=self.ttl, tools=self.tools)
        _http.post(f"{self.url}/v1/messages", json=sent, headers=headers | (hints or {})).raise_for_status()
        usage = self.provider.log[-1].usage
        self.context, self.cleared = usage.context, usage.cleared_tokens


_http = httpx.Client(timeout=30, trust_env=False)
