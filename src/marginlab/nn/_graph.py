"""Keep a GPU busy with small kernels: replay a step as a CUDA graph, and run its nets side by side."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

_WARM_UP = 3

T = TypeVar("T")


class Replayed:
    """Wraps `step(*tensors)`, which must work only by changing tensors in place.

    Each batch shape gets its own graph. Its first calls run eagerly and count as real steps, and a
    capture executes nothing, so there is no state to restore after the warm-up.
    """

    def __init__(self, step: Callable[..., None], recorder: "CudaRecorder") -> None:
        self._step, self._recorder = step, recorder
        self._calls: Counter[torch.Size] = Counter()
        self._inputs: dict[torch.Size, list[Tensor]] = {}
        self._graphs: dict[torch.Size, Callable[[], None]] = {}

    def __call__(self, *batch: Tensor) -> None:
        shape = batch[0].shape
        if shape not in self._inputs:
            self._inputs[shape] = [tensor.new_empty(tensor.shape) for tensor in batch]
        # Eager steps read these too, so that they choose the same kernels as the graph.
        inputs = self._inputs[shape]
        for fixed, tensor in zip(inputs, batch, strict=True):
            fixed.copy_(tensor)

        self._calls[shape] += 1
        if self._calls[shape] <= _WARM_UP:
            self._recorder.warm_up(lambda: self._step(*inputs))
            return
        if shape not in self._graphs:
            self._graphs[shape] = self._recorder.capture(lambda: self._step(*inputs))
        self._graphs[shape]()


class CudaRecorder:
    """The part that only runs on CUDA."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()

    def warm_up(self, work: Callable[[], None]) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            work()
        torch.cuda.current_stream().wait_stream(self._stream)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            work()
        return graph.replay


class SideBySide:
    """Runs independent pieces of work on a CUDA stream each, since one net's batch does not fill a GPU.

    Their backward passes follow them onto those streams, and a CUDA graph records them as branches.
    """

    def __init__(self, count: int) -> None:
        self._streams = [torch.cuda.Stream() for _ in range(count)]

    def __call__(self, works: Sequence[Callable[[], T]]) -> list[T]:
        main, results = torch.cuda.current_stream(), []
        for stream, work in zip(self._streams, works, strict=True):
            stream.wait_stream(main)
            with torch.cuda.stream(stream):
                results.append(work())
        for stream in self._streams:
            main.wait_stream(stream)
        return results
