"""The four machines. They differ only in how many planes a class has, and how it gets them."""

from marginlab.svm._base import ClassWeight, Machine, Seed
from marginlab.svm._formats import budgetedsvm


class PegasosClassifier(Machine):
    """The multi-class linear SVM of Crammer and Singer, trained by Pegasos: one plane per class.

    The parameters and attributes are those of `GAMMClassifier`.
    """

    _grows = False

    def __init__(
        self,
        *,
        alpha: float = 1e-4,
        epochs: int = 15,
        shuffle: bool = True,
        average: float = 0.1,
        scale: bool | str = "auto",
        bias: float = 1.0,
        class_weight: ClassWeight = None,
        device: str = "cpu",
        random_state: Seed = None,
    ) -> None:
        super().__init__(alpha, epochs, shuffle, average, scale, bias, class_weight, device, random_state)

    def _algorithm(self) -> int:
        return budgetedsvm.PEGASOS


class MMClassifier(Machine):
    """The multi-hyperplane machine of Aiolli and Sperduti (2005): exactly `max_planes` planes per class.

    Each plane starts as a random training row of its class. The other parameters and the attributes are
    those of `GAMMClassifier`.
    """

    _grows = False

    def __init__(
        self,
        *,
        alpha: float = 1e-4,
        epochs: int = 15,
        shuffle: bool = True,
        average: float = 0.1,
        scale: bool | str = "auto",
        bias: float = 1.0,
        max_planes: int = 10,
        assignment: str = "online",
        reassign_every: int = 1,
        class_weight: ClassWeight = None,
        device: str = "cpu",
        random_state: Seed = None,
    ) -> None:
        super().__init__(alpha, epochs, shuffle, average, scale, bias, class_weight, device, random_state)
        self.max_planes = max_planes
        self.assignment = assignment
        self.reassign_every = reassign_every


class AMMClassifier(Machine):
    """The adaptive multi-hyperplane machine of Wang et al. (2011), which adds and prunes planes as it trains.

    The parameters and attributes are those of `GAMMClassifier`.
    """

    _grows = True

    def __init__(
        self,
        *,
        alpha: float = 1e-4,
        epochs: int = 15,
        shuffle: bool = True,
        average: float = 0.1,
        scale: bool | str = "auto",
        bias: float = 1.0,
        max_planes: int = 500,
        prune_every: int = 10_000,
        prune_strength: float = 10.0,
        assignment: str = "online",
        reassign_every: int = 1,
        class_weight: ClassWeight = None,
        device: str = "cpu",
        random_state: Seed = None,
    ) -> None:
        super().__init__(alpha, epochs, shuffle, average, scale, bias, class_weight, device, random_state)
        self.max_planes = max_planes
        self.prune_every = prune_every
        self.prune_strength = prune_strength
        self.assignment = assignment
        self.reassign_every = reassign_every


class GAMMClassifier(Machine):
    """The growing AMM of Djuric, Wang and Vucetic (2020), which also duplicates planes that make mistakes.

    `average=0, scale=False` is the published algorithm.

    Parameters
    ----------
    alpha : float
        The regularisation λ. It matters most: see `select_alpha`.
    epochs : int
        Passes over the data. The batch variant adds one.
    shuffle : bool
        Visit the rows in a new random order on every pass.
    average : float or int
        Return the mean of the last iterates. A float is their share of the steps (in `partial_fit`, of that
        call's steps), an int is the step after which they begin, and 0 returns the last iterate.
    scale : bool or "auto"
        Standardise the features. Sparse data is never centred, and "auto" leaves it as it is. A sparse
        matrix that is at least half full counts as dense.
    bias : float
        The value of the constant feature; 0 for none.
    max_planes : int
        The most planes a class may have.
    prune_every : int
        Steps between prunings (k); 0 for none.
    prune_strength : float
        A pruning at step t removes the smallest planes up to a joint norm of this (c) over λt.
    clone_prob : float
        The probability (p) of duplicating a plane that violates the margin.
    clone_decay : float
        Each duplication multiplies that probability by this (β).
    assignment : "online" or "batch"
        Whether a row trains its class's best plane of the moment, or one that it keeps for whole epochs.
    reassign_every : int
        In the batch variant, epochs between reassignments.
    class_weight : dict, "balanced" or None
        Multiplies the weight of each class's rows.
    device : "cpu", "cuda" or "cuda:N"
        Where to train. A GPU takes dense data, and is meant for `fit_many`.
    random_state : int, RandomState or None
        Seeds the shuffling and the duplication.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    n_planes_ : int
        The number of planes, over all classes.
    coef_, intercept_, plane_labels_ : ndarray
        Plane i gives class `plane_labels_[i]` the score `coef_[i] @ x + intercept_[i]`.
    n_steps_ : int
        SGD steps taken.
    index_base_ : int
        The number of the first feature in data files, if the model came from `fit_file` or BudgetedSVM.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.
    """

    _grows = True

    def __init__(
        self,
        *,
        alpha: float = 1e-4,
        epochs: int = 15,
        shuffle: bool = True,
        average: float = 0.1,
        scale: bool | str = "auto",
        bias: float = 1.0,
        max_planes: int = 500,
        prune_every: int = 10_000,
        prune_strength: float = 50.0,
        clone_prob: float = 0.2,
        clone_decay: float = 0.99,
        assignment: str = "online",
        reassign_every: int = 1,
        class_weight: ClassWeight = None,
        device: str = "cpu",
        random_state: Seed = None,
    ) -> None:
        super().__init__(alpha, epochs, shuffle, average, scale, bias, class_weight, device, random_state)
        self.max_planes = max_planes
        self.prune_every = prune_every
        self.prune_strength = prune_strength
        self.clone_prob = clone_prob
        self.clone_decay = clone_decay
        self.assignment = assignment
        self.reassign_every = reassign_every
