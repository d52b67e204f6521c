"""Usage: manifest.py FILE"""

import sys
from pathlib import Path

from marginlab._errors import exit_on_user_error
from marginlab.study.freshness import write_manifest
from marginlab.study.running.task_files import read_plan

with exit_on_user_error():
    write_manifest(read_plan(), Path(sys.argv[1]))
