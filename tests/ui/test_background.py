import subprocess
import sys

import pytest

from cgtui.ui.background import in_background

ABANDONED = """
import asyncio, threading
from cgtui.ui.background import in_background

async def main():
    started = threading.Event()
    job = asyncio.create_task(in_background(lambda: (started.set(), threading.Event().wait())))
    await asyncio.to_thread(started.wait)
    job.cancel()

asyncio.run(main())
"""


async def test_the_result_or_the_error_comes_back():
    assert await in_background(int, "7") == 7
    with pytest.raises(ValueError, match="seven"):
        await in_background(int, "seven")


def test_quitting_does_not_wait_for_a_job_that_never_ends():
    assert subprocess.run([sys.executable, "-c", ABANDONED], timeout=60).returncode == 0
