"""The worker process: answers jobs from standard input until its parent goes."""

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
        # Should the parent die now, nobody is left to kill a runaway. This timer needs no GIL.
        faulthandler.dump_traceback_later(protocol.KILL_SECONDS + 1, exit=True)
        trace = execute(job)
        faulthandler.cancel_dump_traceback_later()
        protocol.send(replies, trace)


if __name__ == "__main__":
    main()
