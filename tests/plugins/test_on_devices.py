"""The GPU's code without a GPU: on fake CUDA tensors, in half precision, and on the CPU as its device."""

import io
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch._subclasses.fake_tensor import FakeTensorMode

import posehub
from conftest import render_figure
from posehub import skeleton
from posehub.media import Jpeg
from posehub_dino import Dino, device_pixels
from posehub_dino.onnx_engine import list_output_names
from posehub_dino.torch_engine import TorchEngine
from posehub_dino.weight_deltas import load_network
from posehub_dino.windows import Window
from posehub_icp import fitting

NOISE = np.random.default_rng(0).integers(0, 256, (150, 210, 3), np.uint8)
linux = pytest.mark.skipif(sys.platform != "linux", reason="TorchCodec is installed only on Linux")


@given(st.floats(-50, 260), st.floats(-50, 200), st.floats(8, 900), st.sampled_from([(16, 16), (4, 16), (12, 10)]))
def test_device_resampling_equals_pillow(x, y, side, shape):
    windows, photos = [Window(x, y, side, *shape), Window(y, 30, side / 2, *shape)], [NOISE, NOISE[:90, :70].copy()]
    expected = [window.extract_patches(Image.fromarray(photo)) for window, photo in zip(windows, photos)]
    found = device_pixels.extract_patches([torch.from_numpy(photo).permute(2, 0, 1) for photo in photos], windows)
    np.testing.assert_allclose(found.int(), np.array(expected, int), atol=1)


def encode_jpeg(image, orientation=1, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image.save(file := io.BytesIO(), "JPEG", quality=95, exif=exif, **options)
    return file.getvalue()


@linux
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_decoded_upright_and_reduced(orientation):
    data = encode_jpeg(render_figure(601).resize((1600, 2200)), orientation)
    [pixels], photo = device_pixels.decode_jpegs([Jpeg.from_bytes(data)], "cpu"), posehub.read_photo(data)
    assert Jpeg.from_bytes(data).factor == 3
    found = device_pixels.DeviceImage(pixels).resize(photo.image.size)
    assert np.abs(np.asarray(found, int) - np.asarray(photo.image)).mean() < 1


def test_batch_of_device_and_host_images_keeps_its_order():
    detector, images = Dino(device="cpu", int8=False), [render_figure(1), render_figure(601)]
    device_image = device_pixels.DeviceImage(torch.from_numpy(np.array(images[1])).permute(2, 0, 1))
    window = Window.from_region((0, 0, *device_image.size), 4)
    expected = detector.engine("detect_boxes", [(image, window) for image in images])
    actual = detector.engine("detect_boxes", [(images[0], window), (device_image, window)])
    assert device_image._im is None  # its pixels were not copied to the host
    differences = [[np.abs(a["boxes"] - b["boxes"]).mean() for a in actual] for b in expected]
    assert np.argmin(differences, 1).tolist() == [0, 1]
    assert device_image.tobytes() == images[1].tobytes()


def test_only_ordinary_jpegs_go_to_the_device():
    image, xmp = render_figure(1), b'<rdf:Description tiff:Orientation="6"/>'
    odd = [
        encode_jpeg(image)[:-2],
        encode_jpeg(image.convert("CMYK")),
        encode_jpeg(image, xmp=xmp),
        b"\xff\xd8\xff\xd9",
        b"",
    ]
    assert [Jpeg.from_bytes(data) for data in odd] == [None] * 5


@linux
def test_indexing_with_the_devices_decoder_and_a_corrupt_file(shared_photo_directory, photo_directory, monkeypatch):
    expected = posehub.open_gallery(shared_photo_directory).arrays().keypoints
    whole = (photo_directory / "hip" / "601.jpg").read_bytes()
    scan = whole.index(b"\xff\xda")
    (photo_directory / "raised" / "9.jpg").write_bytes(
        whole[: scan + 5] + b"\x63" + whole[scan + 6 :]
    )  # no such component
    extract, batches = device_pixels.extract_patches, []
    monkeypatch.setattr(
        device_pixels, "extract_patches", lambda *batch: batches.append(len(batch[0])) or extract(*batch)
    )
    monkeypatch.setattr(Dino, "decodes_jpeg", True)
    monkeypatch.setattr(Dino, "batch_size", 10)
    gallery = posehub.open_gallery(photo_directory, detector=Dino(device="cpu", int8=False))
    assert [name[-5:] for name in gallery.report.skipped] == ["9.jpg"] and max(batches) == 10
    gaps = np.linalg.norm(gallery.arrays().keypoints.xy - expected.xy, axis=-1)[:, skeleton.LIMB_JOINTS]
    assert gaps.mean(1).max() < 2


def test_the_detector_in_half_precision():
    exact, half = Dino(device="cpu", int8=False), Dino(device="cpu", int8=False)
    half.engine.network.half()
    a, b = exact.detect(render_figure(601)), half.detect(render_figure(601))
    assert np.abs(a.xy - b.xy)[:, skeleton.LIMB_JOINTS].max() < 1
    assert np.corrcoef(a.features.ravel(), b.features.ravel())[0, 1] > 0.99


def to_fake_cuda(network):
    """In FakeTensorMode. Modules cannot be moved there, so their tensors are swapped."""
    for module in network.modules():
        for tensors in (module._parameters, module._buffers):
            for name, tensor in tensors.items():
                if tensor is not None:
                    tensors[name] = torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda")
    return network


def test_fake_cuda_refuses_mixed_devices():
    with FakeTensorMode(allow_non_fake_inputs=True), pytest.raises(RuntimeError, match="device"):
        torch.ones(2, device="cuda") + torch.ones(2)


@pytest.mark.parametrize("method", list_output_names(has_pose=True))
def test_the_detector_on_fake_cuda(method):
    engine = TorchEngine(load_network(Dino().weights), "cpu")
    network, engine.device = engine.network.half(), "cuda"
    with FakeTensorMode(allow_non_fake_inputs=True):
        to_fake_cuda(network)
        photos = [torch.empty(3, 300, 200, dtype=torch.uint8, device="cuda")] * 2
        outputs = engine.forward(method, device_pixels.extract_patches(photos, [Window(90, 140, 330, 16, 10)] * 2))
    assert {(len(x), x.device.type, x.dtype) for x in outputs.values()} == {(2, "cuda", torch.float32)}


@pytest.mark.parametrize(
    ("kind", "name", "run"),
    [
        (posehub.lifter, "mdn", lambda network, batch: network.predict(**batch).values()),
        (posehub.lifter, "diffpose", lambda network, batch: network.sample(batch, 4, 2)),
        (posehub.matcher, "poem", lambda network, batch: network(network.build_inputs(batch))),
    ],
)
def test_the_other_networks_on_fake_cuda(kind, name, run):
    network, arrays = type(kind(name))(device="cpu").network, posehub.detect(render_figure(601)).arrays()
    with FakeTensorMode(allow_non_fake_inputs=True):
        batch = {field: torch.empty(5, *array.shape[1:], device="cuda") for field, array in arrays.items()}
        assert {(len(x), x.device.type) for x in run(to_fake_cuda(network), batch)} == {(5, "cuda")}


def test_icp_on_fake_cuda():
    with FakeTensorMode():
        clouds = torch.empty(5, 16, 3, device="cuda")
        assert (
            fitting.run_scaled_icp(clouds, clouds, 2).is_cuda
            and fitting.compute_chamfer_distances(clouds[0], clouds).is_cuda
        )
