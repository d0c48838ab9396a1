"""Input beyond a stated limit gets a clear refusal, in a process whose memory and CPU time are capped."""

import resource
import subprocess
import sys

import pytest
import zstandard

from tests.histories import write_session
from tests.support import exchange

MEMORY, CPU_SECONDS = 1_000_000_000, 10
HEADER = b'{"format": "cgtui-session", "version": 1}\n'
ALIASES = "".join(f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))


def capped(*arguments, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        if sys.platform == "linux":  # macOS refuses this limit
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))

    command = [sys.executable, "-m", "cgtui", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, **options)


def packed(path, pieces):
    with zstandard.open(path, "wb") as file:
        for piece in (HEADER, *pieces):
            file.write(piece)
    return path


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("port: 1\n" * 40_000, "larger than the limit of 250,000 bytes"),
        ("keys: " + "[" * 600 + "]" * 600, "nested too deeply"),
        (f"keys:\n  a0: &a0 [x]\n{ALIASES}", "more than the limit of 100,000 values"),
    ],
    ids=["large", "deep", "aliases"],
)
def test_a_config(tmp_path, text, cause):
    (file := tmp_path / "config.yaml").write_text(text)
    done = capped("reduce", "--config", file, input="")
    assert done.returncode == 2 and cause in done.stderr


def test_a_programs_input_that_never_ends(tmp_path):
    (program := tmp_path / "all.star").write_text("OUTPUT = INPUT")
    done = capped("star", program, "--input", "/dev/zero", "--json")
    assert done.returncode == 2 and "larger than the limit of 16,000,000 bytes" in done.stderr


def test_reduce_passes_a_huge_output_on():
    output = "the same line\n" * 700_000
    done = capped("reduce", input=output)
    assert (done.returncode, done.stdout == output) == (0, True) and "too_large" in done.stderr


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ([b" " * 10**6] * 1001, "more than the limit of 1,000 MB"),
        ([b"[", *[b"[]," * 10**6] * 30, b"[]]"], "is damaged"),
    ],
    ids=["large", "lists"],
)
def test_an_export(tmp_path, pieces, cause):
    done = capped("report", packed(tmp_path / "bomb.cgtui", pieces))
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize(
    ("start", "times", "end", "cause"),
    [("[", 100_000, "]", "nested too deeply"), ("[[],", 4_000_000, "]", "more than 3,000,000 brackets")],
    ids=["deep", "wide"],
)
def test_a_line_of_a_transcript(tmp_path, start, times, end, cause):
    file = write_session(tmp_path / "s.jsonl", exchange("ok"), exchange("ok", "last", marker="HERE"))
    file.write_text(file.read_text().replace('"HERE"', f"{start * times}0{end * times}"))
    done = capped("report", file)
    assert done.returncode == 0 and cause in done.stderr
