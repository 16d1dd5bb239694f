"""HTTP downloads with a size limit, timeouts, and retries with exponential backoff; and URL redaction."""

import hashlib
import re
import time
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

import tenacity

from posehub.errors import PhotoError
from posehub.media.photos import FILE_TOO_LARGE_MESSAGE, MAX_BYTES

if TYPE_CHECKING:
    import httpx2

READ_TIMEOUT_SECONDS, TOTAL_TIMEOUT_SECONDS = 15.0, 120.0  # per response
MAX_ATTEMPTS, MAX_RETRY_DELAY_SECONDS = 4, 30.0
RETRYABLE_STATUSES = (429, 500, 502, 503, 504)
PAGE_PARAMETERS = {"id", "v", "p", "page", "title", "curid"}  # these choose a page; any other may be a secret
# Scheme; user information, whose password may hold unescaped delimiters; host and path; parameters; query; fragment.
_URL_PATTERN = (
    r"\b([a-z][a-z0-9+.-]{0,15}://)([^/?#\s]*@|[^/?#:\[\s]*:(?!\d*(?:[/?#]|$))[^\s@]{0,256}@)?"
    r"([^?#;\s]*)[^?#\s]*(?:\?([^#\s]*))?[^\s]*"
)
_URL_IN_TEXT = re.compile(_URL_PATTERN, re.IGNORECASE)
_WHOLE_URL = re.compile(_URL_PATTERN.replace(r"\s", r"\0"), re.IGNORECASE)  # it may contain spaces
_PASSWORD_PARAMETER = re.compile(r"(?<=[?&;#])[\w.-]*(?:pass|pwd|secret)[\w.-]*=[^&#]*", re.IGNORECASE)


class _RetryableStatusError(PhotoError):
    """A response with one of `RETRYABLE_STATUSES`. `retry_after` is its Retry-After header, in seconds."""

    retry_after: int | None = None


@cache
def _get_client() -> "httpx2.Client":
    import httpx2

    return httpx2.Client(follow_redirects=True, headers={"User-Agent": "PoseHub"})


def _read_body(response: "httpx2.Response", url: str) -> bytes:
    message = f"the server answered {response.status_code} {response.reason_phrase}"
    if response.status_code in RETRYABLE_STATUSES:
        error, retry_after = _RetryableStatusError(url, message), response.headers.get("Retry-After", "")
        error.retry_after = int(retry_after) if retry_after.isdecimal() else None
        raise error
    if not response.is_success:
        raise PhotoError(url, message)
    if int(response.headers.get("Content-Length", 0)) > MAX_BYTES:
        raise PhotoError(url, FILE_TOO_LARGE_MESSAGE)
    data, deadline = bytearray(), time.monotonic() + TOTAL_TIMEOUT_SECONDS
    for chunk in response.iter_bytes():
        data += chunk
        if len(data) > MAX_BYTES:
            raise PhotoError(url, FILE_TOO_LARGE_MESSAGE)
        if time.monotonic() > deadline:
            raise PhotoError(url, "the server is too slow")
    return bytes(data)


def _get_retry_delay(state: tenacity.RetryCallState) -> float:
    retry_after = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return tenacity.wait_exponential(0.5)(state) if retry_after is None else min(retry_after, MAX_RETRY_DELAY_SECONDS)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(_RetryableStatusError),
    stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
    wait=_get_retry_delay,
    reraise=True,
)
def download_url(url: str) -> bytes:
    """Return the body at `url`, or raise PhotoError. Retryable statuses are tried up to `MAX_ATTEMPTS` times."""
    import httpx2

    name = redact_url(url)
    try:
        with _get_client().stream("GET", url, timeout=READ_TIMEOUT_SECONDS) as response:
            return _read_body(response, name)
    except httpx2.TimeoutException as error:
        raise PhotoError(name, "the server is too slow") from error
    except httpx2.InvalidURL as error:  # its message may quote part of a password as the port
        raise PhotoError(name, "not a valid URL; percent-encode any special characters") from error
    except (httpx2.HTTPError, UnicodeError) as error:
        raise PhotoError(name, f"cannot be reached ({redact_urls_in_text(str(error))})") from error


def is_http_url(url: str) -> bool:
    """Return whether `url` is http or https, the only schemes that may be downloaded or linked to."""
    return url.lower().startswith(("http://", "https://"))


def _format_redacted(url: re.Match[str]) -> str:
    scheme, _, location, query = url.groups("")
    is_public = query and {name for name, _ in parse_qsl(query, keep_blank_values=True)} <= PAGE_PARAMETERS
    return scheme + location + (f"?{query}" if is_public else "")


def redact_urls_in_text(text: str) -> str:
    """Remove the credentials, the fragment, and any query that may hold a token from each URL in `text`."""
    return _URL_IN_TEXT.sub(_format_redacted, text) if "://" in text else text


def redact_url(url: str) -> str:
    """Apply `redact_urls_in_text` to one URL, which may contain spaces. Other text is searched for URLs."""
    return _WHOLE_URL.sub(_format_redacted, url, count=1) if is_http_url(url) else redact_urls_in_text(url)


def compute_url_fingerprint(url: str) -> str:
    """Return a hash that tells URLs apart. Passwords are left out of it, since a weak one could be guessed from it."""
    if redact_url(url) == url:
        return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:8]  # as in released gallery files
    if (parts := _WHOLE_URL.match(url)) and parts[2]:
        url = f"{parts[1]}{parts[2].partition(':')[0].rstrip('@')}@{url[parts.end(2) :]}"
    return hashlib.sha256(_PASSWORD_PARAMETER.sub("", url).encode(errors="replace")).hexdigest()[:16]
