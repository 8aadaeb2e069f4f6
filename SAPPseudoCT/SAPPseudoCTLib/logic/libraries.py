"""Building and changing an atlas library."""

from pathlib import Path

from sapct.channels import OF_A_CASE
from sapct.errors import InputError
from sapct.library.manifest import image_path
from SAPPseudoCTLib.job import Job
from SAPPseudoCTLib.logic.base import Base, needed
from SAPPseudoCTLib.scene.display import CT, style
from SAPPseudoCTLib.scene.parameters import scratch
from SAPPseudoCTLib.scene.voxels import Node, Voxels


class Libraries(Base):
    def buildLibrary(self, cases: Path | str, library: Path | str, samePatient: bool = False) -> Job:
        """Build a library from `cases`, which has a folder with `mr` and `ct` for each patient."""
        folders = Path(cases).absolute(), Path(library).absolute()
        settings = self.engine.settingsOption(self.state.settings)
        options = [settings, *["--same-patient"] * samePatient]
        job = self.engine.command("Build the library", "library", "build", *folders, *options)
        return job.then(lambda: setattr(self.state, "library", library))

    def trainLibrary(self) -> Job:
        """Train the library's network, with the setting `learning.effort`."""
        state = self.state
        state.manifest()
        if not (effort := state.settings.learning.effort):
            raise InputError("Set the effort above 0 first, under “Settings of a new library”.")
        return self.engine.command("Train the network", "library", "train", state.library, f"--effort={effort}")

    def addToLibrary(self, name: str) -> Job:
        """Make an atlas of the inputs and corrected masks, or of a CT alone. An empty folder becomes a library."""
        state, outbox = self.state, self._outbox()
        if not state.library or not name.strip():
            raise InputError("Choose the library's folder, and give the atlas a name.")
        needed(state.input("ct"), "Choose the patient's CT as the reference CT.")
        files = self._files(outbox, OF_A_CASE) if state.input("mr") else {"ct": outbox.file("ct", state.input("ct"))}
        request = {"library": state.library, "inputs": files, "name": name.strip()}
        return self.engine.submit("Add the atlas", "add", outbox.names, settings=state.settings.as_dict(), **request)

    def removeFromLibrary(self, atlasId: str) -> Job:
        """Delete an atlas's files from the library."""
        self.state.manifest()
        return self.engine.command("Remove the atlas", "library", "remove", "--", self.state.library, atlasId)

    def openAtlas(self, atlasId: str) -> tuple[Node, Node]:
        """An atlas's MR and aligned CT. They cannot be chosen as inputs, and are not saved with the scene."""
        state = self.state
        entry = needed(next((one for one in state.manifest().atlases if one.id == atlasId), None), "No such atlas.")
        mr, ct = (scratch(state.scene, "vtkMRMLScalarVolumeNode", f"Atlas {name}") for name in ("MR", "CT"))
        for name, volume in {"mr": mr, "ct": ct}.items():
            Voxels.read(image_path(Path(state.library), entry, name)).intoVolume(volume)
        style(ct, CT)
        return mr, ct
