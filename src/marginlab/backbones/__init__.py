"""Pretrained networks from timm, which turn each image into a row of features. Only `network` needs torch."""

from marginlab.backbones.weights import Backbone

__all__ = ["SUGGESTION", "Backbone"]

SUGGESTION = (
    "For photos, the features of a pretrained network are usually far more accurate than pixels: add "
    "--backbone resnet18.a1_in1k, which downloads 47 MB once."
)
