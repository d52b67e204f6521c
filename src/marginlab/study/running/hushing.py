"""Keep Snakemake's bookkeeping off the terminal, where jobs report their own progress.

Its `--quiet` would also hide why a job failed, and a dry run's list. The log file keeps everything.
"""

import logging

_EVENTS = ("job_info", "job_started", "job_finished", "progress", "resources_info", "run_info")
_MESSAGES = (
    "Select jobs to execute",
    "Removing temporary output",
    "Using shell",
    "Conda environments: ignored",
)


def hush_scheduler() -> None:
    from snakemake.logging import logger

    for handler in logger.handlers:
        if isinstance(handler, logging.StreamHandler) and not isinstance(handler, logging.FileHandler):
            handler.addFilter(_worth_showing)


def _worth_showing(record: logging.LogRecord) -> bool:
    return str(getattr(record, "event", "")) not in _EVENTS and not str(record.msg).startswith(_MESSAGES)
