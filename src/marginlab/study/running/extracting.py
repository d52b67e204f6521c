"""The job that turns a data set's images into a backbone's features."""

from collections.abc import Callable
from dataclasses import replace

from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.readers.dataset import Dataset, Part
from marginlab.readers.images import as_picture
from marginlab.study.planning.backbone import folder_in_study
from marginlab.study.planning.identity import require_unchanged
from marginlab.study.planning.plan import DataTask
from marginlab.study.running.bench import Reporter


def extract_features(task: DataTask, read: Callable[[DataTask], Dataset], threads: int) -> Dataset:
    """`read` gives a task's data as it is without a backbone."""
    import torch

    from marginlab.backbones.network import Network

    assert task.backbone
    torch.set_num_threads(threads)
    name, size = task.backbone.name, task.backbone.size
    network = Network(name, folder_in_study(name), size=size)
    require_unchanged(task.backbone, network.backbone, f"the backbone {name}")
    network.progress = Reporter(f"Features from {name}").report
    if task.source == OWN:
        # A user's photos go from their files to the network a few at a time, and are not shrunk on the way.
        return read(replace(task, parameters=task.parameters | {"image_size": size, "embed": network.embed}))

    def embedded(part: Part) -> Part:
        return replace(part, X=network.embed(map(as_picture, part.X), len(part.y)))

    images = read(replace(task, shape=SOURCES[task.source].shape))
    return replace(images, train=embedded(images.train), test=images.test and embedded(images.test))
