"""Usage: prepare.py DATA_ID"""

import sys

from marginlab._errors import exit_on_user_error
from marginlab.study.plan import DataTask
from marginlab.study.preparing import prepare_data
from marginlab.study.task_files import read_task

with exit_on_user_error():
    prepare_data(read_task(sys.argv[1], DataTask))
