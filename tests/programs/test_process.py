"""The sandbox from outside, with a real worker."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from cgtui.model.services import Fault
from cgtui.posix import resident_bytes
from cgtui.programs.sandbox import protocol
from cgtui.programs.sandbox.pool import SandboxPool
from cgtui.programs.sandbox.process import StarlarkSandbox


@pytest.fixture(scope="module")
def sandbox():
    with StarlarkSandbox() as sandbox:
        yield sandbox


async def test_input_goes_in_and_output_summary_and_prints_come_out(sandbox):
    ran = await sandbox.run('print("n", [1])\nOUTPUT = INPUT.upper()\nSUMMARY = "one\\ntwo"', "a \ud83d 漢")
    assert (ran.fault, ran.output, ran.summary, ran.printed) == (None, "A \ud83d 漢", "one", "n [1]\n")


async def test_the_worker_stays_warm_and_remembers_nothing(sandbox):
    await sandbox.run("left = 1\nOUTPUT = INPUT", "")
    worker = sandbox.pid
    assert (await sandbox.run("OUTPUT = str(left)", "")).message == "Variable `left` not found"
    assert sandbox.pid == worker


async def test_json_keeps_key_order_and_big_integers(sandbox):
    text = '{"z":123456789012345678901234567890,"a":["é",1.5,null]}'
    assert (await sandbox.run("OUTPUT = json.encode(json.decode(INPUT))", text)).output == text


async def test_a_pattern_that_backtracks_in_python_is_answered(sandbox):
    assert (await sandbox.run('OUTPUT = str(re.search("(a+)+$", INPUT))', "a" * 80 + "b")).output == "None"


@pytest.mark.parametrize(
    "program",
    ['open("notes.txt")', "import time\ntime.time()", 'load("a.star", "a")', '"{0.real}".format(1)', "_host"],
)
async def test_there_is_no_file_clock_or_python_to_reach(sandbox, program):
    assert (await sandbox.run(f"{program}\nOUTPUT = INPUT", "")).fault in (Fault.SYNTAX, Fault.RUNTIME)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("while True:\n    pass", protocol.OUT_OF_STEPS),
        ("x = max(range(2000000000))", protocol.OUT_OF_TIME),
        ("x = [0] * 1000000000", protocol.OUT_OF_MEMORY),
        ("def f():\n    f()\nf()", protocol.TOO_DEEP),
        ("x = " + "1+" * 5000 + "1", protocol.TOO_DEEP),
        ("x = []\nfor i in range(300000):\n    x = [x]\nOUTPUT = str(x)", protocol.TOO_DEEP),
        ("#" * 20_001, "the program has 20,001 characters; the limit is 20,000"),
        ('OUTPUT = "x" * 16000001', "OUTPUT has more than 16,000,000 characters"),
    ],
    ids=lambda value: value[:20],
)
async def test_a_runaway_is_rejected_and_the_next_program_runs(sandbox, program, message):
    ran = await sandbox.run(program, "")
    assert ran.fault and ran.message == message
    assert (await sandbox.run("OUTPUT = INPUT", "fine")).output == "fine"


async def test_a_worker_that_was_killed_is_replaced(sandbox):
    await sandbox.run("OUTPUT = INPUT", "")
    os.kill(killed := sandbox.pid, signal.SIGKILL)
    assert (await sandbox.run("OUTPUT = INPUT", "again")).output == "again"
    assert sandbox.pid != killed


async def test_callers_never_get_each_others_replies_even_if_one_is_cancelled(sandbox):
    slow = asyncio.create_task(sandbox.run("while True:\n    pass", ""))
    await asyncio.sleep(0.02)
    slow.cancel()
    runs = await asyncio.gather(*(sandbox.run("OUTPUT = INPUT", str(n)) for n in range(5)))
    assert [ran.output for ran in runs] == list("01234")


def test_memory_can_be_watched_from_outside():
    assert resident_bytes(os.getpid()) > 10 << 20


_PARENT = """
import asyncio, sys
from cgtui.programs.sandbox.process import StarlarkSandbox

async def main(sandbox):
    await sandbox.run("OUTPUT = INPUT", "")
    running = asyncio.create_task(sandbox.run(sys.argv[1], ""))
    await asyncio.sleep(0.1)
    print(sandbox.pid, flush=True)
    await asyncio.sleep(60)

asyncio.run(main(StarlarkSandbox()))
"""


@pytest.mark.parametrize("program", ["OUTPUT = INPUT", "x = [max(range(2000000000)) for i in range(99)]"])
async def test_the_worker_dies_with_its_parent_idle_or_busy(program):
    with subprocess.Popen([sys.executable, "-c", _PARENT, program], stdout=subprocess.PIPE) as parent:
        worker = int(parent.stdout.readline())
        assert resident_bytes(worker)
        parent.kill()
    async with asyncio.timeout(30):
        while resident_bytes(worker):
            await asyncio.sleep(0.1)


async def test_in_a_pool_a_slow_program_holds_up_no_other():
    with closing(SandboxPool()) as pool:
        slow = "for a in range(10000):\n  for b in range(1000000):\n    pass\nOUTPUT = INPUT"
        await asyncio.gather(*(pool.run("OUTPUT = INPUT", "warm") for _ in range(2)))
        waiting = asyncio.create_task(pool.run(slow, ""))
        await asyncio.sleep(0)
        assert (await pool.run("OUTPUT = INPUT", "quick")).output == "quick"
        assert not waiting.done()
        assert (await waiting).fault is Fault.BUDGET
