"""Failures that the user can act on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

# How ITK, C++, Python's threads and the loader of shared libraries say that memory ran out.
_NO_MEMORY = ("failed to allocate", "bad_alloc", "bad allocation", "can't start new thread", "failed to map segment")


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


class NoResultError(InputError):
    """A method has no result for this patient. Other patients may still have one."""


class NoAtlasError(NoResultError):
    """No atlas could be registered to this patient."""


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    return isinstance(error, RuntimeError | ImportError | OSError) and any(s in str(error).lower() for s in _NO_MEMORY)


@contextmanager
def explained() -> Iterator[None]:
    """Turn a lack of memory, or a failure of the file system, into an `InputError`. It is also a decorator."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            message = "there is too little memory; close other programs or allow more, and run the command again"
            raise InputError(message) from MemoryError(error)
        if isinstance(error, FileExistsError):  # only making a folder raises it
            raise InputError(f"{error.filename} exists and is not a folder; choose another name") from error
        if isinstance(error, OSError):
            raise InputError(f"{error.filename or 'a file'}: {error.strerror or error}") from error
        raise
