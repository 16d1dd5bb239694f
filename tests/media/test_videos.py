from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from av.bitstream import BitStreamFilterContext
from PIL import Image, ImageOps

import posehub
import video_fixtures
from posehub.media import Video, video_frames, videos

TIMES = [0, 0.1, 0.2, 0.9, 1.0, 1.7, 1.8]  # a variable frame rate


def make_gray_frames():
    images = [Image.new("RGB", (96, 64), (30 * n + 20,) * 3) for n in range(len(TIMES))]
    for image in images:
        image.paste("red", (0, 0, 24, 24))
    return images


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.MOV", "libx265"), ("a.webm", "libvpx-vp9"), ("a.mkv", "libx264")]
)
def test_read_frame_returns_displayed_frame(tmp_path, name, codec):
    file = video_fixtures.write_test_video(tmp_path / name, make_gray_frames(), TIMES, codec)
    for time, index in ((0, 0), (0.85, 2), (0.9, 3), (1.69, 4)):
        assert posehub.read_frame(file, time).image.getpixel((60, 40))[0] == pytest.approx(30 * index + 20, abs=5)
    with closing(Video(file)) as video:
        assert [frame.time for frame in video.iter_frames(2)] == pytest.approx([0, 0.9, 1.0, 1.7])
    with pytest.raises(posehub.InputError, match="no time 9"):
        posehub.read_frame(file, 9)


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_all_eight_orientations_are_applied(tmp_path, rotation, flip):
    """PyAV's display matrix means a counter-clockwise rotation, and then the flip."""
    stored = [
        (ImageOps.mirror(image) if flip else image).rotate(-rotation, expand=True) for image in make_gray_frames()
    ]
    file = video_fixtures.write_test_video(tmp_path / "a.mp4", stored, TIMES, rotation=rotation, flip=flip)
    for time in (0, 1):
        image = posehub.read_frame(file, time).image
        assert image.size == (96, 64) and image.getpixel((8, 8))[1] < 30 and image.getpixel((8, 8))[0] > 200


