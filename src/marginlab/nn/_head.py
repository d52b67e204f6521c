"""Find z and w in a model that was not written with them in mind."""

from typing import Any, Self

from torch import Tensor, nn

from marginlab._errors import InputError


class FeatureTap:
    """Watches a model's forward passes and keeps the features z and the weights w of its last layer.

    After ``scores = model(x)``, `features` is what entered the last `nn.Linear` that ran, and `weight`
    is that layer's weight. Where an `nn.Dropout` feeds the layer, `features` is taken before it. The
    model's output does not change. Use it in a ``with`` block, or call `close`, to detach it.

    The model can be copied or averaged at any time. A copy's passes leave this tap as it is.

    Args:
        model: Any module that ends in a linear layer.
        head: That layer's name, as in ``model.named_modules()``, if it is not the last to run.
    """

    def __init__(self, model: nn.Module, head: str | None = None) -> None:
        linears = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}
        if not linears:
            raise InputError(f"{type(model).__name__} has no nn.Linear layer to take z and w from")
        if head is not None and head not in linears:
            raise InputError(f"{head!r} is not one of the model's linear layers: {', '.join(linears)}")
        self._seen: tuple[nn.Linear, Tensor] | None = None
        self._dropped: tuple[Tensor, Tensor] | None = None
        self._undropped: Tensor | None = None
        self._hooks = [model.register_forward_pre_hook(self._forget)]
        for layer in linears.values() if head is None else [linears[head]]:
            self._hooks.append(layer.register_forward_hook(self._after_linear, with_kwargs=True))
        for module in model.modules():
            if isinstance(module, nn.Dropout):
                self._hooks.append(module.register_forward_pre_hook(self._before_dropout, with_kwargs=True))
                self._hooks.append(module.register_forward_hook(self._after_dropout))

    @property
    def features(self) -> Tensor:
        """z of the latest forward pass, still part of its autograd graph."""
        return self._latest()[1]

    @property
    def weight(self) -> Tensor:
        """w, without the bias."""
        return self._latest()[0].weight

    def close(self) -> None:
        """Remove the hooks from the model."""
        for hook in self._hooks:
            hook.remove()
        self._forget()

    def __getstate__(self) -> dict[str, Any]:
        # A copy of the model copies the tap behind its hooks, and a tensor in a graph cannot be copied.
        return vars(self) | {"_seen": None, "_dropped": None, "_undropped": None}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _latest(self) -> tuple[nn.Linear, Tensor]:
        if self._seen is None:
            raise RuntimeError("no linear layer has run: call the model before reading features or weight")
        return self._seen

    def _forget(self, *_: object) -> None:
        self._seen = self._dropped = self._undropped = None

    def _before_dropout(self, module: nn.Dropout, args: tuple[Tensor, ...], kwargs: dict[str, Any]) -> None:
        x = self._source(args, kwargs)
        self._undropped = x.clone() if module.inplace and module.training else x

    def _after_dropout(self, _module: nn.Module, _args: object, output: Tensor) -> None:
        assert self._undropped is not None
        self._dropped = (output, self._undropped)

    def _after_linear(
        self, layer: nn.Linear, args: tuple[Tensor, ...], kwargs: dict[str, Any], _output: Tensor
    ) -> None:
        self._seen = (layer, self._source(args, kwargs))

    def _source(self, args: tuple[Tensor, ...], kwargs: dict[str, Any]) -> Tensor:
        """A layer's input, traced back through a dropout that produced it."""
        x = args[0] if args else kwargs["input"]
        return self._dropped[1] if self._dropped is not None and self._dropped[0] is x else x
