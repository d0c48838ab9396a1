"""Ask the configured model for a program for real tool results, and count what comes of them.

python -m benchmarks.programs CONFIG COUNT PATH...

It takes one result of 1,000 to 2,000 tokens for each command, and prints each call as a line of JSON.
The model must be a configured endpoint. Its calls are charged like any others.
"""

import asyncio
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import httpx

from benchmarks.inputs import read_sessions
from cgtui.engine.components.anchors import anchor_in
from cgtui.engine.components.extract_llm.prompt import ProgramTask, conversation, input_in
from cgtui.engine.config.load import load_config
from cgtui.model.shell import headline
from cgtui.model.wire.jsontext import dumps
from cgtui.paths import Home
from cgtui.programs.llm.services import ModelServices, ProgramRequest
from cgtui.programs.sandbox.process import StarlarkSandbox


def briefs(paths: list[Path], messages: int | None) -> Iterator[ProgramTask]:
    commands = {""}
    for request in (turn.request for session in read_sessions(paths) for turn in session.turns):
        asked, answered = request.history.parent.message, request.history.message
        calls = {block.call.id: block.call for block in asked.blocks if block.call}
        for result in (block.result for block in answered.blocks if block.result):
            call = calls.get(result.call_id)
            if not call or headline(call.command) in commands or not 1000 <= result.size.modern <= 2000:
                continue
            if not anchor_in(call, result.text):
                commands.add(headline(call.command))
                program_input = input_in(request, call, result.text)
                yield ProgramTask(program_input=program_input, context=conversation(request, messages))


async def main(config_file: str, count: str, *paths: str) -> None:
    config, reasons = load_config(Path(config_file)), Counter()
    wanted = briefs(list(map(Path, paths)), config.extract_llm.messages_shown)
    with StarlarkSandbox() as sandbox:
        async with httpx.AsyncClient() as client:
            desk = ModelServices(Home.locate(), client, sandbox)
            for task in islice(wanted, int(count)):
                answer = await desk.consider(config, ProgramRequest(task, paying=True))
                if answer.call is None:
                    sys.exit(answer.refusal)
                reasons[answer.call.reason or "accepted"] += 1
                print(dumps(answer.call).decode(), flush=True)
    print(dict(reasons), file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
