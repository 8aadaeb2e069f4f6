"""Failures that the user can act on."""


class InputError(Exception):
    """Bad input. The message names the file or value and the cause; the command line exits with status 2.

    Example:
        >>> try:
        ...     sapct.read_ct("missing.nii.gz")
        ... except sapct.InputError as error:
        ...     print(error)
        missing.nii.gz does not exist
    """


class UncorrectedPetError(InputError):
    """A PET that is not corrected for attenuation has no SUV. It can still be read as activity."""


class RegistrationError(Exception):
    """Two images could not be brought into alignment."""


class NoAtlasError(InputError):
    """No atlas could be registered to this patient. Other patients may still have a result."""
