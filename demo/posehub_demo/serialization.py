"""Conversion of images, poses, names and errors to JSON data that is safe to send to any user."""

import base64
import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

import posehub
from posehub.sources import is_http_url, redact_url, redact_urls_in_text
from posehub_demo.sessions.temp_directory import get_temp_directory

# The directories of an absolute path. A name may contain spaces, but a space before a slash starts another path.
_DIRECTORIES = re.compile(r"""(?<![^\s'"(@])(?:[A-Za-z]:|\\)?[\\/](?:[^\\/:;\n]*[^\\/:;\s][\\/])+""")


def encode_data_url(content: bytes, media_type: str = "image/jpeg") -> str:
    """Return a data URL of `content`, so that the server has no file to serve."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def encode_jpeg(image: Image.Image) -> bytes:
    """Return `image` as a JPEG file without metadata."""
    image.save(buffer := io.BytesIO(), "JPEG", quality=88, comment=b"")
    return buffer.getvalue()


def encode_image(image: Image.Image) -> str:
    """Return `image` as the data URL of a JPEG."""
    return encode_data_url(encode_jpeg(image))


def serialize_photo(jpeg: bytes | None, people: posehub.Keypoints) -> dict[str, Any]:
    """Return `jpeg` with its size, and `people`, who are in its pixels. A keypoint file has no `jpeg`."""
    return {
        "image": jpeg and encode_data_url(jpeg),
        "size": jpeg and Image.open(io.BytesIO(jpeg)).size,
        "people": list(map(serialize_person, people)),
    }


def serialize_array(array: np.ndarray, decimals: int = 3) -> list[Any]:
    """Return `array` as nested lists, rounded to `decimals`."""
    return np.asarray(array, float).round(decimals).tolist()


def serialize_person(person: posehub.Keypoints) -> dict[str, Any]:
    """Return the joints [19, 2], their visibility [19] and the box [4] of a batch of one, in pixels."""
    return {
        "xy": serialize_array(person.xy[0], 1),
        "visible": person.visible[0].tolist(),
        "box": serialize_array(person.bounds[0], 1),
    }


def get_display_name(photo: str) -> str:
    """Return the path `photo` without its directories, or the URL `photo` without its secrets."""
    return redact_url(photo) if is_http_url(photo) else re.split(r"[\\/]", photo)[-1].encode(errors="replace").decode()


def serialize_matches(matches: Sequence[posehub.Match], show_paths: bool) -> list[dict[str, Any]]:
    """Return the rows of the API and the downloads. Unless `show_paths`, they have no paths and no secrets."""
    if show_paths:
        return [match.as_dict() for match in matches]
    return [
        match.as_dict()
        | {
            "photo": get_display_name(match.photo),
            "credit": redact_urls_in_text(match.credit),
            "link": redact_url(match.link),
        }
        for match in matches
    ]


def format_error(error: BaseException | str) -> str:
    """Return the message of `error` without this machine's directories. An unexpected one is given with its type."""
    is_expected = isinstance(error, posehub.PoseHubError | str)
    text = str(error) if is_expected else f"Unexpected {type(error).__name__}: {error}"
    text = re.sub(rf"{re.escape(str(get_temp_directory()))}\S*[\\/]", "", text)
    text = _DIRECTORIES.sub("", redact_urls_in_text(text)).encode(errors="replace").decode()
    starts_with_file_name = isinstance(error, posehub.PhotoError) or re.match(r"\S+\.\w+[: ]", text)
    return text if starts_with_file_name else text[:1].upper() + text[1:]
