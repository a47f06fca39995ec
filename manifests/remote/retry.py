"""Repeats a failed request, and describes the failure without quoting a secret."""

import random
import re
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import Any, NamedTuple, TypeVar

import aiohttp

from manifests.errors import MissingFileError, ReleaseError

T = TypeVar("T")

RETRY_SECONDS = 20.0
RETRY_SECONDS_IF_DENIED = 1.0  # throttling is sometimes reported as a denial
LONGEST_WAIT_SECONDS = 300  # the Hub counts requests in windows of this length

_NO_SUCH_STORE = {"NoSuchBucket", "ContainerNotFound", "RepoNotFound", "RevisionNotFound"}
_jitter = random.SystemRandom()


class Failure(NamedTuple):
    cause: str
    may_pass: bool = False
    missing: bool = False
    wait: float = 0  # the seconds that the server asks for
    status: int | None = None  # of the reply, if there was one


def with_retries(action: str, location: str, request: Callable[[], T]) -> T:
    """Make a request, and repeat it with growing pauses for as long as its failure may pass."""
    pause, longest_wait, first_failure = 0.05, 0.0, None
    while True:
        try:
            return request()
        except ReleaseError:
            raise
        except Exception as error:
            failure = diagnose(error)
        # Raised out here, since the client's own exception would be chained, and it holds the request's headers.
        if failure.missing and action != "write":
            raise MissingFileError(location)
        first_failure, longest_wait = first_failure or time.monotonic(), max(longest_wait, failure.wait)
        patience = RETRY_SECONDS + longest_wait if failure.may_pass else RETRY_SECONDS_IF_DENIED
        if failure.wait > LONGEST_WAIT_SECONDS or time.monotonic() - first_failure + failure.wait >= patience:
            advice = f", and the server asks for a wait of {failure.wait:,.0f} s" if failure.wait else ""
            raise ReleaseError(f"cannot {action} {location}: {failure.cause}{advice}")
        time.sleep(failure.wait + pause * _jitter.uniform(0.5, 1))
        pause = min(2 * pause, 2.0)


def diagnose(error: BaseException) -> Failure:
    """Looks behind the error, since fsspec can report even an outage as a FileNotFoundError."""
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    for link in chain:
        if isinstance(link, aiohttp.TooManyRedirects):
            return Failure("the server redirects in a loop")
        if failure := _from_reply(link):
            return failure
    is_local_file = str(getattr(error, "filename", "")).startswith("/")  # such as one that should hold a credential
    if isinstance(error, FileNotFoundError) and not error.__cause__ and not is_local_file:
        return Failure("the bucket does not exist", missing=True)
    text = str(error.__cause__ or error).partition("\n")[0]
    if re.search("Invalid header|detected in headers", text):
        return Failure("a key or token has a line break in it, perhaps at its end")
    # Every back end speaks through aiohttp. A bad certificate or URL is a ValueError too, and will not pass.
    network = [link for link in chain if isinstance(link, aiohttp.ClientError | TimeoutError | ConnectionError)]
    may_pass = bool(network) and not isinstance(network[0], ValueError)
    return Failure(re.sub(r"(?<=//)\S*@|\?\S+", "", text) or type(error).__name__, may_pass)


def _from_reply(error: Any) -> Failure | None:
    """The status and the error code of a reply. Its body is left out, since it can quote a key."""
    reply = getattr(error, "response", None)
    if isinstance(reply, dict):  # botocore
        metadata, code = reply.get("ResponseMetadata", {}), reply.get("Error", {}).get("Code")
        status, headers = metadata.get("HTTPStatusCode"), metadata.get("HTTPHeaders", {})
    else:  # aiohttp, Azure and gcsfs
        status = getattr(error, "status", None) or getattr(error, "status_code", None) or getattr(error, "code", None)
        headers = getattr(reply or error, "headers", None) or {}
        code = headers.get("x-error-code") or headers.get("x-ms-error-code")
    if not isinstance(status, int) or status < 300:
        return None
    cause = f"HTTP {status} {code if re.fullmatch('[A-Za-z]+', code or '') else responses.get(status, '')}".strip()
    if status in (408, 429) or status >= 500 or code == "RequestTimeout":
        return Failure(cause, may_pass=True, wait=_asked_wait(headers), status=status)
    return Failure(cause, missing=status == 404 and code not in _NO_SUCH_STORE, status=status)


def _asked_wait(headers: Mapping[str, str]) -> float:
    """Retry-After holds seconds or a date. The Hub sends the seconds until its limit is reset in RateLimit."""
    retry_after = headers.get("retry-after", "")
    if date := parsedate_tz(retry_after):
        return max(0, mktime_tz(date) - time.time())
    found = re.match(r"(\d+)", retry_after) or re.search(r"\br=0;\s*t=(\d+)", headers.get("ratelimit", ""))
    return float(found[1]) if found else 0
