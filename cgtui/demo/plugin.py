"""Reports a scripted session to the server, as the plugin does for a real one."""

from cgtui.model.wire.jsontext import Json, dumps, loads
from cgtui.model.wire.threads import MAIN
from cgtui.model.wire.usage import Usage
from cgtui.proxy.starter import RunningProxy

_WINDOW = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"


class ScriptedPlugin:
    """One session's plugin. `launch` is its launch's prefix, if it has one."""

    def __init__(self, proxy: RunningProxy, launch: str, session: str, **start: object) -> None:
        self.variables: dict[str, str] = {}  # as the latest answer set them
        self._proxy, self._session, self._context = proxy, session, 0
        self._start = {"launch": launch.rpartition("/")[2], **start}

    @property
    def is_due(self) -> bool:
        """Whether the window is lowered, so that the client would compact now."""
        return _WINDOW in self.variables

    def report(self, kind: str, **fields: object) -> Json:
        answer = self._post(kind, fields)
        if answer.get("unknown"):
            self._post("start", self._start)
            answer = self._post(kind, fields)
        while ticket := answer.get("pending"):
            answer = self._post("wait", {"ticket": ticket})
        self.variables = answer.get("variables", {})
        return answer

    def begin(self, text: str) -> bool:
        """Report a prompt, and say whether the client would compact first."""
        self.report("begin", text=text, usage={"context": {"tokens": self._context}})
        return self.is_due

    def request(self, model: str, agent: str = MAIN) -> None:
        self.report("request", model=model, agent=agent)

    def billed(self, usage: Usage, agent: str = MAIN, **fields: object) -> None:
        counts = {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "ephemeral_1h_input_tokens": usage.cache_write_1h,
            "output_tokens": usage.output,
        }
        self._context = usage.context if agent == MAIN else self._context
        self.report("billed", usage=counts, agent=agent, **fields)

    def compacting(self, *, automatic: bool = True) -> Json:
        return self.report("compacting", trigger="auto" if automatic else "manual")

    def compacted(self) -> None:
        self._context = 0
        self.report("compacted")

    def _post(self, kind: str, fields: Json) -> Json:
        report = {"session": self._session, "event": {"type": kind, **fields}}
        return dict(loads(self._proxy.call("plugin", dumps(report))))
