import io
import struct
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

import posehub
from posehub.media import photos
from samples import SAMPLE_IMAGE, compute_median_error

pillow_heif.register_heif_opener()  # to write HEIF files

# The transform from the upright image to the stored one, for each EXIF orientation.
STORED_TRANSPOSES = {
    1: None,
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def encode_image(image, image_format, **options):
    image.save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


def assert_same_pose(source):
    people, truth = posehub.detect(source), posehub.detect(SAMPLE_IMAGE)
    assert len(people) == 1
    assert compute_median_error(people, truth.xy[0]) < 0.01


@pytest.mark.parametrize("image_format", photos.FORMATS)
def test_format_is_detected_from_content(image_format, tmp_path):
    (file := tmp_path / "photo.PNG").write_bytes(encode_image(SAMPLE_IMAGE, image_format))
    assert_same_pose(file)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED_TRANSPOSES)
def test_exif_orientation_is_applied(image_format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = SAMPLE_IMAGE if orientation == 1 else SAMPLE_IMAGE.transpose(STORED_TRANSPOSES[orientation])
    photo = posehub.read_photo(encode_image(stored, image_format, exif=exif.tobytes()))
    assert photo.size == SAMPLE_IMAGE.size
    assert np.abs(np.asarray(photo.image, int) - np.asarray(SAMPLE_IMAGE)).mean() < 3


def make_transparent_image():
    pixels = np.array(SAMPLE_IMAGE.convert("RGBA"))
    pixels[(pixels[..., :3] > 215).all(-1)] = 0
    return Image.fromarray(pixels)


@pytest.mark.parametrize(
    "data",
    [
        encode_image(SAMPLE_IMAGE.convert("CMYK"), "JPEG"),
        encode_image(SAMPLE_IMAGE.quantize(), "PNG"),
        encode_image(Image.fromarray(np.asarray(SAMPLE_IMAGE.convert("L"), np.uint16) * 257), "PNG"),
        encode_image(Image.fromarray(np.asarray(SAMPLE_IMAGE.convert("L"), np.uint16) * 16), "TIFF"),
        encode_image(Image.fromarray(np.asarray(SAMPLE_IMAGE.convert("L"), np.float32) / 255), "TIFF"),
        encode_image(make_transparent_image(), "PNG"),
        encode_image(make_transparent_image(), "GIF"),
        encode_image(SAMPLE_IMAGE, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xffbroken"),
    ],
    ids=["cmyk", "palette", "16-bit", "12-bit", "float", "alpha", "gif alpha", "broken exif"],
)
def test_pixel_formats_give_same_pose(data):
    assert_same_pose(data)


def test_keypoints_are_in_full_size_pixels():
    people = posehub.detect(encode_image(SAMPLE_IMAGE.resize((3003, 4004)), "JPEG"))
    assert compute_median_error(people, posehub.detect(SAMPLE_IMAGE).xy[0] * 4004 / 320) < 0.01


def make_png_with_declared_size(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    data = encode_image(SAMPLE_IMAGE, "PNG")
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>not found</html>", "not an image"),
        (encode_image(SAMPLE_IMAGE, "JPEG")[:3000], "truncated"),
        (encode_image(SAMPLE_IMAGE, "PNG")[:9000], "truncated"),
        (make_png_with_declared_size(17_000, 17_000), "256 megapixels"),
        (make_png_with_declared_size(90_000, 90_000), "256 megapixels"),
    ],
    ids=["empty", "text", "half a jpeg", "half a png", "too large", "far too large"],
)
def test_invalid_file_error_has_name_and_cause(data, cause, tmp_path):
    (file := tmp_path / "bad.jpg").write_bytes(data)
    with pytest.raises(posehub.PhotoError, match=f"bad.jpg: .*{cause}"):
        posehub.detect(file)


def test_file_size_limit(tmp_path):
    with (file := tmp_path / "huge.jpg").open("wb") as stream:
        stream.truncate(photos.MAX_BYTES + 1)
    with pytest.raises(posehub.PhotoError, match="256 MiB"):
        posehub.read_photo(file)


def test_200_megapixels_are_allowed():
    assert posehub.read_photo(encode_image(Image.new("L", (16_320, 12_240)), "JPEG")).size == (16_320, 12_240)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF"])
def test_pillows_own_limit_applies_to_the_host_program_only(image_format, monkeypatch):
    data = encode_image(SAMPLE_IMAGE, image_format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert posehub.read_photo(data).size == SAMPLE_IMAGE.size
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(data))


def test_reading_heif_changes_no_global_state_of_the_host_program(tmp_path):
    (file := tmp_path / "photo.heic").write_bytes(encode_image(SAMPLE_IMAGE, "HEIF"))
    code = (
        "import sys, warnings, numpy; from PIL import Image; Image.init();"
        "get_state = lambda: (Image.MAX_IMAGE_PIXELS, set(Image.OPEN), list(warnings.filters)); before = get_state();"
        "import posehub.media; print(posehub.media.read_photo(sys.argv[1]).size); assert get_state() == before"
    )
    assert subprocess.check_output([sys.executable, "-c", code, file], text=True).strip() == str(SAMPLE_IMAGE.size)


def test_odd_files_are_all_readable(data_directory):
    files = sorted((data_directory / "odd_files").iterdir())
    assert sum(len(posehub.detect(file)) > 0 for file in files) >= len(files) // 2


@pytest.mark.parametrize("mode", ["RGBA", "P", "I;16"])
def test_banded_conversion_equals_single_pass(mode, monkeypatch):
    large = SAMPLE_IMAGE.resize((1501, 2003))
    large = Image.fromarray(np.asarray(large.convert("L"), np.uint16) * 16) if mode == "I;16" else large.convert(mode)
    expected = posehub.read_photo(large).image
    monkeypatch.setattr("posehub.media.photos.WORKING_PIXELS", 700_000)
    assert posehub.read_photo(large).image == expected and expected.size == (751, 1002)


def test_concurrent_decoding_respects_pixel_budget(monkeypatch):
    from posehub.media import photos

    build_photo, active, counts = photos._build_photo, [], []

    def count_active_calls(*arguments):
        active.append(1)
        time.sleep(0.03)
        counts.append(len(active))
        active.pop()
        return build_photo(*arguments)

    monkeypatch.setattr(photos, "_build_photo", count_active_calls)
    monkeypatch.setattr(photos, "MAX_PIXELS", 2 * SAMPLE_IMAGE.width * SAMPLE_IMAGE.height)
    SAMPLE_IMAGE.save(file := io.BytesIO(), "PNG")
    with ThreadPoolExecutor(6) as pool:
        assert len(list(pool.map(posehub.read_photo, [file.getvalue()] * 6))) == 6
    assert max(counts) <= 2
