"""Usage: split.py JOB_ID"""

import sys

from marginlab._errors import exit_on_user_error
from marginlab.study.running.graph import SplitJob
from marginlab.study.running.listings import write_listing
from marginlab.study.running.preparing import make_split
from marginlab.study.running.task_files import read_task

with exit_on_user_error():
    job = read_task(sys.argv[1], SplitJob)
    for split in job.splits:
        make_split(split)
    write_listing(job)
