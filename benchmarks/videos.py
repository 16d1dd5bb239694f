"""Indexing, finding, aligning, smoothing and the live camera: python benchmarks/videos.py DATA"""

import itertools
import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import av
import click
import numpy as np
from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

import posehub
from harness import POSEHUB, start_app
from posehub import skeleton
from posehub.comparison import load_subject
from posehub.evaluation.cameras import compute_camera_gap
from posehub.media import Video, write_video
from posehub.temporal.smoothing import smooth_poses

SAME_POSE_MM = 100  # mm of `compute_camera_gap`
CLIPS_TO_SLOW = ("floor_workout.mp4", "lunge_mirror.mp4", "lunge_wall.mov")


def list_clips(data: Path) -> list[Path]:
    return sorted((data / "videos").iterdir())


def iter_images(clip: Path, rate: float, start: float = 0) -> Iterator[tuple[float, Image.Image]]:
    with closing(Video(clip)) as video:
        yield from ((frame.time, frame.to_photo().image) for frame in video.iter_frames(rate, start))


def write_looped_video(file: Path, output_path: Path, times: int) -> None:
    """Copy the packets of `file` to `output_path`, repeated `times` times, without re-encoding."""
    with av.open(file) as source, av.open(output_path, "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux(video=0) if packet.size]
        length, timestamps = (
            source.streams.video[0].duration,
            [(packet.pts, packet.dts, packet.time_base) for packet in packets],
        )
        for loop_index, (packet, (pts, dts, unit)) in itertools.product(range(times), zip(packets, timestamps)):
            copy = av.Packet(bytes(packet))
            copy.pts, copy.dts, copy.time_base = pts + loop_index * length, dts + loop_index * length, unit
            copy.is_keyframe, copy.stream = packet.is_keyframe, stream
            out.mux(copy)


def measure_indexing(data: Path, temporary_directory: Path, minutes: int) -> str:
    """Index `minutes` of 720p at 30 frames a second: the first five seconds of every clip, looped."""
    starts = (itertools.islice(iter_images(clip, 30), 150) for clip in list_clips(data))
    frames = (ImageOps.pad(image, (1280, 720), Image.Resampling.BILINEAR) for _, image in itertools.chain(*starts))
    (once := temporary_directory / "once.mp4").write_bytes(write_video(frames, 30))
    (directory := temporary_directory / "long").mkdir()
    write_looped_video(once, directory / "long.mp4", minutes)
    with closing(Video(directory / "long.mp4")) as video:
        seconds, start = video.duration, time.perf_counter()
    subprocess.run(
        [*POSEHUB, "index", directory, "-o", temporary_directory / "long.posehub"], check=True, capture_output=True
    )
    speed, peak = seconds / (time.perf_counter() - start), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    return f"{seconds / 60:.1f} minutes, {speed:.1f} times as fast as they play; peak {peak} MB"


def measure_stills(data: Path) -> str:
    """Search with stills from between the frames that indexing samples, in a gallery of all the clips."""
    gallery, hits = posehub.open_gallery(data / "videos"), []
    for clip in list_clips(data):
        for _, image in itertools.islice(iter_images(clip, 8), 3, None, 8):
            hits.append(False)
            with suppress(posehub.NobodyError):
                [match] = gallery.search(image, top=1)
                gap = compute_camera_gap(*(poses.best[0] for poses in match.poses))
                hits[-1] = clip.samefile(match.photo) and gap < SAME_POSE_MM
    return f"{np.mean(hits):.1%} of {len(hits)} find their clip first, within {SAME_POSE_MM} mm of their pose"


def measure_alignment(data: Path, temporary_directory: Path) -> str:
    """Align each clip with a mirrored copy that starts two seconds in, at 0.7 of the speed."""
    errors = {}
    for clip in (data / "videos" / name for name in CLIPS_TO_SLOW):
        times, frames = zip(*iter_images(clip, 60, start=2))
        source_times = np.arange(2, times[-1], 0.7 / 20)
        slowed = (ImageOps.mirror(frames[np.abs(np.array(times) - time).argmin()]) for time in source_times)
        (copy := temporary_directory / "copy.mp4").write_bytes(write_video(slowed, 20))
        moments = posehub.compare(copy, clip).moments
        errors[clip.stem] = np.median([abs(moment.reference_time - 2 - 0.7 * moment.time) for moment in moments])
    return ", ".join(f"{name} {error:.2f} s" for name, error in errors.items())


def measure_smoothing(data: Path) -> str:
    """Jitter is the median acceleration of the limbs' joints. Lag is the shift that brings the two nearest."""
    detector, lifter, ratios, lags = posehub.detector(), posehub.lifter(), [], []
    for clip in list_clips(data)[::2]:
        sequence = load_subject(clip, 0, "", detector, lifter)
        raw, smoothed = (p.best[:, skeleton.LIMB_JOINTS] for p in (lifter.lift(sequence.people), sequence.poses))
        before, after = (np.median(np.linalg.norm(np.diff(p, 2, 0), axis=-1)) for p in (raw, smoothed))
        ratios.append(after / before)
        lags.append(min(range(-3, 4), key=lambda lag: np.abs(np.roll(raw, lag, 0) - smoothed)[3:-3].mean()))
    return f"jitter {np.mean(ratios):.2f} of the lifter's own; lag {max(map(abs, lags))} frames"


def measure_smoothed_camera_gap(data: Path) -> str:
    """Compare the camera gap with and without smoothing, assuming half a second between a take's instants."""
    arrays, lifter = posehub.open_gallery(data / "cameras").arrays(), posehub.lifter()
    rows = {Path(photo): row for row, photo in enumerate(arrays.photos) if arrays.person[row] == 0}
    gaps = []
    for take in (data / "cameras").resolve().glob("*/"):
        cameras = []
        for camera in take.iterdir():
            files = [file for file in sorted(camera.iterdir()) if file in rows]
            people = arrays.keypoints[[rows[file] for file in files]]
            both = np.stack(
                [lifter.lift(people).best, smooth_poses(np.arange(len(files)) / 2, people, lifter)[1].best], 1
            )
            cameras.append(dict(zip((file.stem for file in files), both)))
        gaps += [
            compute_camera_gap(a[k], b[k]) for a, b in itertools.combinations(cameras, 2) for k in a.keys() & b.keys()
        ]
    return "{:.1f} mm as lifted, {:.1f} smoothed".format(*np.mean(gaps, 0))


def measure_live_rate(data: Path, temporary_directory: Path) -> str:
    """Count live updates in Chromium, on the same cores, with a clip as its camera."""
    with av.open(camera := temporary_directory / "camera.y4m", "w") as out:
        stream = out.add_stream("rawvideo", 15)
        stream.codec_context.width, stream.codec_context.height = 640, 360
        for _, image in itertools.islice(iter_images(data / "videos" / "jacks_river.mp4", 15), 100):
            out.mux(stream.encode(av.VideoFrame.from_image(image)))
    flags = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with start_app(data / "photos" / "everyday") as (address, _), sync_playwright() as playwright:
        chromium = os.environ.get("POSEHUB_CHROMIUM") or shutil.which("chromium")
        page, results = playwright.chromium.launch(executable_path=chromium, args=flags).new_page(), []
        page.goto(address)
        page.evaluate("document.addEventListener('posehub:live-update', (e) => window.delays?.push(e.detail))")
        page.locator("#results .frame").first.click()
        page.get_by_role("button", name="Practise this").click()
        for tab, widget in (("Practice", "#practice"), ("Search", "#results")):
            page.get_by_role("tab", name=tab).click()
            page.wait_for_timeout(1500)
            page.locator(widget).get_by_role("button", name="Go live").click()
            page.wait_for_selector("dialog .bone", state="attached")
            delays = page.evaluate("window.delays = [], new Promise((done) => setTimeout(() => done(delays), 8000))")
            results.append(f"{tab} {len(delays) / 8:.1f} updates a second, {np.median(delays):.0f} ms behind")
            page.keyboard.press("Escape")
    return "; ".join(results)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--minutes", default=60, help="About how long a video to index.")
@click.option("--only", multiple=True, help="Only the measures whose names start with this.")
def main(data: Path, minutes: int, only: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        temporary_directory = Path(temporary)
        measures = {
            "indexing": lambda: measure_indexing(data, temporary_directory, minutes),
            "stills": lambda: measure_stills(data),
            "alignment": lambda: measure_alignment(data, temporary_directory),
            "smoothing": lambda: measure_smoothing(data),
            "camera gap": lambda: measure_smoothed_camera_gap(data),
            "live": lambda: measure_live_rate(data, temporary_directory),
        }
        for name, measure in measures.items():
            if name.startswith(only or ""):
                print(f"{name:12}{measure()}", flush=True)


if __name__ == "__main__":
    main()
