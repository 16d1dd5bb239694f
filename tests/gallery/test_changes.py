import itertools
import json
import os
import shutil
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

import posehub
from conftest import dump_gallery, parse_json_lines, render_figure, run_cli
from mock_detector import ColorDetector, create_photo, create_video
from posehub import synthetic
from posehub.gallery.video_indexing import KEYFRAME_VERSION
from posehub.sources.listing import Caption
from posehub.storage.rows import IndexedPhoto
from posehub.storage.store import Store


def create_media(name, number):
    return create_video(number) if str(name).endswith(".mp4") else create_photo(number)


def write_keypoints(file, number):
    """A keypoint file whose two images have the same names, whatever the `number`."""
    people = {f"{index}.jpg": synthetic.get_pose(2 * number + index).to_keypoints() for index in range(2)}
    file.write_text(json.dumps(posehub.write_coco(people)))
    return file


def get_records(rows):
    return sorted(record for *_, record, _ in rows)


def write_media(root, names, first=0):
    for number, name in enumerate(names, first):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(create_media(name, number))
    return root


def index_source(source, file=None, **options):
    with posehub.open_gallery(source, file, detector=ColorDetector(), **options) as gallery:
        return gallery.report, dump_gallery(gallery)


@pytest.fixture
def photos(tmp_path):
    return write_media(
        tmp_path / "photos", [f"{directory}/{n}.png" for directory in ("a", "b", "drive/c") for n in range(4)]
    )


def test_an_empty_mount_point_loses_nothing_until_it_is_pruned(photo_directory, tmp_path):
    arguments = "index", photo_directory, "-o", tmp_path / "g.posehub", "--json"
    run_cli(*arguments)
    shutil.rmtree(photo_directory / "hip")
    (photo_directory / "hip").mkdir()
    (photo_directory / "raised" / "1.jpg").unlink()
    result = run_cli(*arguments)
    assert (parse_json_lines(result)[0]["photos"], parse_json_lines(result)[0]["removed"]) == (11, 1)
    assert "4 photos" in result.stderr and str(photo_directory / "hip") in result.stderr and "--prune" in result.stderr
    assert posehub.open_gallery(tmp_path / "g.posehub").search(render_figure(601))[0].label == "hip"
    assert "hip" not in {match.label for match in posehub.open_gallery(photo_directory).search(render_figure(601))}
    [report] = parse_json_lines(run_cli(*arguments, "--prune"))
    assert (report["photos"], report["removed"]) == (7, 4)


def test_unplugged_directory_with_one_file_is_kept_and_named(photos, tmp_path):
    index_source(write_media(photos, ["usb/only.png"], first=50), file := tmp_path / "g.posehub")
    (photos / "usb/only.png").unlink()
    report, _ = index_source(photos, file)
    assert (report.photos, report.removed, report.missing) == (13, 0, [str(photos / "usb/only.png")])


def test_renumbered_videos_keep_their_own_poses(tmp_path):
    root, file = write_media(tmp_path / "videos", ["1.mp4", "2.mp4"]), tmp_path / "g.posehub"
    _, before = index_source(root, file)
    (root / "2.mp4").rename(root / "3.mp4")
    (root / "1.mp4").rename(root / "2.mp4")
    renamed = {str(root / f"{number}.mp4"): str(root / f"{number + 1}.mp4") for number in (1, 2)}
    assert len(set(get_records(before))) == 4
    assert index_source(root, file)[1] == [(renamed[name], *fields) for name, *fields in before]


def test_released_gallery_with_another_videos_poses_is_repaired(tmp_path):
    root, file = write_media(tmp_path / "videos", ["1.mp4", "2.mp4"]), tmp_path / "g.posehub"
    _, expected = index_source(root, file)
    with closing(Store(file)) as store:  # as PoseHub 0.2 left it: the second video has the first's keyframes
        for name, photo in store.list_photos().items():
            result = IndexedPhoto(name, photo.fingerprint.removesuffix(KEYFRAME_VERSION), Caption(), photo.digest)
            keyframes = store.get_keyframes(str(root / "1.mp4"))
            store.write_video(photo.source, photo.detector, result, store.list_videos()[name], keyframes, restart=True)
    assert index_source(root, file)[1] == expected


def test_keypoint_files_with_the_same_image_names_are_both_kept(tmp_path):
    first, second = (write_keypoints(tmp_path / f"{number}.json", number) for number in range(2))
    expected, file = get_records(index_source(first)[1] + index_source(second)[1]), tmp_path / "g.posehub"
    for source, read_count in (first, 2), (second, 2), (first, 0), (second, 0):
        report, rows = index_source(source, file)
        assert (report.read, report.removed) == (read_count, 0)
    assert get_records(rows) == expected
    assert get_records(index_source(second.rename(tmp_path / "renamed.json"), file)[1]) == expected


def test_many_photos_missing_from_one_directory_are_kept(tmp_path):
    root, file = write_media(tmp_path / "flat", [f"{n}.png" for n in range(30)]), tmp_path / "g.posehub"
    index_source(root, file)
    for number in range(11):
        (root / f"{number}.png").unlink()
    report, _ = index_source(root, file)
    assert (report.photos, report.removed, len(report.missing)) == (30, 0, 11)


def test_a_moved_directory_is_recognised_despite_edits_and_deletions(photos, tmp_path):
    index_source(photos, file := tmp_path / "g.posehub")
    moved = photos.rename(tmp_path / "moved")
    (moved / "a/0.png").unlink()
    write_media(moved, ["a/1.png"], first=99)
    assert index_source(moved, file)[1] == index_source(moved)[1]


