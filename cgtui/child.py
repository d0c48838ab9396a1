"""Runs one of cgtui's own commands in the background, for work that would hold up a screen or a server."""

import asyncio
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

CGTUI = (sys.executable, "-P", "-m", "cgtui")
_NICENESS = 10


class Printed(NamedTuple):
    """What a command wrote."""

    output: str
    errors: str


async def run_cgtui(*arguments: str, variables: Mapping[str, str] | None = None) -> Printed:
    """The command yields to other processes, and is ended if this is cancelled."""
    pipe, command = asyncio.subprocess.PIPE, (*CGTUI, *arguments)
    child = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        env={**os.environ, **(variables or {})},
    )
    try:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, child.pid, _NICENESS)
        return Printed(*(each.decode(errors="replace").strip() for each in await child.communicate()))
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
