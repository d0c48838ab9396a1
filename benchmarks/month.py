"""Time a command on a month of heavy use: copies of real transcripts, each with reply ids of its own.

python benchmarks/month.py TRANSCRIPTS MEGABYTES report --json
"""

import itertools
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory


def fill(folder: Path, source: Path, size: int) -> None:
    originals = sorted(source.rglob("*.jsonl"))
    for copy in itertools.count():
        for original in originals:
            target = folder / str(copy) / original.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            size -= target.write_bytes(original.read_bytes().replace(b'"msg_', b'"msg_%d_' % copy))
            if size <= 0:
                return


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    source, megabytes, *arguments = sys.argv[1:]
    with TemporaryDirectory() as folder:
        fill(Path(folder), Path(source), int(megabytes) * 10**6)
        started = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "cgtui", *arguments, folder], stdout=subprocess.DEVNULL, check=True
        )
        wall = time.monotonic() - started
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, peak = used.ru_utime + used.ru_stime, used.ru_maxrss // 1000  # Linux counts kilobytes
    print(f"{megabytes} MB: {wall:.0f} s, {cpu:.0f} s of CPU, {peak} MB in the largest process")
