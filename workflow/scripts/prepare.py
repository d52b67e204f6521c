"""Usage: prepare.py DATA_ID [THREADS]"""

import sys

from marginlab._errors import exit_on_user_error
from marginlab.study.planning.plan import DataTask
from marginlab.study.running.preparing import prepare_data
from marginlab.study.running.task_files import read_task

with exit_on_user_error():
    prepare_data(read_task(sys.argv[1], DataTask), *map(int, sys.argv[2:]))
