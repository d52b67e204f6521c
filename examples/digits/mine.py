"""The two ideas that this study tests. params.yaml names them as mine:hinge and mine:spread."""

import torch.nn.functional as F


def hinge(scores, targets, margin=1.0):
    """A loss: how far the true class falls short of beating its best rival by `margin`."""
    is_true = F.one_hot(targets, scores.shape[1]).bool()
    best_rival = scores.masked_fill(is_true, -float("inf")).amax(1)
    return (margin + best_rival - scores[is_true]).relu().mean()


def spread(scores, targets, features, weight, strength=0.1):
    """A penalty: the mean squared distance of the features from the centre of their class in the batch."""
    same_class = (targets[:, None] == targets).float()
    centres = same_class @ features / same_class.sum(1, keepdim=True)
    return strength * (features - centres).square().sum(1).mean()
