"""What reports call the methods."""

_METHODS = {
    "linear-svm": "Linear SVM",
    "mm": "MM",
    "amm": "AMM",
    "gamm": "GAMM",
    "gamm-tuned": "Tuned GAMM",
    "rbf-svm": "RBF-SVM",
    "one-layer-net": "One-layer net",
    "logitboost": "LogitBoost",
    "random-forest": "Random forest",
    "lvq": "LVQ2.1",
}


def method_label(method: str) -> str:
    head, on, net = method.partition(" on ")
    return _METHODS.get(head, head) + on + net
