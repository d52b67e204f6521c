"""The built-in networks, penalties and choices, for code that plans a study and must not import torch.

A new network is a file in `_networks` and a line in `NETWORKS`. A new penalty is a class in `_penalties` and
a line in `PENALTIES`.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkFacts:
    """What a plan needs to know of a network. The defaults are cautious guesses for an unknown one.

    Attributes:
        source: Its class, as "module:Class" within `_networks`.
        needs_images: It cannot take rows of numbers.
        seconds_per_row: Training time for one row and one epoch, on the core that a plan's times refer to.
        usual_values: The size of the input on which that was measured.
        growth: The time goes with this power of the input's size.
        megabytes: Memory in training: the weights, gradients, both moments and a checkpoint's copy.
        weights_megabytes: The size of its saved file.
        operations_per_row: Floating-point operations to train on one row, at the usual size.
        bytes_per_row: The memory traffic of that row's activations on a GPU.
        bytes_per_step: The traffic of the weights, their gradients and the optimiser's state.
        is_foreign: Its code is another library's or the user's, so it is tried out and trains by itself.
    """

    source: str = ""
    needs_images: bool = False
    seconds_per_row: float = 1e-2
    megabytes: float = 1_000
    weights_megabytes: float = 1
    usual_values: int = 3_072
    growth: float = 1
    operations_per_row: float = 2.5e9
    bytes_per_row: float = 1.2e7
    bytes_per_step: float = 1.6e9
    is_foreign: bool = False

    @property
    def small(self) -> bool:
        """Whether a wider stack than was planned costs next to no memory."""
        return self.megabytes <= 50


NETWORKS = {
    "lenet": NetworkFacts(
        "_lenet:LeNet",
        needs_images=True,
        seconds_per_row=2e-5,
        megabytes=20,
        usual_values=784,
        growth=0.8,
        operations_per_row=3.5e6,
        bytes_per_row=4e5,
        bytes_per_step=2.5e6,
    ),
    "mlp": NetworkFacts(
        "_mlp:MLP",
        seconds_per_row=2.5e-6,
        megabytes=20,
        usual_values=20,
        growth=0.5,
        operations_per_row=2e5,
        bytes_per_row=2e4,
        bytes_per_step=1e6,
    ),
    # The default operations and traffic are VGG19's: 80 GFLOP and 2 GB for a step of 32 images.
    "vgg19": NetworkFacts("_vgg:FoldedVGG19", True, 5e-2, megabytes=1_400, weights_megabytes=160),
    "timm": NetworkFacts("_timm:Timm", needs_images=True, weights_megabytes=100, is_foreign=True),
}
# Each one's class in `_penalties`.
PENALTIES = {"weight_norm": "WeightNorm", "feature_norm": "FeatureNorm", "score_norm": "ScoreNorm"}

AUGMENTATIONS = ("affine", "flip-crop")
LOSSES = ("ce", "mh")
OPTIMIZERS = ("adamw", "sgd")
PRECISIONS = ("full", "tf32", "bf16")
SCHEDULES = ("steps", "cosine")


def network_facts(name: str) -> NetworkFacts:
    """The facts of a built-in network, or the guesses for a user's own."""
    return NETWORKS.get(name, NetworkFacts(is_foreign=True))


def default_network(*, images: bool) -> str:
    """For someone who wants a classifier, and follows no paper's protocol. So are the next two."""
    return "lenet" if images else "mlp"


def default_epochs(rows: int) -> int:
    """As many as show a net 100,000 rows, within limits."""
    return min(max(100_000 // rows, 10), 200)


def default_decay_every(epochs: int) -> int:
    """The learning rate is cut for the last quarter of the training."""
    return math.ceil(0.75 * epochs)
