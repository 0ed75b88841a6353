"""Whole processes, timed. A child's peak memory starts at its parent's, so this small program stands between them."""

import json
import resource
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the largest process
    cpu: float


def cost_of(*command, **options):
    done = subprocess.run(
        [sys.executable, "-I", __file__, *map(str, command)], capture_output=True, text=True, **options
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stderr[-2000:]}")
    return Cost(*json.loads(done.stdout))


if __name__ == "__main__":
    began = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([seconds, used.ru_maxrss * 1024 / 1e9, used.ru_utime + used.ru_stime]))
    sys.exit(status)
