"""Reads an s3:// URI, and finds which store it means."""

import os
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from botocore.exceptions import BotoCoreError
from botocore.session import Session

from manifests.errors import ReleaseError

OPTIONS = ("endpoint_override", "scheme", "region", "anonymous", "force_virtual_addressing")


class Address(NamedTuple):
    """Resolved once, so that reads, writes and workers on other nodes all reach the same store."""

    bucket: str
    prefix: str  # empty, or ending in a slash
    query: str  # the URI's options, with their "?"
    scheme: str
    endpoint: str | None  # None is AWS itself
    region: str | None
    anonymous: bool
    virtual_hosted: bool  # whether the user has said that the bucket goes in the host name


def parse_uri(uri: str) -> Address:
    root, _, query = uri.removeprefix("s3://").partition("?")
    bucket, _, prefix = root.rstrip("/").partition("/")
    options = dict(parse_qsl(query))
    # None of these messages repeats the URI, which may hold a secret.
    if ":" in bucket or "@" in bucket + options.get("endpoint_override", ""):
        raise ReleaseError("keep credentials out of the s3:// URI: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    if not options.keys() <= set(OPTIONS):
        raise ReleaseError(f"an s3:// URI takes only these options: {', '.join(OPTIONS)}")
    if {"", ".", ".."} & set(root.rstrip("/").split("/")):
        raise ReleaseError(f"s3://{root} is not of the form s3://BUCKET/PREFIX")
    scheme = options.get("scheme", "https")
    if scheme not in ("http", "https"):
        raise ReleaseError("the scheme of an s3:// URI must be http or https")
    profile_endpoint, profile_addressing = _read_profile()
    endpoint = (
        options.get("endpoint_override")
        or os.getenv("AWS_ENDPOINT_URL_S3")
        or os.getenv("AWS_ENDPOINT_URL")
        or profile_endpoint
    )
    if "@" in (endpoint or ""):  # botocore's errors quote the endpoint
        raise ReleaseError("keep credentials out of the S3 endpoint: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    return Address(
        bucket=bucket,
        prefix=prefix and f"{prefix}/",
        query="?" + urlencode(options, safe=":/") if options else "",
        scheme=scheme,
        endpoint=f"{scheme}://{endpoint}" if endpoint and "://" not in endpoint else endpoint,
        region=options.get("region"),
        anonymous=options.get("anonymous") == "true",
        virtual_hosted=options.get("force_virtual_addressing") == "true" or profile_addressing == "virtual",
    )


def _read_profile() -> tuple[str | None, str | None]:
    """The endpoint and the addressing style that the user's AWS profile names."""
    session = Session()
    try:
        profile = session.get_scoped_config()
    except BotoCoreError as error:
        raise ReleaseError(f"cannot read the AWS settings: {error}") from None
    service = session.full_config.get("services", {}).get(profile.get("services"), {}).get("s3") or {}
    ignored = session.get_config_variable("ignore_configured_endpoint_urls")
    endpoint = None if ignored else service.get("endpoint_url") or profile.get("endpoint_url")
    return endpoint, (profile.get("s3") or {}).get("addressing_style")
