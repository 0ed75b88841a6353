import subprocess
import sys

import pytest

PROGRAM = "from dedup_assets import Settings; w = Settings().resources.workers(); print(w.threads, w.memory)"
LIMITS = """
mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup
for path in $(cut -d: -f3 /proc/self/cgroup); do
    mkdir -p ".$path" "memory$path" "cpu$path"
    echo 3000000000 | tee ".$path/memory.max" > "memory$path/memory.limit_in_bytes"
    echo 100000 100000 > ".$path/cpu.max"
    echo 100000 | tee "cpu$path/cpu.cfs_quota_us" > "cpu$path/cpu.cfs_period_us"
done
exec "$0" -c "$1"
"""


def test_the_defaults_are_the_limits_of_a_container():
    """The limits are mock files in a mount namespace of the test's own."""
    if subprocess.run("unshare --mount true", shell=True, capture_output=True).returncode:
        pytest.skip("mount namespaces are not allowed here")
    said = subprocess.check_output(["unshare", "--mount", "sh", "-ec", LIMITS, sys.executable, PROGRAM], text=True)
    assert list(map(int, said.split())) == [1, pytest.approx(1.5e9, rel=0.06)]
