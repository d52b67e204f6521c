"""Usage: split.py SPLIT_ID"""

import sys

from marginlab._errors import exit_on_user_error
from marginlab.study.plan import SplitTask
from marginlab.study.preparing import make_split
from marginlab.study.task_files import read_task

with exit_on_user_error():
    make_split(read_task(sys.argv[1], SplitTask))
