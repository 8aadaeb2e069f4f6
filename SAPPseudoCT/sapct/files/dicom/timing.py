"""Whether a PET was reconstructed with time of flight, and its scanner's timing resolution."""

import re

from sapct.errors import InputError
from sapct.files.dicom.slices import Slice

# Nominal FWHM in ps. An error of 50 ps hardly changes a correction.
_SCANNERS = {r"\bMMR\b": 0, r"SIGNA.*PET": 390, r"INGENUITY": 525, r"\bUPMR": 500, r"BIOGRAPH ONE": 190}
# GE writes VPFX and QCFX with time of flight and VPHD and QCHD without; Philips writes BLOB-OS-TF.
_WITH, _WITHOUT = r"(?<![A-Z])(TOF|TF|(VP|QC)FXS?)(?![A-Z])", r"(VP|QC)HD|NON?[ -]?TOF"


def timing_ps(item: Slice) -> float | None:
    """0 for a PET without time of flight, and None if the tags do not tell."""
    model, method = (_words(item, keyword) for keyword in ("ManufacturerModelName", "ReconstructionMethod"))
    used = item.get("TimeOfFlightInformationUsed")
    if used == "FALSE" or re.search(_WITHOUT, method):
        return 0
    known = next((ps for name, ps in _SCANNERS.items() if re.search(name, model)), None)
    if known is None and (used == "TRUE" or re.search(_WITH, method)):
        raise InputError(
            f"{item.path.parent} was reconstructed with time of flight on a scanner that is not known here "
            f"({item.get('ManufacturerModelName', 'no name')}); give its timing resolution with --tof"
        )
    return known


def _words(item: Slice, keyword: str) -> str:
    return str(item.get(keyword, "")).upper().replace("_", " ")
