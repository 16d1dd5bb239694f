"""Decodes photos and videos to upright RGB images."""

from posehub.media.photos import MAX_BYTES, Jpeg, Photo, PhotoLike, read_photo
from posehub.media.videos import Video, is_video, read_frame, write_video

__all__ = ["MAX_BYTES", "Jpeg", "Photo", "PhotoLike", "Video", "is_video", "read_frame", "read_photo", "write_video"]
