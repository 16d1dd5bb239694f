import io
import json
import shutil
import subprocess
import sys
import uuid
import zipfile

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from huggingface_hub import constants, hf_api
from huggingface_hub.utils import build_hf_headers

import posehub
from conftest import dump_gallery, render_figure, run_cli, start_http_server
from mock_detector import ColorDetector, create_photo, create_video
from mock_hub import create_mock_hub
from posehub import testing, weights
from posehub_demo.hosting.space import APP, CARD, NEW_SPACE_TEXT


@pytest.fixture
def hub(tmp_path, monkeypatch, shared_photo_directory):
    posehub.open_gallery(shared_photo_directory)  # the real backbone is fetched before the Hub is replaced
    repos, created = {}, []
    with start_http_server(create_mock_hub(repos, created)) as url:
        monkeypatch.setattr(
            constants,
            "HUGGINGFACE_CO_URL_TEMPLATE",
            constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url),
        )
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_TOKEN", "mock-token")
        yield repos, created


def lift_sample_people(spec):
    return posehub.lifter(spec).lift(testing.sample_people()[0]).best


def test_pushed_weights_can_be_loaded(hub, monkeypatch):
    repos, created = hub
    assert run_cli("weights", "push", "diffpose", "example/lifter").exit_code == 0
    assert sorted(repos["example/lifter"]) == ["README.md", "config.json", "model.safetensors"]
    assert created[0]["visibility"] == "private"
    np.testing.assert_array_equal(lift_sample_people("diffpose@example/lifter@v1"), lift_sample_people("diffpose"))
    assert posehub.lifter("diffpose@example/lifter").cache_key == posehub.lifter("diffpose").cache_key
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert weights.Weights.find("example/lifter@v1").config["network"]
    with pytest.raises(posehub.WeightsError, match="offline"):
        lift_sample_people("diffpose@example/uncached")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("example/absent", "not found"),
        ("example/gated", "gated"),
        ("example/pickled", "no model.safetensors"),
        ("example/pickled@v9", "no such revision"),
        ("example/truncated", "corrupt"),
        ("example/other", "do not fit"),
    ],
)
def test_weights_errors_name_their_cause(hub, source, message):
    own, other = (
        {file.name: file.read_bytes() for file in weights.bundled(name).iterdir()} for name in ("mdn", "poem")
    )
    hub[0]["example/pickled"] = {"config.json": own["config.json"], "pytorch_model.bin": b"a pickle"}
    hub[0]["example/truncated"] = own | {"model.safetensors": own["model.safetensors"][:9999]}
    hub[0]["example/other"] = own | {"model.safetensors": other["model.safetensors"]}
    with pytest.raises(posehub.WeightsError, match=message):
        lift_sample_people(f"mdn@{source}")


def test_changed_weights_change_cache_key(tmp_path):
    original = weights.Weights.find(shutil.copytree(weights.bundled("mdn"), tmp_path / "mine"))
    weights.save(tmp_path / "mine", {name: t * 1.01 for name, t in original.tensors().items()}, original.config)
    assert posehub.lifter(f"mdn@{tmp_path}/mine").cache_key != posehub.lifter("mdn").cache_key


def test_hub_dataset_and_gallery_file_can_be_opened(hub, shared_photo_directory, tmp_path):
    hub[0]["example/photos"] = {
        f"train/{p.relative_to(shared_photo_directory)}": p.read_bytes() for p in shared_photo_directory.glob("*/*")
    } | {"x.py": b"1/0"}
    posehub.open_gallery("hf://datasets/example/photos", tmp_path / "g.posehub").close()
    hub[0]["example/gallery"] = {"g.posehub": (tmp_path / "g.posehub").read_bytes()}
    match = posehub.open_gallery("hf://datasets/example/gallery/g.posehub").search(render_figure(601))[0]
    assert match.label == "hip" and match.photo.endswith("/datasets/example/photos/resolve/main/train/hip/601.jpg")


