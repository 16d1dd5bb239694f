"""Test videos of a mannequin whose arms move."""

from fractions import Fraction

import av
import numpy as np

import mannequins
from posehub import geometry, skeleton, synthetic
from posehub.synthetic.sampling import SyntheticPose, build_axis_rotation


def make_dance_pose(time, yaw=0):
    """Return the pose at `time` of a 4-second movement: the left arm rises, then the right. No pose repeats."""
    pose = geometry.canonical(synthetic.get_example_pose(8).pose)
    for side, outward, start in ((0, 1, 0), (1, -1, 2)):
        (shoulder, *arm), angle = skeleton.ARMS[side::2], np.radians(10 + 75 * np.clip(time - start, 0, 2))
        pose[arm] = pose[shoulder] + np.outer([0.28, 0.54], (outward * np.sin(angle), np.cos(angle), 0))
    return SyntheticPose(pose, build_axis_rotation("y", yaw))


def render_dance_frame(time, yaw=0, style=1):
    return mannequins.render(make_dance_pose(time, yaw), style, 240)


def write_test_video(
    file,
    images,
    times,
    codec="libx264",
    rotation=0,
    flip=False,
    options=None,
    prepare=lambda frame: frame,
    x265_params="",
    **settings,
):
    with av.open(file, "w", options=options or {}) as container:
        stream = container.add_stream(
            codec, 10, {"x265-params": f"log-level=none{x265_params}"} if codec == "libx265" else {}
        )
        context = stream.codec_context
        context.width, context.height = images[0].size
        context.time_base = Fraction(1, 1000)
        for name, value in settings.items():
            setattr(context, name, value)
        if rotation or flip:
            stream.set_display_rotation(rotation, hflip=flip)
        for image, time in zip(images, times):
            coded = prepare(av.VideoFrame.from_image(image))
            coded.pts, coded.time_base = round(time * 1000), Fraction(1, 1000)
            container.mux(stream.encode(coded))
        container.mux(stream.encode())
    return file


def write_dance_video(file, seconds=4, rate=10, **options):
    times = np.arange(0, seconds, 1 / rate)
    return write_test_video(file, [render_dance_frame(time) for time in times], times, **options)
