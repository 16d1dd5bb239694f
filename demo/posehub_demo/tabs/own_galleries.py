"""Changing a user's own galleries: the photos on the Search tab, and the zip on the Leaderboard."""

from typing import Annotated, Any, Literal

from pydantic import Field

from posehub_demo.context import ActionContext
from posehub_demo.serialization import format_error
from posehub_demo.sessions.galleries import MAX_PHOTOS, GalleryVersion
from posehub_demo.sessions.session import OWN_ZIP
from posehub_demo.tabs.arguments import Arguments, Name


def _summarize_version(version: GalleryVersion | None) -> dict[str, Any] | None:
    if version is None:
        return None
    return {
        "version": version.id,
        "name": version.archive_name,
        "photo_count": version.photo_count,
        "video_count": version.video_count,
        "skipped": [
            [name.encode(errors="replace").decode(), format_error(why)] for name, why in version.skipped.items()
        ],
    }


class GalleryChange(Arguments):
    """A change to the user's `gallery`: add the files `uploads` or, with `clear`, empty it. With neither, no change.

    id: distinguishes two changes that are otherwise equal.
    """

    id: Name
    gallery: Literal["my photos", "my zip"]
    uploads: Annotated[tuple[Name, ...], Field(max_length=MAX_PHOTOS)] = ()
    clear: bool = False


def change_gallery(context: ActionContext, arguments: GalleryChange) -> dict[str, Any]:
    """Apply the change, and return the gallery's counts and the files that were left out."""
    session, upload_ids = context.session, list(arguments.uploads)
    gallery = session.galleries[arguments.gallery]
    if arguments.clear:
        gallery.clear()
        session.clear_cache("searches")
    elif upload_ids:
        paths = session.uploads.get_paths(upload_ids)
        try:
            with context.app.queues.indexing.acquire():
                if arguments.gallery == OWN_ZIP:
                    gallery.replace_with_zip(paths[0], context.app.open_gallery)
                else:
                    gallery.add_files(paths, context.app.open_gallery)
        finally:
            session.uploads.remove(upload_ids)
    gallery.wait_for_changes()
    return {"summary": _summarize_version(gallery.current)}