def test_space_build_and_push(hub, shared_photo_directory, tmp_path):
    space = tmp_path / "space"
    assert run_cli("space", "build", space, "--gallery", shared_photo_directory).exit_code == 0
    assert "not empty" in run_cli("space", "build", space).stderr
    assert not any(line.startswith("posehub") for line in (space / "requirements.txt").read_text().splitlines())
    # Without site-packages, only the directory's own entry points can be found.
    code = "from importlib.metadata import entry_points; print(len(entry_points(group='posehub')))"
    assert int(subprocess.check_output([sys.executable, "-S", "-c", code], cwd=space)) >= 9
    assert run_cli("space", "push", space, "example/space").exit_code == 0
    assert hub[1][0]["visibility"] == "private"
    assert {"app.py", "README.md", "galleries/album.posehub", "posehub_weights/mdn/model.safetensors"} < set(
        hub[0]["example/space"]
    )
    assert not any(str(shared_photo_directory.parent).encode() in data for data in hub[0]["example/space"].values())
    shutil.rmtree(space)
    assert run_cli("space", "build", space).exit_code == run_cli("space", "push", space, "example/space").exit_code == 0
    assert not any(name.startswith("galleries/") for name in hub[0]["example/space"]) and hub[1][-1] == "squashed"
    assert "zero-a10g" in run_cli("space", "push", space, "example/paid", "--hardware", "cpu-basic").stderr


@pytest.fixture
def built_space(tmp_path):
    """The files by which a built Space is recognised, and a gallery."""
    files = {"app.py": APP, "README.md": CARD, "posehub-0.2.0.dist-info/METADATA": "", "galleries/g.posehub": "old"}
    for name, text in files.items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_text(text, "utf-8")
    return tmp_path / "space"


def create_card(sdk, text="", app_file="app.py"):
    return {"README.md": f"---\nsdk: {sdk}\napp_file: {app_file}\n---\n{text}".encode()}


VENDORED = {"app.py": APP.encode(), "posehub-0.2.0.dist-info/METADATA": b""}


@pytest.mark.parametrize(
    "files",
    [
        {"app.py": b"another app"},
        create_card("docker") | {"Dockerfile": b"FROM python", "galleries/a.jpg": b""},
        create_card("static") | {"index.html": b"<p>"},
        create_card("static", "An organisation's card."),
        create_card("gradio", "My plans."),
        create_card("gradio", app_file="main.py") | {"main.py": b""},
        create_card("gradio") | {"app.py": b"import posehub", "posehub-notes.txt": b""},
        create_card("gradio") | VENDORED | {"app.py": b"import posehub"},
        create_card("docker") | VENDORED,
        {"README.md": b"---\nsdk: [\n---\n"},
    ],
)
def test_push_refuses_a_space_that_posehub_did_not_make(hub, built_space, files):
    hub[0]["example/other"] = files.copy()
    assert "another app" in run_cli("space", "push", built_space, "example/other").stderr
    assert hub[0]["example/other"] == files and "squashed" not in hub[1]


def test_push_fills_an_empty_space_and_squashes_a_changed_gallery_out_of_the_history(hub, built_space):
    repos, events = hub
    repos["example/space"] = create_card("gradio", NEW_SPACE_TEXT)
    assert run_cli("space", "push", built_space, "example/space").exit_code == 0 and "squashed" not in events
    (built_space / "galleries/g.posehub").write_text("without the private photo")
    events.insert(0, "refuse to squash")
    assert "history still holds" in run_cli("space", "push", built_space, "example/space").stderr
    events.clear()
    assert run_cli("space", "push", built_space, "example/space").exit_code == 0 and events[-1] == "squashed"
    assert repos["example/space"]["galleries/g.posehub"] == b"without the private photo"


