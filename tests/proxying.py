"""The real proxy as a child process, and an agent that talks through it."""

import json
import os
import signal
import time
from contextlib import contextmanager, suppress

import httpx
from ruamel.yaml import YAML

from cgtui.demo.plugin import ScriptedPlugin
from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.reply import ReplyReader
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.starter import RunningProxy
from cgtui.store.captures import Captures
from cgtui.store.launches import Launch
from tests.support import MODEL, body, exchange, user

KEY = "sk-ant-api03-made-up-key-for-tests"


def eventually(condition, seconds=20):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def write_config(home, **settings):
    home.create()
    YAML().dump(settings, home.config_file)


@contextmanager
def proxying(home, upstream, **settings):
    """Yields the `RunningProxy`. Its clock follows the header `x-cgtui-clock`."""
    if settings:
        write_config(home, **settings)
    environment = {"CGTUI_SIMULATED": "1", "CGTUI_HOME": str(home.data_dir)}
    proxy = RunningProxy.ensure(home, ProxyFlags(0, upstream), environment)
    try:
        yield proxy
    finally:
        kill(proxy)


def launched(proxy, upstream, **launch):
    """The base URL that `cgtui claude` would give a client whose provider is `upstream`."""
    return proxy.url + proxy.register(Launch(upstream, **launch))


def started(proxy, session="s1", launch="", threshold=967_000, reading="allow", **start):
    """The plugin of a client that has just started, and has said what it would do by itself."""
    plugin = ScriptedPlugin(proxy, launch, session, model=MODEL, **start)
    plugin.notice = plugin.report("measured", threshold=threshold, reading={"decision": reading}).get(
        "notice"
    )
    return plugin


def offer(plugin, output, command="make", agent="main", waiting=0, rewriters=(), **result):
    """The text that the client would store for a tool's output. `waiting` other calls are still open."""
    call, results = exchange(output, command, **result)
    fields = {"reply": call["content"], "block": results["content"][0], "rewriters": rewriters}
    return plugin.report("result", agent=agent, open=waiting, **fields).get("text", output)


def kill(proxy):
    """End it and its supervisor with SIGKILL, so that nothing starts it again."""
    if proxy.is_up():
        # Frozen first, or it would replace its supervisor. One that is restarting is in that one's group.
        _signal(proxy.pid, signal.SIGSTOP)
        _signal(-proxy.supervisor, signal.SIGKILL)
        _signal(proxy.pid, signal.SIGKILL)
        eventually(lambda: not proxy.is_up())


def _signal(pid, number):
    if pid:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def recorded(proxy, session="s1"):
    httpx.get(f"{proxy.url}/stats")  # answers once every finished turn is written
    return Captures(proxy.home).load(session)


class Agent:
    """One conversation. `provider`, if given, is a stand-in whose clock the proxy is to follow."""

    def __init__(self, url, provider=None, session="s1", **fields):
        self.url, self.provider, self.fields = url, provider, fields
        self.headers = {"x-api-key": KEY, "x-claude-code-session-id": session}
        self.messages = [user("Fix the build.")]
        self.reply = None

    def fork(self, session):
        forked = Agent(self.url, self.provider, session, **self.fields)
        forked.messages = list(self.messages)
        return forked

    def step(self, output, command="make"):
        """Have the stand-in think and call a tool, and keep the result for the next request."""
        call, result = exchange(output, command)
        self.provider.replies.append([{"type": "thinking", "thinking": ""}, *call["content"]])
        self.provider.now += 5
        self.send().raise_for_status()
        self.messages += [json.loads(self.reply.message.raw), result]

    def send(self, *messages, **fields):
        """Append the messages and send the whole history; `reply` is then what came back."""
        self.messages += messages
        clock = {"x-cgtui-clock": str(self.provider.now)} if self.provider else {}
        content = dumps(body(self.messages, **self.fields | fields))
        response = _client.post(
            f"{self.url}/v1/messages?beta=true", content=content, headers=self.headers | clock
        )
        reader = ReplyReader({"content-type": response.headers.get("content-type", "")})
        reader.feed(response.content)
        self.reply = reader.finish()
        return response


_client = httpx.Client(timeout=30, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))
