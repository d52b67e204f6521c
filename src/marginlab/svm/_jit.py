"""How the machines' kernels are compiled: one plane in each lane of the widest register."""

from pathlib import Path

from marginlab._jit import CPU_FEATURES, kernel_decorator
from marginlab._simd import loader, splatter

LANES = 16 if "+avx512f" in CPU_FEATURES else 8

load, splat = loader(LANES), splatter(LANES)
kernel = kernel_decorator(
    *(Path(__file__).with_name(f"{name}.py") for name in ("_jit", "_random", "_layout"))
)
