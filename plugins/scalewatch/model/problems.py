"""Tells the errors that people can mend from faults in scalewatch, and words them."""

from scalewatch.model import full_disk
from scalewatch.model.errors import ScalewatchError


def problem_of(error: BaseException) -> str | None:
    """Returns what to tell people of an error that is not a fault in scalewatch, or else None."""
    if isinstance(error, ScalewatchError):
        return full_disk.with_cure(str(error))
    return full_disk.message_for(error)
