"""How strong the attacks are beside Foolbox's, and what a corruption costs beside a plain scoring.

    pip install foolbox
    MARGINLAB_DATA=DIR python benchmarks/further_tests.py

It trains a stack of LeNets on 600 MNIST images, on one core.
"""

import os
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from marginlab.datasets.catalogue import SOURCES
from marginlab.datasets.dataset import Part
from marginlab.methods.nets._fitted import FittedNet
from marginlab.nn import Member, Recipe, TrainedNetwork, train_stack
from marginlab.nn._step import WholeModel
from marginlab.study.evaluation.scoring import Subject, evaluate
from marginlab.study.metrics import score_rows
from marginlab.study.planning.plan import Evaluation
from marginlab.study.store.scores import Scores

ATTACKED_IMAGES, STEPS = 1_000, 40
CORRUPTIONS = {"noise": 0.3, "blur": 1, "rotate": 15, "contrast": 0.5}


def scores_under(nets: list[FittedNet], test: Part, **settings: Any) -> list[Scores]:
    evaluation = Evaluation("", next(iter(settings)), settings, {})
    return list(evaluate(evaluation, list(map(Subject, nets)), test, test.X, 10))


def foolbox_accuracy(network: TrainedNetwork, test: Part, epsilon: float, *, on_margin: bool) -> float:
    """With our number and size of steps. Foolbox's own loss is the cross-entropy."""
    import eagerpy
    import foolbox

    class MarginPGD(foolbox.attacks.LinfPGD):
        def get_loss_fn(self, model: Any, labels: Any) -> Any:
            def lead(inputs: Any) -> Any:
                scores, true = model(inputs).raw, labels.raw[:, None]
                rivals = scores.scatter(1, true, -torch.inf).amax(1)
                return eagerpy.astensor((rivals - scores.gather(1, true)[:, 0]).sum())

            return lead

    model = WholeModel(network._network, torch.from_numpy(network._moments), None).eval()
    inputs, labels = torch.from_numpy(test.X / np.float32(255)), torch.from_numpy(test.y)
    attack = (MarginPGD if on_margin else foolbox.attacks.LinfPGD)(steps=STEPS, rel_stepsize=2.5 / STEPS)
    torch.manual_seed(0)
    *_, fooled = attack(foolbox.PyTorchModel(model, (0, 1), device="cpu"), inputs, labels, epsilons=epsilon)
    return 100 * (1 - fooled.float().mean().item())


def seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(3))


def compare_attacks(nets: dict[str, FittedNet], test: Part) -> None:
    print("| Net | ε | FGSM | PGD | Foolbox, on the margin | Foolbox, on the cross-entropy |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, net in nets.items():
        for epsilon in (0.05, 0.1):
            attacks = ({"attack": "fgsm"}, {"attack": "pgd", "steps": STEPS})
            found = (scores_under([net], test, **attack, epsilon=epsilon)[0] for attack in attacks)
            ours = [100 * np.mean(each.predicted == test.y) for each in found]
            theirs = [foolbox_accuracy(net.network, test, epsilon, on_margin=each) for each in (True, False)]
            figures = " | ".join(f"{each:.1f}" for each in (*ours, *theirs))
            print(f"| `{name}` | {epsilon} | {figures} |")


def compare_costs(nets: list[FittedNet], test: Part) -> None:
    print(f"\n| Times a plain scoring | {' | '.join(CORRUPTIONS)} |\n|---|{'--:|' * len(CORRUPTIONS)}")
    for some in (nets[:1], nets):
        plain = seconds(lambda some=some: [score_rows(net, test, 10) for net in some])
        costs = (
            seconds(
                lambda some=some, kind=kind, strength=strength: scores_under(
                    some, test, corrupt=kind, strength=strength
                )
            )
            for kind, strength in CORRUPTIONS.items()
        )
        print(f"| {len(some)} in a task | {' | '.join(f'{cost / plain:.2f}' for cost in costs)} |")
    for count in (1, 10):
        tracemalloc.start()
        for strength in range(1, count + 1):
            scores_under(nets, test, corrupt="noise", strength=strength / 10)
        print(f"The arrays' peak with {count} tests: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


def main() -> None:
    folder, source = Path(os.environ["MARGINLAB_DATA"], "mnist"), SOURCES["mnist"]
    data = source.load(*(folder / file.name for file in source.files))
    assert data.test
    train, few = data.train.take(np.arange(600)), data.test.take(np.arange(ATTACKED_IMAGES))
    members = [Member(0, alpha=1e-3, beta=1e-3), *map(Member, range(4))]
    results = train_stack(Recipe(epochs=40, decay_every=30), members, train.X, train.y, few.X, few.y)
    nets = [FittedNet(result.model, "logits") for result in results]
    compare_attacks({"ce": nets[1], "ce+lm": nets[0]}, few)
    compare_costs(nets, data.test)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