def test_a_moved_zip_is_recognised(photos, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "first", "zip", photos))
    index_source(archive, file := tmp_path / "g.posehub")
    moved = archive.rename(tmp_path / "second.zip")
    assert zipfile.is_zipfile(moved) and index_source(moved, file)[1] == index_source(moved)[1]


def test_a_copy_of_a_directory_is_not_a_move(photos, tmp_path):
    index_source(photos, file := tmp_path / "g.posehub")
    assert index_source(shutil.copytree(photos, tmp_path / "copy"), file)[0].photos == 24


def test_a_directory_its_subdirectory_and_a_symlink_share_their_entries(photos, tmp_path):
    (link := tmp_path / "link").symlink_to(photos)
    (photos / "b/again.png").symlink_to(photos / "a/0.png")
    _, before = index_source(photos, file := tmp_path / "g.posehub")
    assert len(before) == 12
    for source in (photos / "a", link, photos, link / "a", photos / "a"):
        report, now = index_source(source, file)
        assert (report.read, report.removed, now) == (0, 0, before)
    (photos / "a/1.png").unlink()
    assert index_source(photos / "a", file)[0].removed == 1


@pytest.mark.parametrize("name", ["#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot"])
def test_nas_recycle_bins_and_snapshots_are_ignored(photos, name):
    assert index_source(write_media(photos, [f"{name}/old.png", f"a/{name}/old.png"], first=50))[0].photos == 12


SUFFIXES = "png", "mp4"


class CollectionStateMachine(RuleBasedStateMachine):
    """Whatever happens to a directory, its gallery file loses no photo that is unplugged, and holds none twice."""

    def __init__(self):
        super().__init__()
        self.temporary, self.numbers = tempfile.TemporaryDirectory(), itertools.count(100)
        self.home = Path(os.path.realpath(self.temporary.name))
        self.root = write_media(
            self.home / "photos", [f"{d}/{kind}{n}.{kind}" for d in "ab" for n in "01" for kind in SUFFIXES]
        )
        write_media(self.root, ["drive/0.png"], first=50)
        self.file, self.unplugged = self.home / "g.posehub", False
        self.keypoint_files = [self.home / f"{name}.json" for name in "ab"]
        self.keypoint_records = {}
        self.check_gallery()

    def teardown(self):
        self.temporary.cleanup()

    def select_photo(self, choice, suffix=""):
        paths = sorted(self.root.glob(f"[ab]/*{suffix}"))
        return paths[choice % len(paths)]

    def check_gallery(self, source=None):
        """Assert that the file equals a fresh index, plus the drive's photos whether or not that is plugged in."""
        index_source(source or self.root, self.file, cache=self.home)
        report, stored_rows = index_source(self.root, self.file, cache=self.home)
        with tempfile.TemporaryDirectory() as cache:
            _, fresh = index_source(self.root, cache=Path(cache))
        assert index_source(self.root, cache=self.home)[1] == fresh
        assert report.read == 0 and len(report.missing) == self.unplugged
        in_directory = [row for row in stored_rows if row[0].startswith(f"{self.root}/")]
        assert [row for row in in_directory if row[0] not in report.missing] == fresh
        others = [row for row in stored_rows if row not in in_directory]
        assert get_records(others) == sorted(itertools.chain(*self.keypoint_records.values()))

    @rule(choice=st.integers(0, 1))
    def write_keypoint_file(self, choice):
        file = write_keypoints(self.keypoint_files[choice], next(self.numbers))
        self.keypoint_records[file] = get_records(index_source(file, cache=self.home)[1])
        self.check_gallery(file)

    @rule(choice=st.integers(0, 99), other_choice=st.integers(0, 99), is_swap=st.booleans())
    def swap_or_renumber(self, choice, other_choice, is_swap):
        first = self.select_photo(choice)
        if (second := self.select_photo(other_choice, first.suffix)) != first:
            third = second.rename(second.with_stem(f"z{next(self.numbers)}"))
            first.rename(second)
            if is_swap:
                third.rename(first)
        self.check_gallery()

    @rule(directory=st.sampled_from("ab"), suffix=st.sampled_from(SUFFIXES))
    def add_photo(self, directory, suffix):
        write_media(self.root, [f"{directory}/{(number := next(self.numbers))}.{suffix}"], number)
        self.check_gallery()

    @rule(choice=st.integers(0, 99))
    def edit_photo(self, choice):
        (photo := self.select_photo(choice)).write_bytes(create_media(photo, next(self.numbers)))
        self.check_gallery(photo.parent)

    @rule(choice=st.integers(0, 99), directory=st.sampled_from("ab"))
    def move_or_rename(self, choice, directory):
        (photo := self.select_photo(choice)).rename(self.root / directory / f"{next(self.numbers)}{photo.suffix}")
        self.check_gallery()

    @precondition(lambda self: all(len(list(self.root.glob(f"{name}/*"))) > 1 for name in "ab"))
    @rule(choice=st.integers(0, 99))
    def delete_photo(self, choice):
        self.select_photo(choice).unlink()
        self.check_gallery()

    @rule()
    def move_the_source(self):
        self.root = self.root.rename(self.home / f"photos {next(self.numbers)}")
        self.check_gallery()

    @rule()
    def unplug_or_restore(self):
        ends = [self.root / "drive", self.home / "away"]
        source, target = reversed(ends) if self.unplugged else ends
        source.replace(target)
        (self.root / "drive").mkdir(exist_ok=True)
        self.unplugged = not self.unplugged
        self.check_gallery()


TestCollection = CollectionStateMachine.TestCase
TestCollection.settings = settings(max_examples=8, stateful_step_count=10)
