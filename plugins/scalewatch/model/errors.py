"""Errors that people are meant to read: what failed, where, and what to do next."""


class ScalewatchError(Exception):
    """Bad input or set-up. Commands print it without a traceback and exit with 2."""


class InputError(ScalewatchError):
    """A file, an argument or a ref is wrong."""


class NothingDueError(ScalewatchError):
    """An event calls for nothing to be measured, which is no fault."""


class ClusterError(ScalewatchError):
    """The cluster refused, and would refuse again."""


class LoginDeniedError(ClusterError):
    """A host has turned a login away, and none is tried until the user has done something."""


class UnreachableError(ScalewatchError):
    """A scheduler, host or service did not answer. Trying again may help."""


class StoreError(ScalewatchError):
    """The store is damaged, full, or of a newer format."""
