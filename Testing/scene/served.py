"""Both modules' logic without the application: real MRML, and the real engine in a process of its own."""

import json
import subprocess
import sys

from AtlasBoneCompareLib.logic import Logic as CompareLogic
from SAPPseudoCTLib.logic import Logic
from SAPPseudoCTLib.requests import Requests


class Served(Requests):
    """`sapct serve` through pipes, where the application has a QProcess."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        command = [sys.executable, "-m", "sapct", "serve", folder]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    @property
    def folder(self):
        return self._folder

    @property
    def sampleFolder(self):  # noqa: N802
        return self._folder / "sample"

    def has(self, name):
        return True

    def _send(self, request):
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def _block(self):
        self._onEvent(json.loads(self.process.stdout.readline()))


def logic_in(scene, engine, compare=False):
    name = "AtlasBoneCompare" if compare else "SAPPseudoCT"
    node = scene.GetSingletonNode(name, "vtkMRMLScriptedModuleNode")
    if not node:
        node = scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", name)
        node.SetSingletonTag(name)
    logic = (CompareLogic if compare else Logic)()
    logic.engine, logic.getParameterNode = engine, lambda: node
    return logic
