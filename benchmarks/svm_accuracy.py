"""GAMM's test error over ten seeds, at the paper's settings and at the defaults."""

import numpy as np
from svm_common import PAPER, parser, paths, print_header, print_row, read_split

from marginlab.svm import GAMMClassifier, fit_many, select_alpha

# Mean and standard deviation in Djuric, Wang and Vucetic (2020).
PUBLISHED = {"usps": (6.28, 0.19), "letter": (11.69, 0.47), "ijcnn1": (2.16, 0.20)}


def main() -> None:
    options = parser(__doc__, list(PUBLISHED)).parse_args()
    print_header("Set", "Settings", "λ", "Planes", "Error, %", "Published")
    for name in options.sets:
        split = read_split(*paths(options.data, name))
        for label, settings in (("paper", PAPER), ("default", {})):
            alpha = select_alpha(GAMMClassifier(**settings, random_state=0), split.X, split.y).alpha
            machines = [GAMMClassifier(**settings, alpha=alpha, random_state=seed) for seed in range(10)]
            models = fit_many(machines, split.X, split.y, n_jobs=-1)
            errors = [split.error(model) for model in models]
            planes = round(np.mean([model.n_planes_ for model in models]))
            published = plus_minus(*PUBLISHED[name]) if settings else ""
            print_row(
                [name, label, alpha, planes, plus_minus(np.mean(errors), np.std(errors, ddof=1)), published]
            )


def plus_minus(mean: float, deviation: float) -> str:
    return f"{mean:.2f} ± {deviation:.2f}"


if __name__ == "__main__":
    main()
