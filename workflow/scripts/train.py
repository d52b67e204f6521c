"""Usage: train.py JOB_ID THREADS none|lease|given"""

import sys

from marginlab._errors import exit_on_user_error
from marginlab.study.running.threads import limit_threads

job, threads, gpu = sys.argv[1], int(sys.argv[2]), sys.argv[3]
limit_threads(threads)

with exit_on_user_error():
    from marginlab.study.running.graph import TrainJob
    from marginlab.study.running.task_files import read_task
    from marginlab.study.running.training import run_job

    run_job(read_task(job, TrainJob), threads=threads, gpu=gpu)
