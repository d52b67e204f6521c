"""The script of every rule. `marginlab train` runs the same jobs."""

import os
import sys
from typing import Any

from marginlab.jobs import run

snakemake: Any = globals()["snakemake"]
os.dup2(os.open(snakemake.log[0], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666), sys.stderr.fileno())
run(
    snakemake.rule,
    snakemake.output[0] if snakemake.rule == "report_file" else next(iter(snakemake.wildcards), ""),
    snakemake.threads,
    snakemake.params.get("gpu", "none"),
)
