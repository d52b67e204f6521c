"""Where one invocation's jobs run: on this computer or a cluster, and with which GPUs and memory."""

from dataclasses import dataclass
from typing import Any, Literal

from marginlab._words import count_of
from marginlab.study.running import host
from marginlab.study.running.gpus import visible_gpus


@dataclass(frozen=True)
class Launch:
    """`gpu` says who picks a job's GPU. `megabytes` is the most that one job may ask for, and is None on a
    cluster. `tasks` is the number to be trained."""

    gpu: Literal["none", "lease", "given"]
    megabytes: int | None
    gpus: int = 0
    notice: str | None = None
    tasks: int = 0


def on_cluster(workflow: Any) -> bool:
    if workflow.executor_plugin and not (workflow.dryrun or workflow.touch):
        return workflow.non_local_exec
    # The executor is unknown while the Snakefile is parsed, and under --dag. Every cluster needs --jobs.
    return workflow.resource_settings.nodes is not None


def choose_launch(workflow: Any, device: str) -> Launch:
    given = {name: resource.value for name, resource in workflow.global_resources.items()}
    asked = given.get("gpu")
    wanted = device != "cpu" and asked != 0
    if on_cluster(workflow):
        return Launch("given" if wanted else "none", None)
    megabytes = given.get("mem_mb") or host.limit_megabytes()
    if not wanted:
        return Launch("none", megabytes)
    if not (present := len(visible_gpus())):
        return Launch("none", megabytes, notice="No GPU found, so this runs on the CPU.")
    if asked and asked > present:
        fewer = f"Found {count_of(present, 'GPU')} of the {asked} asked for. Jobs will take turns."
        return Launch("lease", megabytes, present, fewer)
    return Launch("lease", megabytes, asked or present)
