"""What reading or writing a release can raise."""


class ReleaseError(Exception):
    """A release cannot be used as asked. The message is one line that names the path and the cause."""
