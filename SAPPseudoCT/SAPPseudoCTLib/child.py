"""The start of every child process: `child.py PACKAGES MODULE [ARGUMENT ...]` runs MODULE as `python -m` would."""

import json
import os
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    # PythonSlicer is a launcher, and killing it would leave this process running.
    print(json.dumps({"event": "started", "pid": os.getpid()}), flush=True)
    packages, module = sys.argv[1:3]
    del sys.argv[1:3]
    # The launcher puts Slicer's own packages ahead of anything in PYTHONPATH.
    sys.path[:1] = [str(Path(__file__).parents[1]), *filter(None, packages.split(os.pathsep))]
    runpy.run_module(module, run_name="__main__", alter_sys=True)
