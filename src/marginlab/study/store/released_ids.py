"""The digests of release 0.1.0's source, which were part of its ids."""

CODE = {
    "nets": "fd2ff58cd5c704d8",
    "svm": "2e8c8292854af673",
    "baselines": "147c1e2442e031be",
    "splits": "def8771f0a726cb9",
}
LOADERS = {
    "own": "477e7ffc9663c5fe",
    **dict.fromkeys(("checkerboard", "weights"), "8d9a61ac78d64f3d"),
    **dict.fromkeys(("mnist-5k", "digits"), "71f50cf691f3d77d"),
    **dict.fromkeys(("mnist", "fashion-mnist"), "092f4f9169c6d416"),
    **dict.fromkeys(("cifar10", "cifar10-sample"), "a38f9b30775e1d56"),
    **dict.fromkeys(("usps", "letter", "ijcnn1", "a9a", "rcv1", "mnist8m"), "d023df6e1752706c"),
}
