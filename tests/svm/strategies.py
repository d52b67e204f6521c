"""Random problems and settings. Features are small whole numbers: float32 is then exact, and ties abound."""

import numpy as np
from hypothesis import strategies as st

from marginlab.svm import AMMClassifier, GAMMClassifier, MMClassifier, PegasosClassifier

PARAMETERS = {
    "alpha": st.sampled_from([0.01, 0.125, 1.0, 4.0]),
    "epochs": st.integers(1, 3),
    "shuffle": st.booleans(),
    "average": st.sampled_from([0, 0.25, 1.0, 1, 7, 10_000]),
    "scale": st.just(False),
    "bias": st.sampled_from([1.0, 0.0, 2.0, -0.5]),
    "max_planes": st.sampled_from([1, 2, 5, 40]),
    "prune_every": st.sampled_from([0, 1, 7, 30]),
    "prune_strength": st.sampled_from([0.0, 2.0, 6.0, 1000.0]),
    "clone_prob": st.sampled_from([0.2, 1.0]),
    "clone_decay": st.sampled_from([0.5, 0.99, 1.0]),
    "assignment": st.sampled_from(["online", "batch"]),
    "reassign_every": st.integers(1, 2),
    "random_state": st.integers(0, 1000),
}


@st.composite
def estimators(draw):
    kind = draw(
        st.sampled_from([GAMMClassifier, GAMMClassifier, AMMClassifier, MMClassifier, PegasosClassifier])
    )
    return kind(**{name: draw(PARAMETERS[name]) for name in kind().get_params() if name in PARAMETERS})


def problem(seed, n_rows, n_features, n_classes, density=1.0):
    random = np.random.default_rng(seed)
    X = random.integers(-3, 4, (n_rows, n_features)) * (random.random((n_rows, n_features)) < density)
    y = random.permutation(np.arange(n_rows) % n_classes) * 3 - 4
    return X.astype(float), y


def problems(density):
    return st.builds(
        problem, st.integers(0, 10**6), st.integers(5, 50), st.integers(1, 20), st.integers(2, 5), density
    )
