"""A Ray cluster of two nodes, in namespaces of its own with no route out: starting Ray probes outside addresses."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ADDRESS = "127.0.0.1:6379"
ON_RAY = ["--set", "resources.engine=ray", "--set", f"resources.address={ADDRESS}"]
ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}

_UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
# The nodes have a mount namespace of their own, in which they do not see what lies in `hidden`.
_START = """unshare --mount sh -ec 'mount -t tmpfs none "$hidden"; exec "$python" -c "$nodes"'; exit"""
_NODES = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))  # brings loopback up
from ray.cluster_utils import Cluster
cluster, node = Cluster(), {"num_cpus": 1, "object_store_memory": 600_000_000, "node_ip_address": "127.0.0.1"}
cluster.add_node(gcs_server_port=6379, include_dashboard=False, **node)
cluster.add_node(**node)
print("ready", flush=True)
sys.stdin.read()
"""


def can_start():
    with suppress(FileNotFoundError):
        return subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0
    return False


@dataclass
class Cluster:
    first: psutil.Process
    hidden: Path

    def inside(self, *command, cwd=None):
        """Return a command line that runs inside the namespaces."""
        spaces = [f"--target={self.first.pid}", "--net", "--pid", "--mount", f"--wd={cwd or Path.cwd()}"]
        return ["nsenter", *spaces, *map(str, command)]

    def start(self, *command, cwd=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(self.inside(*command, cwd=cwd), env=os.environ | ENVIRONMENT, **pipes)

    def run(self, *command, cwd=None):
        process = self.start(*command, cwd=cwd)
        said = process.communicate(timeout=900)
        return subprocess.CompletedProcess(command, process.returncode, *said)

    def kill_worker(self, doing, run):
        """Wait until a worker has a task of some name, and kill it. Tell whether that was before the run ended."""
        while run.poll() is None:
            for process in self.first.children(recursive=True):
                with suppress(psutil.Error):
                    if (title := " ".join(process.cmdline())).startswith("ray::") and doing in title:
                        process.kill()
                        return True
            time.sleep(0.01)
        return False


@contextmanager
def two_nodes():
    with tempfile.TemporaryDirectory() as logs, tempfile.TemporaryDirectory() as hidden:
        names = {"python": sys.executable, "nodes": _NODES, "RAY_TMPDIR": logs, "hidden": hidden}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (
            Path(logs, "start.log").open("w+") as log,
            subprocess.Popen(
                [*_UNSHARE, "sh", "-ec", _START], env=os.environ | ENVIRONMENT | names, stderr=log, **pipes
            ) as shell,
        ):
            assert shell.stdout.readline() == "ready\n", Path(log.name).read_text()
            yield Cluster(psutil.Process(shell.pid).children()[0], Path(hidden))
