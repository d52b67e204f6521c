"""Any architecture of the timm library, from random or from pretrained weights."""

import difflib
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from torch import nn

from marginlab._errors import InputError
from marginlab._user_code import blaming
from marginlab._words import say
from marginlab.backbones.weights import files_in, folder_of, require_timm

from ._base import Shape, check_images
from ._imported import ForeignNetwork

# These make timm read a file or an address.
_LOADING = ("pretrained", "pretrained_cfg", "pretrained_cfg_overlay", "checkpoint_path", "cache_dir")


class Timm(ForeignNetwork):
    """`options` are passed to `timm.create_model`. The model gets a new last layer."""

    def __init__(
        self, shape: Shape, classes: int, name: str = "", pretrained: bool = False, **options: Any
    ) -> None:
        check_images("timm", shape, smallest=1)
        require_timm()
        import timm

        if not (isinstance(name, str) and ":" not in name and timm.is_model(name)):
            nearest = difflib.get_close_matches(str(name) or "resnet18", timm.list_models(), n=3, cutoff=0)
            raise InputError(f"network_args.name must name a model of timm, such as {', '.join(nearest)}")
        if not isinstance(pretrained, bool):
            raise InputError(f"network_args.pretrained must be true or false, not {pretrained!r}")
        if pretrained:
            # The cached copy, so that a job needs no network.
            options = {"pretrained_cfg_overlay": {"file": str(files_in(folder_of(name, say))[1])}} | options
        with blaming(f"timm cannot make {name}"):
            if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
                options = {"img_size": tuple(shape[1:])} | options
            model = timm.create_model(name, pretrained, num_classes=classes, in_chans=shape[0], **options)
        super().__init__(name, model, shape, classes)
        moments = (model.pretrained_cfg[key] for key in ("mean", "std"))
        self.mean, self.std = (each if len(each) == shape[0] else fmean(each) for each in moments)

    @staticmethod
    def saved_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in arguments.items() if key not in _LOADING}

    def set_dropout(self, probability: float) -> None:
        """Only the dropout before the last layer. Its older models have no layer for that."""
        model: Any = self.model
        head = (getattr(model, "head_drop", None), getattr(getattr(model, "head", None), "drop", None))
        if layer := next((each for each in head if isinstance(each, nn.Dropout)), None):
            layer.p = probability
        elif hasattr(model, "drop_rate"):
            model.drop_rate = probability
        else:
            super().set_dropout(probability)
