"""The clients of one bucket, and what their errors mean.

Arrow reads and lists, outside the GIL. It does not write: it sends 10 MiB or more in parts, gives Python no way to
abort them, and stores an empty object when a stream that has failed is closed. botocore sends a file as one PUT, which
a store either takes whole or ignores.
"""

import functools
import os
import re
from typing import Any
from urllib.parse import urlsplit

from botocore import UNSIGNED, exceptions
from botocore.config import Config
from botocore.session import Session
from pyarrow import fs

from manifests.s3.address import Address

ERRORS = (OSError, exceptions.BotoCoreError, exceptions.ClientError)
_ARROW_DENIAL = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT_MATCH|NO_SUCH_BUCKET|Bucket .* not found|status (301|40[0-7])"
)


class Connection:
    """For one process only."""

    def __init__(self, address: Address) -> None:
        self._address = address
        if address.endpoint:
            self._region = address.region or os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION") or "us-east-1"
        else:
            self._region = address.region or fs.resolve_s3_region(address.bucket)
        self._virtual_hosted = address.virtual_hosted or self._needs_virtual_hosts()
        self.reader = self._filesystem(self._virtual_hosted)

    @functools.cached_property
    def writer(self) -> Any:
        address = self._address
        config = Config(
            signature_version=UNSIGNED if address.anonymous else None,
            s3={"addressing_style": "virtual" if self._virtual_hosted else "path" if address.endpoint else "auto"},
            retries={"total_max_attempts": 1},
            # Many stores refuse AWS's trailing checksums. The signature covers the body's SHA-256 instead.
            request_checksum_calculation="when_required",
            ignore_configured_endpoint_urls=True,
        )
        use_ssl = address.scheme == "https"
        try:
            return Session().create_client(
                "s3", self._region, use_ssl=use_ssl, endpoint_url=address.endpoint, config=config
            )
        except ValueError as error:  # how botocore reports a malformed endpoint or region
            raise exceptions.InvalidConfigError(error_msg=str(error)) from error

    def _filesystem(self, virtual_hosted: bool) -> fs.S3FileSystem:
        return fs.S3FileSystem(
            endpoint_override=self._address.endpoint,
            scheme=self._address.scheme,
            region=self._region,
            anonymous=self._address.anonymous,
            force_virtual_addressing=virtual_hosted,
            connect_timeout=5,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
        )

    def _needs_virtual_hosts(self) -> bool:
        """Whether the store refuses HOST/BUCKET and answers at BUCKET.HOST."""
        host = urlsplit(self._address.endpoint or "").hostname
        if not host or re.fullmatch(r"[0-9.]+|.*:.*", host):  # AWS itself, or an IP address
            return False
        return not self._finds_bucket(virtual_hosted=False) and self._finds_bucket(virtual_hosted=True)

    def _finds_bucket(self, virtual_hosted: bool) -> bool:
        try:
            return self._filesystem(virtual_hosted).get_file_info(self._address.bucket).type == fs.FileType.Directory
        except OSError as error:
            no_such_host = virtual_hosted and "NETWORK_CONNECTION" in str(error)
            if no_such_host or is_denial(error):
                return False
            raise


def is_denial(error: Exception) -> bool:
    """Whether waiting is unlikely to help."""
    if isinstance(error, exceptions.ClientError):
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        return status < 408 and error.response["Error"].get("Code") != "RequestTimeout"
    if isinstance(error, exceptions.BotoCoreError):
        return not isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)
    return bool(_ARROW_DENIAL.search(str(error)))


def cause(error: Exception) -> str:
    """The store's error code, without the body of its reply, which can quote an access key."""
    if isinstance(error, exceptions.ClientError):
        return f"{error.response['Error'].get('Code')} during {error.operation_name}"
    if isinstance(error.__context__, ValueError) and "Invalid header" in str(error):  # which quotes the header
        return "an AWS key or token has a line break in it, perhaps at its end"
    found = re.search(r"AWS Error (.+?) during (\w+)", str(error))
    return f"{found[1]} during {found[2]}" if found else str(error).partition("\n")[0]
