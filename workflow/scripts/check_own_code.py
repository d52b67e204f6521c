"""Usage: check_own_code.py JOB_ID"""

import sys

from marginlab._errors import exit_on_user_error
from marginlab.study.running.threads import limit_threads

limit_threads(1)

with exit_on_user_error():
    from marginlab.study.running.graph import TrainJob
    from marginlab.study.running.listings import write_listing
    from marginlab.study.running.runs import check_own_code
    from marginlab.study.running.task_files import read_plan, read_task

    job = read_task(sys.argv[1], TrainJob)
    check_own_code(read_plan(), [task for task in job.tasks if task.unfinished])
    write_listing(job)
