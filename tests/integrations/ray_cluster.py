"""A real Ray cluster that listens on loopback and contacts nothing else."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from huggingface_hub.constants import HF_HOME

from tests.support import ROOT

TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
"""The cluster's own, which whoever connects needs too."""
_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # With statistics off, the head still reports that they are off, unless it has nowhere to.
    "RAY_USAGE_STATS_REPORT_URL": "",
    # On any system, this keeps a node on loopback, and from finding its route to a public DNS.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


class Cluster(ExitStack):
    """Its nodes run under a process of their own session. Leaving the block kills that session."""

    def __init__(self):
        super().__init__()
        # Not pytest's folder: the path of a Unix socket must be short.
        folder = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
        home = Path(self.enter_context(folder))
        # Without this file, the head asks the clouds' metadata addresses where it is running.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        modules = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        places = {"HOME": home, "RAY_TMPDIR": home, "HF_HOME": HF_HOME, "PYTHONPATH": modules}
        self._keeper = self.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "tests.integrations.ray_cluster"],
                env={**os.environ, **_PRIVATE, **TOKEN, **places},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        self.callback(lambda: kill(self.processes()))

    def add_node(self, *, gpus=0):
        """A node of one core. The first is the head. Gives the process of its raylet."""
        print(gpus, file=self._keeper.stdin, flush=True)
        self.address, raylet = json.loads(self._keeper.stdout.readline())
        return psutil.Process(raylet)

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(ProcessLookupError):
                if os.getsid(process.pid) == self._keeper.pid:
                    found.append(process)
        return found


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _keep():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from ray import cluster_utils
    from ray._private.accelerators import get_all_accelerator_resource_names

    cluster = cluster_utils.Cluster()
    # Ray looks only for the accelerators that it is given no count of.
    absent = dict.fromkeys(get_all_accelerator_resource_names() - {"GPU"}, 0)
    settings = {
        "health_check_initial_delay_ms": 0,
        "health_check_period_ms": 500,  # A node that refuses connections is soon given up.
        "num_workers_soft_limit": 3,  # An idle worker is kept, as a new one takes seconds.
        "memory_monitor_refresh_ms": 0,  # Other tests' memory must not cost a worker.
    }
    head = {"include_dashboard": False, "no_monitor": True, "_system_config": settings}
    for line in sys.stdin:
        node = cluster.add_node(
            node_ip_address="127.0.0.1",
            num_gpus=int(line),
            resources=dict(absent),
            include_log_monitor=False,
            **({} if cluster.head_node else head),
        )
        raylet = node.all_processes["raylet"][0].process.pid
        print(json.dumps([cluster.address, raylet]), file=answers, flush=True)


if __name__ == "__main__":
    _keep()
