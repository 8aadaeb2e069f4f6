"""Runs inside Slicer: `driver.py FOLDER PYTHON SCENARIOS` goes through that file, and writes how each ended."""

import importlib
import inspect
import json
import sys
import traceback
from pathlib import Path

import slicer


def main():
    sys.path.append(str(Path(__file__).parent))
    from user import User

    folder, python, module = sys.argv[1:4]
    # An error in a Qt slot or a VTK observer is only printed, and would otherwise go unnoticed.
    unhandled, outcomes = [], {}
    sys.excepthook = lambda *error: unhandled.append("".join(traceback.format_exception(*error)))
    user = User(folder, python)
    for name, scenario in vars(importlib.import_module(module)).items():
        if inspect.isfunction(scenario) and scenario.__module__ == module and not name.startswith("_"):
            try:
                scenario(user)
            except Exception:
                unhandled.append(traceback.format_exc(-4))
            outcomes[name] = "\n".join(unhandled) or "passed"
            print(f"{name}: {outcomes[name]}", flush=True)
            slicer.util.mainWindow().grab().save(str(user.folder / f"{name}.png"))
            unhandled.clear()
            user.answers.clear()
    (user.folder / f"{module}.json").write_text(json.dumps(outcomes))


try:
    main()
finally:
    slicer.util.exit()