def serialize_parquet(columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


def index_dataset(hub, files):
    hub[0][name := f"example/{uuid.uuid4().hex}"] = files
    gallery = posehub.open_gallery(f"hf://datasets/{name}", detector=ColorDetector())
    labels = {photo.partition("/main/")[2]: caption[0] for photo, _, caption, *_ in dump_gallery(gallery)}
    return gallery, labels


def test_dataset_labels_come_from_metadata_parquet_and_never_from_splits(hub):
    names = ["train/1.png", "train/2.png", "test/3.png", "test/tree/4.png", "data/validation/5.png"]
    files = {name: create_photo(number) for number, name in enumerate(names)}
    files["train/metadata.parquet"] = serialize_parquet({"file_name": ["1.png", "2.png"], "label": ["boat", None]})
    gallery, labels = index_dataset(hub, files)
    assert labels == dict(zip(names, ["boat", "", "", "tree", ""])) and not gallery.report.skipped


def test_dataset_masks_are_not_indexed(hub):
    columns = {name: [{"bytes": create_photo(number), "path": None}] for number, name in enumerate(["mask", "image"])}
    files = {"rows.parquet": serialize_parquet(columns), "a.png": create_photo(2), "b.png": create_photo(3)}
    files["metadata.csv"] = b"mask_file_name,image_file_name,label\na.png,b.png,tree\n"
    gallery, labels = index_dataset(hub, files)
    assert labels == {"b.png": "tree", "rows.parquet#0000000": ""}
    assert gallery.open_original(dump_gallery(gallery)[1][0]).read() == create_photo(1)


def test_dataset_files_are_indexed_or_named(hub):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        members.writestr("boat/1.png", create_photo(1))
        members.writestr("tree/2.png", create_photo(2))
    files = {"a/3.Jpg": create_photo(3), "a/4.mp4": create_video(4), "train.zip": archive.getvalue()}
    unreadable = {"broken.zip": b"junk", "shard.tar": b"", "text.parquet": serialize_parquet({"text": ["a"]})}
    gallery, labels = index_dataset(hub, files | unreadable | {"README.md": b""})
    assert labels == {"a/3.Jpg": "a", "a/4.mp4": "a", "train.zip/boat/1.png": "boat", "train.zip/tree/2.png": "tree"}
    assert [name.rpartition("/")[2] for name in gallery.report.skipped] == list(unreadable)


def test_hub_telemetry_is_off_even_if_the_host_imported_the_client_first(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    with weights.hub_errors("example/any"):
        assert "torch" not in build_hf_headers()["user-agent"]


def test_parquet_metadata_subdirectories_and_pull_requests(hub, shared_photo_directory, tmp_path):
    photos = [
        (shared_photo_directory / name).read_bytes() for name in ("hip/601.jpg", "raised/1.jpg", "crossed/101.jpg")
    ]
    metadata = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["raised", "hip"]}}}}
    columns = {
        "image": [{"bytes": photos[0], "path": None}, {"bytes": photos[1], "path": None}, None],
        "label": [1, 0, -1],
    }
    table = pyarrow.table(columns, metadata={"huggingface": json.dumps(metadata)})
    pyarrow.parquet.write_table(table, tmp_path / "rows", row_group_size=1)
    hub[0]["example/mixed"] = {
        "data/train-0.parquet": (tmp_path / "rows").read_bytes(),
        "files/metadata.csv": b"file_name,label\nx/1.jpg,crossed\n",
        "files/x/1.jpg": photos[2],
    }
    gallery = posehub.open_gallery("hf://datasets/example/mixed@refs/pr/1")
    assert [gallery.search(photo)[0].label for photo in photos] == ["hip", "raised", "crossed"]
    assert list(gallery.report.skipped.values()) == ["the row holds no photo"]
    assert [match.label for match in posehub.open_gallery("hf://datasets/example/mixed/files/x").search(photos[0])] == [
        "crossed"
    ]


def test_download_verifies_digest_even_with_huge_timeout(hub, monkeypatch):
    hub[0]["example/backbone"] = {"model.safetensors": b"abc"}
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    assert weights.download("example/backbone", "model.safetensors", digest).read_bytes() == b"abc"
    with pytest.raises(posehub.WeightsError, match="not the file"):
        weights.download("example/backbone", "model.safetensors", "0" * 64)
