import io

import numpy as np
import pytest

import posehub
from samples import SAMPLE_IMAGE

VIDEO = b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(200_000)


def encode_jpeg(**options):
    SAMPLE_IMAGE.save(buffer := io.BytesIO(), "JPEG", quality=90, **options)
    return buffer.getvalue()


parametrize_encodings = pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str
)


@parametrize_encodings
@pytest.mark.parametrize("end", [b"", b"\xff", VIDEO, b"\xff\xd9" + VIDEO], ids=["bare", "half", "video", "both"])
def test_jpeg_without_end_marker_is_decoded(options, end):
    complete = encode_jpeg(**options)
    assert posehub.read_photo(complete[:-2] + end).image == posehub.read_photo(complete).image


@parametrize_encodings
@pytest.mark.parametrize("end", [b"", VIDEO], ids=["bare", "video"])
@pytest.mark.parametrize("kept_fraction", [0.3, 0.9, 0.99])
def test_truncated_jpeg_is_rejected(options, end, kept_fraction):
    complete = encode_jpeg(**options)
    with pytest.raises(posehub.PhotoError, match="truncated"):
        posehub.read_photo(complete[: int(len(complete) * kept_fraction)] + end)
