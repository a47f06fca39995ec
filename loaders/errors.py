"""What the loader raises when it is asked for something it cannot give."""

from numbers import Integral

from manifests import ReleaseError


class LoaderError(ReleaseError, ValueError):
    """An argument or a saved state does not fit the release. The message is one line that names the cause."""


def whole_number(name: str, value: object, least: int) -> int:
    """`value` as a plain int, if it is an integer of at least `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise LoaderError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