def test_orientation_in_the_bitstream_persists(tmp_path):
    times = np.arange(30) / 10
    plain = video_fixtures.write_test_video(
        tmp_path / "plain.mp4", [make_gray_frames()[0].rotate(-90, expand=True)] * 30, times, gop_size=10
    )
    with av.open(plain) as source, av.open(file := tmp_path / "sei.mp4", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        insert = BitStreamFilterContext("h264_metadata=display_orientation=insert:rotate=90", source.streams.video[0])
        for index, packet in enumerate(packet for packet in source.demux() if packet.size):
            [packet] = [packet] if index else insert.filter(packet)
            packet.stream = stream
            target.mux(packet)
    with closing(Video(file)) as video:
        images = [frame.to_photo().image for frame in (*video.iter_frames(2), video.get_frame_at(2.55))]
    assert {image.size for image in images} == {(96, 64)} and all(image.getpixel((8, 8))[0] > 200 for image in images)


def write_with_audio(file, codec, video_start, audio_seconds, options=None):
    """Three seconds of video from `video_start`, and silence from 0."""
    with av.open(file, "w", options=options or {}) as container:
        video = container.add_stream(codec, 10, width=96, height=64, gop_size=10)
        audio = container.add_stream("libopus", 8000, layout="mono") if audio_seconds else None
        for index in range(round(10 * max(audio_seconds, video_start + 3))):
            if 0 <= index - 10 * video_start < 30:
                frame = av.VideoFrame.from_image(make_gray_frames()[index % 7])
                frame.pts, frame.time_base = index, Fraction(1, 10)
                container.mux(video.encode(frame))
            if index < 10 * audio_seconds:
                samples = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
                samples.sample_rate, samples.pts = 8000, 800 * index
                container.mux(audio.encode(samples))
        for stream in filter(None, (video, audio)):
            container.mux(stream.encode())
    return file


@pytest.mark.parametrize(
    ("name", "video_start", "audio_seconds", "options", "duration"),
    [
        ("long_audio.mkv", 0, 9, {}, 3),
        ("long_audio.webm", 0, 9, {}, 3),
        ("offset.mkv", 10, 0, {}, 3),
        ("late.mkv", 4, 9, {}, 7),
        ("late.mp4", 4, 9, {}, 7),
        ("recorded.webm", 0, 0, {"live": "1"}, 3),  # as a browser records it, with no duration and no index
        ("fragmented.mp4", 10, 0, {"movflags": "frag_keyframe+empty_moov+delay_moov+frag_discont"}, 3),
    ],
)
def test_healthy_file_is_read_to_its_end(tmp_path, name, video_start, audio_seconds, options, duration):
    codec = "libvpx" if name.endswith("webm") else "libx264"
    with closing(Video(write_with_audio(tmp_path / name, codec, video_start, audio_seconds, options))) as video:
        assert video.duration == pytest.approx(duration, abs=0.25) and len(list(video.iter_frames(100))) == 30
        assert video.get_frame_at().time == pytest.approx(max(duration / 2, duration - 3), abs=0.25)
        assert video.get_frame_at(video.duration).time == pytest.approx(duration - 0.1, abs=0.25)


def test_truncated_matroska_is_reported(tmp_path):
    file = write_with_audio(tmp_path / "a.mkv", "libx264", 4, 9)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with closing(Video(file)) as video, pytest.raises(posehub.PhotoError, match="truncated"):
        list(video.iter_frames(10))


def test_seeking_in_an_open_gop(tmp_path):
    times, parameters = np.arange(30) / 10, ":keyint=10:min-keyint=10:open-gop=1:bframes=4:b-adapt=0:scenecut=0"
    file = video_fixtures.write_test_video(
        tmp_path / "a.mp4", (make_gray_frames() * 5)[:30], times, "libx265", x265_params=parameters
    )
    with closing(Video(file)) as video:
        assert [video.get_frame_at(time).time for time in times] == pytest.approx(times)
        assert [next(video.iter_frames(10, time)).time for time in times] == pytest.approx(times)


@pytest.mark.parametrize(
    ("colorspace", "transfer", "yuv", "expected"),
    [
        (video_frames.YCGCO, 1, (114, 116, 194), (200, 100, 50)),  # Y = (R + 2G + B) / 4, Cg = G - Y, Co = (R - B) / 2
        (10, 1, (126, 128, 128), (128, 128, 128)),  # BT.2020 with constant luminance
        (video_frames.ICTCP, video_frames.PQ, (99, 128, 128), (100, 100, 100)),  # an 18% grey card
    ],
)
def test_colour_matrices_that_swscale_rejects(tmp_path, colorspace, transfer, yuv, expected):
    def build_frame(_):
        planes = np.broadcast_to(np.array(yuv, np.uint8)[:, None, None], (3, 64, 96)).copy()
        return av.VideoFrame.from_ndarray(planes, "yuv444p")

    settings = {"pix_fmt": "yuv444p", "colorspace": colorspace, "color_trc": transfer}
    file = video_fixtures.write_test_video(
        tmp_path / "a.mp4", make_gray_frames(), TIMES, prepare=build_frame, **settings
    )
    assert posehub.read_frame(file, 0).image.getpixel((40, 30)) == pytest.approx(expected, abs=4)


def test_real_container_variants(data_directory):
    base = posehub.read_frame(data_directory / "cases" / "videos" / "base.mp4", 1).image
    expected = {"hflip.mp4": ImageOps.mirror(base), "vflip.mp4": ImageOps.flip(base), "longaudio.mkv": base}
    expected |= {"rot90hflip.mp4": base.transpose(Image.Transpose.TRANSVERSE), "offset.mkv": base}
    for name, image in (expected | {"sei90.mp4": base.rotate(90, expand=True)}).items():
        with closing(Video(data_directory / "cases" / "videos" / name)) as video:
            last = list(video.iter_frames(1))[-1].to_photo().image
        assert np.abs(np.asarray(last, int) - np.asarray(image)).mean() < 3


@pytest.mark.parametrize(("transfer", "paper", "grey"), [(video_frames.PQ, 0.58, 100), (video_frames.HLG, 0.75, 117)])
def test_hdr_is_tone_mapped_to_srgb(tmp_path, transfer, paper, grey):
    """The codes are BT.2408's for white paper and an 18% grey card, which PQ puts at 26 of 203 nits."""
    image = Image.new("RGB", (96, 64), (round(255 * paper),) * 3)
    image.paste((round(255 * 0.38),) * 3, (0, 0, 48, 64))

    def tag_frame(frame):
        (converted := frame.reformat(format="yuv420p10le")).color_trc = transfer
        return converted

    file = video_fixtures.write_test_video(
        tmp_path / "a.mov", [image] * 3, TIMES, "libx265", prepare=tag_frame, pix_fmt="yuv420p10le", color_trc=transfer
    )
    decoded = posehub.read_frame(file, 0).image
    assert decoded.getpixel((80, 30))[1] > 225 and decoded.getpixel((20, 30))[1] == pytest.approx(grey, abs=6)


def test_playlists_empty_files_and_long_videos_are_rejected(tmp_path, monkeypatch):
    good = video_fixtures.write_test_video(tmp_path / "good.mp4", make_gray_frames(), TIMES)
    (playlist := tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile good.mp4\n")
    (empty := tmp_path / "empty.mkv").touch()
    for file in (playlist, empty):
        with pytest.raises(posehub.PhotoError, match="not a video"):
            Video(file)
    monkeypatch.setattr(videos, "MAX_SECONDS", 1)
    with pytest.raises(posehub.PhotoError, match="longer than the limit"):
        Video(good)


def test_write_video_round_trip(tmp_path):
    for name in ("a.mp4", "a.webm"):
        (file := tmp_path / name).write_bytes(
            videos.write_video((i.resize((95, 63)) for i in make_gray_frames()), 10, "webm" in name)
        )
        with closing(Video(file)) as video:
            assert [frame.time for frame in video.iter_frames(10)] == pytest.approx(np.arange(7) / 10)
