"""The worker process, which runs jobs from standard input until its parent exits."""

import faulthandler
import sys

from cgtui.posix import limit_memory
from cgtui.programs.sandbox import protocol
from cgtui.programs.sandbox.interpreter import execute


def main() -> None:
    limit_memory(protocol.MAX_MEMORY_BYTES)
    jobs, replies = sys.stdin.buffer, sys.stdout.buffer
    replies.write(b"ready\n")
    replies.flush()
    while True:
        try:
            job = protocol.receive(jobs, protocol.Job)
        except EOFError:
            return
        # If the parent dies, nothing else would kill a runaway program. This timer works without the GIL.
        faulthandler.dump_traceback_later(protocol.KILL_SECONDS + 1, exit=True)
        trace = execute(job)
        faulthandler.cancel_dump_traceback_later()
        protocol.send(replies, trace)


if __name__ == "__main__":
    main()
