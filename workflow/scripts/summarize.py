"""Write the running study's summary.csv, runs.csv, curves.csv and metrics.json."""

from marginlab._errors import exit_on_user_error
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.summary import write_summary
from marginlab.study.running.task_files import read_plan

with exit_on_user_error():
    write_summary(load_results(read_plan()))
