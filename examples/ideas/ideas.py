"""Three usual training ideas, in plain PyTorch."""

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
