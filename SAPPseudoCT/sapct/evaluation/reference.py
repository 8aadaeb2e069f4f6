"""Making a patient's CT fit to judge a result by: on the result's HU scale, and where the result lies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sapct.attenuation import rescaled
from sapct.errors import InputError, RegistrationError
from sapct.files.identity import check_person
from sapct.findings import Finding
from sapct.image import Image
from sapct.preprocess.correction import preprocess
from sapct.registration.reference import Move, move_to_candidate, move_to_mr
from sapct.settings import Settings


def align(
    mr: Image, ct: Image, *, settings: Settings | None = None, same_patient: bool = False
) -> tuple[Image, list[Finding]]:
    """Align a patient's CT to their MR, rigidly by the bones and then deformably, as a library's build does.

    Args:
        mr: The in-phase or T1-weighted MR, as it was read.
        ct: The CT in HU, on any grid and in any coordinates.
        settings: The settings, of which `preprocess`, `body`, `alignment` and `attenuation` are used.
        same_patient: The images are of one person, even if their DICOM tags differ.

    Returns:
        The CT on the MR's grid, with air for the couch and where it has no data; and what was done to it. An image
        file keeps no tube voltage, so a CT whose own is known is brought to `attenuation.kvp`.

    Raises:
        InputError: The two are of different people, by their tags or their anatomy, or do not fit.

    Example:
        >>> mr = sapct.read_mr("patient/mr.nii.gz")
        >>> aligned, findings = sapct.align(mr, sapct.read_ct("patient/ct.nii.gz"))
        >>> aligned.grid == mr.grid, findings[0].kind
        (True, 'ct-aligned')
    """
    settings = settings or Settings()
    if not same_patient:
        check_person({"the MR": mr.header, "the CT": ct.header})
    ct, findings = on_scale(ct, ct.kvp, settings.attenuation.kvp)
    with _refusing("the MR"):
        move = move_to_mr(ct, preprocess(mr, settings.preprocess), settings)
    aligned = move.ct(ct, mr.grid)
    return aligned, [move.finding(aligned), *findings]


def on_scale(ct: Image, own_kvp: float | None, kvp: float) -> tuple[Image, list[Finding]]:
    """The CT in the HU of `kvp`, and a finding if they are not its own. One of unknown voltage is left as it is."""
    if not own_kvp or own_kvp == kvp:
        return ct, []
    message = f"The CT is of {own_kvp:g} kVp. Its bone was converted to the HU of {kvp:g} kVp."
    return replace(ct, array=rescaled(ct.array, own_kvp, kvp)), [Finding("tube-voltage", message)]


def needed_move(ct: Image, candidate: Image, mr: Image | None, settings: Settings) -> Move | None:
    """As `move_to_candidate`, but a CT that does not fit is bad input."""
    with _refusing("the candidate"):
        return move_to_candidate(ct, candidate, mr, settings)


@contextmanager
def _refusing(target: str) -> Iterator[None]:
    try:
        yield
    except RegistrationError as error:
        raise InputError(
            f"the CT cannot be aligned to {target}; is it this patient's? As a pair, {error}. "
            "To align it regardless, set alignment.lowest_score to 0 and check the result by eye"
        ) from error
