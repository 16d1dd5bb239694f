"""Photos and gallery files on the Hugging Face Hub."""

import glob
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import quote

from posehub.errors import GalleryError
from posehub.media import photos, videos
from posehub.sources.hub_metadata import METADATA_FILES, get_directory_label, read_metadata
from posehub.sources.listing import Caption, Item, Listing, is_ignored_name, mark_live_photos
from posehub.sources.parquet import ParquetPhotos
from posehub.sources.web import redact_url
from posehub.sources.zips import list_zip
from posehub.weights import hub_errors

if TYPE_CHECKING:
    from huggingface_hub.utils import HfUri

SCHEME = "hf://"
DATASETS = f"{SCHEME}datasets/"
_READ_SUFFIXES = photos.SUFFIXES | videos.SUFFIXES | {".parquet", ".zip"}
_TEXT_SUFFIXES = {".md", ".txt", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".yaml", ".yml", ".py", ".ipynb"}


def _parse_uri(url: str) -> "HfUri":
    from huggingface_hub.errors import HfUriError
    from huggingface_hub.utils import parse_hf_uri

    try:
        return parse_hf_uri(url.rstrip("/"))
    except HfUriError as error:
        raise GalleryError(str(error)) from error


def download_gallery(url: str) -> Path:
    """Download `url`, which is `hf://[datasets/]org/repo[@revision]/path`, and return its path in the Hub's cache."""
    from huggingface_hub import hf_hub_download

    uri = _parse_uri(url)
    with hub_errors(uri.id, GalleryError):
        return Path(hf_hub_download(uri.id, uri.path_in_repo, repo_type=uri.type, revision=uri.revision))


def _ignore_case(suffix: str) -> str:
    """Return a glob pattern for `suffix` in any letter case."""
    return "".join(f"[{letter}{letter.upper()}]" if letter.isalpha() else letter for letter in suffix)


def _list_file(path: Path, name: str, commit: str, caption: Caption) -> list[Item]:
    """List the photos and videos in the downloaded file at `path`, whose URL is `name`. Raises GalleryError."""
    if path.suffix.lower() == ".parquet":
        table = ParquetPhotos(path)
        if not (labels := table.read_labels()):
            raise GalleryError("it has no rows with an image column")
        return [
            Item(f"{name}#{row:07}", commit, partial(table.read, row), replace(caption, label=label))
            for row, label in enumerate(labels)
        ]
    if path.suffix.lower() == ".zip":
        return [
            replace(
                item,
                name=name + quote(item.name.removeprefix(str(path))),
                caption=replace(caption, label=get_directory_label([item.caption.label]) or caption.label),
            )
            for item in list_zip(path).items
        ]
    stream = partial(videos.open_file, path) if videos.is_video(path) else None
    return [Item(name, commit, partial(photos.read_bytes, path, name), caption, stream=stream)]


def _list_unsupported_files(uri: "HfUri", commit: str) -> list[PurePosixPath]:
    """List the repository's files that may hold photos but are not downloaded; none if the Hub is unreachable."""
    from huggingface_hub import list_repo_files

    with suppress(GalleryError), hub_errors(uri.id, GalleryError):
        paths = map(PurePosixPath, list_repo_files(uri.id, repo_type="dataset", revision=commit))
        return [path for path in paths if path.suffix.lower() not in _READ_SUFFIXES | _TEXT_SUFFIXES and path.suffix]
    return []


def list_dataset(url: str) -> Listing:
    """List `hf://datasets/org/repo[@revision][/directory]`: photos, videos, zips, and the rows of Parquet files."""
    from huggingface_hub import constants, snapshot_download

    uri = _parse_uri(url)
    prefix = glob.escape(f"{uri.path_in_repo}/".lstrip("/"))
    patterns = [glob.escape(uri.path_in_repo), *(f"*{name}" for name in METADATA_FILES)]
    patterns += [f"{prefix}*{_ignore_case(suffix)}" for suffix in _READ_SUFFIXES]
    with hub_errors(f"the dataset {uri.id}", GalleryError):
        root = Path(snapshot_download(uri.id, repo_type="dataset", revision=uri.revision, allow_patterns=patterns))
    page, commit, metadata = f"{redact_url(constants.ENDPOINT)}/datasets/{uri.id}", root.name, read_metadata(root)
    listing = Listing(f"{DATASETS}{uri.id}/{uri.path_in_repo}".rstrip("/"), [])

    def is_requested(path: PurePosixPath) -> bool:
        is_auxiliary = path.name in METADATA_FILES or path in metadata.auxiliary_files
        return path.is_relative_to(uri.path_in_repo) and not is_auxiliary and not any(map(is_ignored_name, path.parts))

    def get_url(path: PurePosixPath) -> str:
        return f"{page}/resolve/{quote(uri.revision or 'main', safe='')}/{quote(str(path))}"

    for file in sorted(root.rglob("*")):
        path = PurePosixPath(file.relative_to(root).as_posix())
        if file.is_file() and is_requested(path) and path.suffix.lower() in _READ_SUFFIXES | {""}:
            try:
                listing.items += _list_file(
                    file, get_url(path), commit, Caption(metadata.get_label(path), uri.id, page)
                )
            except GalleryError as error:
                listing.errors[get_url(path)] = str(error).replace(str(file), path.name)
    for path in filter(is_requested, _list_unsupported_files(uri, commit)):
        listing.errors[get_url(path)] = f"{path.suffix} files are not read"
    listing.items = mark_live_photos(listing.items)
    return listing
