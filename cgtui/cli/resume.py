"""`cgtui resume`: start a session's own agent on it, in its own folder."""

import os
import shutil
import time
from pathlib import Path

import click

from cgtui.cli.options import PassesOn, ProxyFlags, proxy_options
from cgtui.cli.output import warn
from cgtui.errors import UserError

_FOLDERS = ("CGTUI_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME")


@click.command("resume", cls=PassesOn)
@click.option("--fork", is_flag=True, help="Go on in a new session, and leave this one as it is.")
@click.argument("session", metavar="ID")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
@proxy_options
def command(flags: ProxyFlags, fork: bool, session: str, arguments: tuple[str, ...]) -> None:
    """Resume a session in its own folder, with its own agent.

    The start of the id is enough. Other arguments go to `cgtui claude`, or to the agent.
    """
    from cgtui.agents.registry import AGENTS
    from cgtui.child import CGTUI
    from cgtui.engine.config.load import load_config
    from cgtui.history.kept import discard_unpacked
    from cgtui.history.resuming import Resumption
    from cgtui.paths import Home

    home = Home.locate()
    resumption = Resumption.of(home, session, load_config(flags.config, flags.preset).price_book())
    agent = AGENTS[resumption.place.agent]
    program = agent.resume_command(session)[0]
    if not (found := shutil.which(program)):
        raise UserError(f"`{program}` is not on PATH; install {agent.label} first")
    words = resumption.prepare(home, arguments, fork=fork or "--fork-session" in arguments)
    warn(f"{'forking' if fork else 'resuming'} “{resumption.title}” in {resumption.folder}")
    warn(resumption.cost(time.time()))
    if agent.has_levers:
        found, words = CGTUI[0], [*CGTUI, *flags.as_arguments(), *words]
    # What the user named by a relative path must be the same thing from the session's folder.
    named = {name: str(Path(path).expanduser().absolute()) for name in _FOLDERS if (path := os.getenv(name))}
    executable = Path(found).absolute()
    discard_unpacked()
    try:
        os.chdir(resumption.folder)
        os.execve(executable, words, os.environ | named | {"PWD": str(resumption.folder)})
    except OSError as error:
        raise UserError(f"cannot start {agent.label} in {resumption.folder}: {error.strerror}") from None
