"""What the nodes of the connected cluster have."""

from collections.abc import Sequence
from pathlib import Path

from genx_metric.errors import InputError

_ANSWER_SECONDS = 60


def count_cpus() -> int:
    import ray

    if (count := int(ray.cluster_resources().get("CPU", 0))) < 1:
        raise InputError(
            "The Ray cluster has no CPUs to work on. Add a node with "
            "`ray start --address HOST:PORT`, without `--num-cpus 0`."
        )
    return count


def nodes_see(paths: Sequence[Path]) -> bool:
    """Whether every node with a CPU has these very files, by their sizes and times."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def look(files: Sequence[Path]) -> list[tuple[int, int]]:
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]

    if not (paths := [path.absolute() for path in paths]):
        return False
    task = ray.remote(num_cpus=0, max_retries=0)(look)
    answers = [
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(paths)
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU")
    ]
    try:
        return ray.get(answers, timeout=_ANSWER_SECONDS) == [look(paths)] * len(answers)
    except ray.exceptions.RayError:
        return False
