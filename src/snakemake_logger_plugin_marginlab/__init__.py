"""`--logger marginlab`: Snakemake's messages without its bookkeeping, since jobs report their own progress.

Snakemake's `--quiet` would also hide why a job failed. The log file keeps everything.
"""

import sys
from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

_EVENTS = (
    LogEvent.JOB_INFO,
    LogEvent.JOB_STARTED,
    LogEvent.JOB_FINISHED,
    LogEvent.PROGRESS,
    LogEvent.RESOURCES_INFO,
    LogEvent.RUN_INFO,
)
_MESSAGES = (
    "Select jobs to execute",
    "Removing temporary output",
    "Using shell",
    "Conda environments: ignored",
)


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def emit(self, record: LogRecord) -> None:
        settings = self.common_settings
        routine = getattr(record, "event", None) in _EVENTS or record.getMessage().startswith(_MESSAGES)
        if routine and not (settings.dryrun or settings.verbose or settings.printshellcmds):
            return
        if (text := self.format(record)) not in ("", "None", None):
            print(text, file=sys.stdout if settings.stdout else sys.stderr, flush=True)
