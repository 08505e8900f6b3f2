"""The probe's own errors. Their message is the whole story, so no traceback is recorded."""

import signal
from contextlib import suppress


class ProbeError(Exception):
    """The case cannot be measured as planned."""


class ProgramError(ProbeError):
    """A program has failed, and said why in its own output."""


class UnfitClusterError(ProbeError):
    """The cluster, as it is set up, cannot do what the job asks. No commit is to blame."""


class FaultError(UnfitClusterError):
    """The cluster has failed in a way that may pass, so a further job is worth trying."""


class SensorError(Exception):
    """A device or a counter did not answer."""


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exit code {code}"
    with suppress(ValueError):
        return f"signal {signal.Signals(-code).name}"
    return f"signal {-code}"
