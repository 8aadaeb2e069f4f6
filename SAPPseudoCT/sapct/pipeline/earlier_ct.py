"""The stages of a patient's earlier CT: `place` and `merge`."""

from dataclasses import replace
from typing import Any

import numpy as np

from sapct.attenuation import check_kvp
from sapct.errors import InputError, RegistrationError
from sapct.files.identity import share_id
from sapct.findings import Finding
from sapct.image import Image
from sapct.pipeline.graph import Dependencies
from sapct.pipeline.target import Target
from sapct.synthesis.earlier_ct.merging import SOURCES, merged
from sapct.synthesis.earlier_ct.placement import Placement, place
from sapct.synthesis.inputs import Estimate


class EarlierCt:
    """It is placed at once, so that another person's CT is refused before any atlas is registered."""

    def __init__(self, ct: Image, target: Target) -> None:
        scan, settings, name = target.scan, target.settings, target.patient.name("earlier_ct")
        self._scan, self._settings, self._stages, self._kvp = scan, settings, target.stages, ct.kvp
        if ct.kvp:
            check_kvp(ct.kvp, name)

        def placed() -> Placement:
            try:
                return place(scan, ct, settings)
            except RegistrationError as error:
                raise InputError(
                    f"{name} is refused as the patient's earlier CT: {error}. If you are sure that it is theirs, "
                    "and shows this region, use --set earlier_ct.check_person=false"
                ) from error

        self._placement = self._stages.run("place", Dependencies(settings, target.patient.hashes).key("place"), placed)
        if share_id(ct.header, target.patient.mr.header):
            findings = tuple(one for one in self._placement.findings if one.kind != "person-unconfirmed")
            self._placement = replace(self._placement, findings=findings)

    def merged(self, estimate: Estimate) -> tuple[Estimate, Image, dict[str, Any]]:
        """A method's result with the CT's bone, the image of its sources, and what `run.json` says of the CT."""
        kvp = self._kvp or self._settings.attenuation.kvp
        with self._stages.timed("merge"):
            estimate, sources = merged(estimate, self._scan, self._placement, kvp, self._settings)
        if not self._kvp:
            message = f"The earlier CT does not say its tube voltage; {kvp} kVp was assumed (attenuation.kvp)."
            estimate = replace(estimate, findings=(*estimate.findings, Finding("tube-voltage", message)))
        counts = np.bincount(sources.ravel(), minlength=len(SOURCES) + 1)[1:]
        percent = dict(zip(SOURCES, (100 * counts / counts.sum()).round(1).tolist(), strict=True))
        return estimate, self._scan.mr.like(sources), {"kvp": self._kvp, "sources": percent}
