"""Five usual training ideas, in plain PyTorch."""

import torch
import torch.nn.functional as F
from torch import nn


def mixup(inputs, targets, n_classes, alpha=0.2):
    """Blend each row, and its target, with another of the batch."""
    share = torch.distributions.Beta(alpha, alpha).sample()
    other = torch.randperm(len(inputs))
    one_hot = F.one_hot(targets, n_classes).float()
    return inputs.lerp(inputs[other], share), one_hot.lerp(one_hot[other], share)


class SAM(torch.optim.AdamW):
    """Step along the gradient at the worst point within `rho` of the weights."""

    def __init__(self, parameters, rho=0.05, **options):
        super().__init__(parameters, **options)
        self.rho = rho

    @torch.no_grad()
    def step(self, closure):
        closure()
        weights = [each for group in self.param_groups for each in group["params"]]
        length = torch.stack([each.grad.norm() for each in weights]).norm() + 1e-12
        climbs = [self.rho * each.grad / length for each in weights]
        for each, climb in zip(weights, climbs, strict=True):
            each += climb
        closure()
        for each, climb in zip(weights, climbs, strict=True):
            each -= climb
        super().step()


class CentreLoss(nn.Module):
    """Draw the features toward a centre for their class, which is learnt with the net."""

    def __init__(self, n_classes, n_features, strength=0.01):
        super().__init__()
        self.centres, self.strength = nn.Parameter(torch.randn(n_classes, n_features)), strength

    def forward(self, scores, targets, features, weight):
        return self.strength * (features - self.centres[targets]).square().sum(1).mean()


def adversarial(model, inputs, targets, loss, epsilon=0.1, steps=3):
    """Train on the worst inputs that a few steps of PGD find within `epsilon` of each pixel."""
    attacked = inputs + epsilon * (2 * torch.rand_like(inputs) - 1)
    for _ in range(steps):
        attacked = attacked.clamp(0, 1).requires_grad_()
        (slope,) = torch.autograd.grad(F.cross_entropy(model(attacked), targets), attacked)
        attacked = attacked.detach() + 2.5 * epsilon / steps * slope.sign()
        attacked = attacked.clamp(inputs - epsilon, inputs + epsilon)
    return loss(attacked.clamp(0, 1), targets)


def jacobian(model, inputs, targets, loss, strength=0.01):
    """Penalise the scores' slope in the inputs, along one random direction for each row."""
    scores = model(inputs.requires_grad_())
    direction = F.normalize(torch.randn_like(scores), dim=1)
    (slope,) = torch.autograd.grad(scores, inputs, direction, create_graph=True)
    return loss(inputs, targets) + strength * slope.square().flatten(1).sum(1).mean()
