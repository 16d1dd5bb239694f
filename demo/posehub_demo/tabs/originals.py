"""A match's own photo or video, decoded and encoded again so that it carries no metadata."""

import itertools
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

import posehub
from posehub.media import Video, write_video
from posehub_demo.sessions.jobs import report_current_progress

CLIP_SECONDS, CLIP_FRAME_RATE, CLIP_MAX_SIDE = 8, 24, 640
CROP_MARGIN = 0.12  # of the longer side of the person's box


@dataclass(frozen=True)
class DisplayImage:
    """An `image`, and the matched `person` in its pixels. Unless `is_original`, it is the gallery's thumbnail.

    partner: the second person of a pair.
    """

    image: Image.Image
    person: posehub.Keypoints
    is_original: bool
    partner: posehub.Keypoints | None = None

    def crop_to_person(self) -> "DisplayImage":
        """Return the part of the image around the person."""
        corners, size = self.person.bounds.reshape(2, 2), np.array(self.image.size)
        longer_side = np.ptp(corners, axis=0).max()
        radius = np.maximum(np.ptp(corners, axis=0) / 2 + CROP_MARGIN * longer_side, 0.4 * longer_side)
        start = (corners.mean(0) - radius).clip(0, size - 1).astype(int)
        end = (corners.mean(0) + radius).clip(start + 1, size).astype(int)
        image = self.image.crop((*start.tolist(), *end.tolist()))
        return DisplayImage(image, self.person.scale_and_translate(1, -start), self.is_original)


def load_display_image(gallery: posehub.Gallery, match: posehub.Match, allow_original: bool) -> DisplayImage:
    """Return the whole photo of `match` if `allow_original` and it is available, and otherwise its thumbnail."""
    if allow_original:
        with suppress(posehub.PoseHubError), gallery.open_original(match.photo, fetch=False) as file:
            if match.time is None:
                photo = posehub.read_photo(file.read())
            else:
                with closing(Video(file)) as video:
                    photo = video.get_frame_at(match.time).to_photo()
            partner = match.partner_keypoints and match.partner_keypoints.scale_and_translate(1 / photo.scale)
            return DisplayImage(photo.image, match.keypoints.scale_and_translate(1 / photo.scale), True, partner)
    return DisplayImage(match.thumbnail, match.get_thumbnail_keypoints(), False)


def encode_clip(video: Video, start: float, seconds: float = CLIP_SECONDS) -> bytes:
    """Return a silent MP4 of `video`, for `seconds` from the time `start`."""

    def decode_images() -> Iterator[Image.Image]:
        written_count, frames = 0, video.iter_frames(CLIP_FRAME_RATE, start)
        with suppress(posehub.PhotoError):  # a corrupt video plays up to the corruption
            for frame in itertools.takewhile(lambda frame: frame.time < start + seconds, frames):
                report_current_progress("Encoding the clip", written_count, int(seconds * CLIP_FRAME_RATE))
                image = frame.to_photo().image
                image.thumbnail((CLIP_MAX_SIDE, CLIP_MAX_SIDE))
                due_count = int((frame.time - start) * CLIP_FRAME_RATE) + 1  # a slower video's frames are repeated
                yield from [image] * (due_count - written_count)
                written_count = max(due_count, written_count)

    return write_video(decode_images(), CLIP_FRAME_RATE)
