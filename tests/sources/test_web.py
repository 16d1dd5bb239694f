from http.server import BaseHTTPRequestHandler

import pytest

import posehub
from conftest import start_http_server
from posehub.sources import web


@pytest.mark.parametrize(
    ("retry_after", "expected_delays"), [("", [0.5, 1, 2]), ("7", [7, 7, 7]), ("9999", [30, 30, 30])]
)
def test_retryable_status_is_retried_with_backoff(retry_after, expected_delays):
    class UnavailableHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(503)
            self.send_header("Retry-After", retry_after)
            self.end_headers()

    delays = []
    with start_http_server(UnavailableHandler) as url, pytest.raises(posehub.PhotoError, match="503"):
        web.download_url.retry_with(sleep=delays.append)(url)
    assert delays == expected_delays
