import os
import subprocess
import sys
import time

import psutil
import pyarrow.parquet
import pytest

from test_archives import COMMAND

# Loopback only. The head's API server is left out: even with usage statistics off, it probes cloud metadata addresses.
ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "OMP_NUM_THREADS": "1"}
CLUSTER = """
import sys
from ray._private.node import Node
from ray.cluster_utils import Cluster

Node.start_api_server = lambda *args, **options: None
cluster = Cluster()
for _ in range(2):
    cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False, object_store_memory=10**8)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def cluster():
    words, pipe = [sys.executable, "-c", CLUSTER], subprocess.PIPE
    with subprocess.Popen(words, env=os.environ | ENVIRONMENT, stdin=pipe, stdout=pipe, text=True) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address, psutil.Process(process.pid)


@pytest.mark.real
def test_two_nodes_give_what_one_process_gives_though_a_worker_is_killed(cluster, tmp_path):
    address, head = cluster
    (tmp_path / "a.txt").write_text(
        "".join(f"comment {number}, you {number % 7 * 'big '}fool\n" for number in range(1600))
    )

    def start(*words):
        command = [sys.executable, "-c", COMMAND, "score", "-i", "a.txt", "--device", "cpu", *words]
        return subprocess.Popen(command, cwd=tmp_path, env=os.environ | ENVIRONMENT)

    with start("-o", "shards.parquet", "--ray", address) as job:
        while not any(tmp_path.glob(".shards.parquet.unfinished/results-*")):
            assert job.poll() is None
            time.sleep(0.01)
        workers = [each for each in head.children(recursive=True) if "MapWorker" in " ".join(each.cmdline()[:1])]
        assert len({worker.ppid() for worker in workers}) == 2
        max(workers, key=lambda worker: worker.cpu_times().user).kill()
        assert job.poll() is None
    with start("-o", "one.parquet") as alone:
        assert (job.returncode, alone.wait()) == (0, 0)
    found = pyarrow.parquet.read_table(tmp_path / "shards.parquet")
    assert found["tonedown_row"].to_pylist() == list(range(1600))
    assert found.drop_columns("tonedown_row").equals(pyarrow.parquet.read_table(tmp_path / "one.parquet"))
