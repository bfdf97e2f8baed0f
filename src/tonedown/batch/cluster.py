"""Work on a job's chunks with Ray Data.

Only this process's machine touches the input and the output, so the cluster needs no shared disk.
"""

import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow
import ray
import ray.data
import torch
from ray.data.block import BlockMetadata
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tonedown.batch.chunks import Chunk
from tonedown.batch.verbs import Verb
from tonedown.errors import TonedownError, first_line


class Worker:
    """Ray makes one for each core or GPU, and makes it again if it dies."""

    def __init__(self, verb: Verb) -> None:
        torch.set_num_threads(1)
        self.work = verb.load()

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        chunk = Chunk(**json.loads(row["chunk"]))
        return {"number": chunk.number, "rows": len(chunk.texts), "results": chunk.encoded_results(self.work)}


def on_cluster(address: str, verb: Verb, chunks: Iterator[Chunk], spool: Path) -> Iterator[tuple[int, int, bytes]]:
    """Each chunk's number, size and results, in the order that they finish."""
    shutil.rmtree(spool, ignore_errors=True)
    spool.mkdir()
    count = 0
    for count, chunk in enumerate(chunks, 1):
        (spool / str(count - 1)).write_text(json.dumps(asdict(chunk)), encoding="ascii")
    if not count:
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ours = not ray.is_initialized()
    try:
        if ours:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        for row in _dataset(verb, spool, count).iter_rows():
            yield row["number"], row["rows"], row["results"]
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise TonedownError(f"Ray at {address}: {str(error).strip().splitlines()[-1] or first_line(error)}") from error
    finally:
        shutil.rmtree(spool, ignore_errors=True)
        if ours:
            ray.shutdown()


def _dataset(verb: Verb, spool: Path, count: int) -> Any:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    resources = ray.cluster_resources()
    gpus = 0 if verb.device == "cpu" else int(resources.get("GPU", 0))
    workers = min(count, gpus or max(1, int(resources.get("CPU", 0))))
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return ray.data.read_datasource(
        _Spool(spool, count), override_num_blocks=count, num_cpus=0, ray_remote_args={"scheduling_strategy": here}
    ).map(
        Worker,
        fn_constructor_args=(verb,),
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers),
        num_cpus=1,
        num_gpus=1 if gpus else 0,
    )


class _Spool(ray.data.Datasource):
    def __init__(self, folder: Path, count: int) -> None:
        super().__init__()
        self.folder, self.count = folder, count

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[Any]:
        about = BlockMetadata(num_rows=1, size_bytes=None, input_files=None, exec_stats=None)
        return [ray.data.ReadTask(_reader(self.folder / str(number)), about) for number in range(self.count)]


def _reader(path: Path) -> Callable[[], list[Any]]:
    return lambda: [pyarrow.table({"chunk": [path.read_bytes()]})]
