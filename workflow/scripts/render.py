"""Write the running study's tables, figures and documents."""

from marginlab._errors import exit_on_user_error
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.render import write_report
from marginlab.study.running.task_files import read_plan

with exit_on_user_error():
    write_report(load_results(read_plan()))
