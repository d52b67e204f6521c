"""Try the user's own metrics, which the report will call only after all the training."""

from marginlab._errors import exit_on_user_error
from marginlab.report.analysis.metrics import check_metrics
from marginlab.study.running.task_files import read_plan

with exit_on_user_error():
    check_metrics(read_plan())
