"""What reading or writing a release can raise."""


class ReleaseError(Exception):
    """A release cannot be used as asked. The message is one line that names the path and the cause."""


class DamageError(ReleaseError):
    """A file is not what its manifest describes. A build can repair this, but not a failure to reach the file."""


class RivalVersionError(ReleaseError):
    """A racing build has published a version that stores some of the same episodes in other shards."""


class MissingFileError(DamageError):
    """Raised with the path of the file."""

    def __str__(self) -> str:
        return f"{self.args[0]} is missing"
