"""Training on a GPU. Only this package imports torch and Triton."""

from marginlab._errors import InputError

try:
    from marginlab.svm._gpu.driver import train_together
except ModuleNotFoundError as error:
    if error.name not in ("torch", "triton"):
        raise
    raise InputError(
        f'device="cuda" needs {error.name}, which is not installed. '
        'Install a CUDA build of PyTorch for Linux, which brings Triton, or set device="cpu".'
    ) from error

__all__ = ["train_together"]
