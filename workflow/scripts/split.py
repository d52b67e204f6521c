"""Usage: split.py SPLIT_ID"""

import sys

from marginlab._errors import exit_on_user_error
from marginlab.study.planning.plan import SplitTask
from marginlab.study.running.preparing import make_split
from marginlab.study.running.task_files import read_task

with exit_on_user_error():
    make_split(read_task(sys.argv[1], SplitTask))
