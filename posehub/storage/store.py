"""Reading and writing an open gallery file: photos, and the detector's output for each person."""

import sqlite3
import tempfile
import uuid
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import batched, chain
from pathlib import Path

import numpy as np

from posehub.errors import GalleryError
from posehub.files import atomic_write
from posehub.formats.thumbnails import is_placeholder
from posehub.sources.listing import Caption, replace_invalid_characters
from posehub.storage.database import CorruptDatabaseError, Database, encode_id_list
from posehub.storage.publishing import anonymize_photos
from posehub.storage.rows import (
    Entry,
    IndexedPhoto,
    StoredKeyframe,
    StoredPeople,
    StoredPhoto,
    StoredVideo,
    StoreState,
    VideoState,
)
from posehub.storage.schema import SCHEMA, VIDEO_SCHEMA, check_header, create_file

# A photo's label describes its main person, and not the others in it.
_PERSON_LABEL = "CASE person WHEN 0 THEN label ELSE '' END"
ROWS_PER_STATEMENT = 256
MAIN_PERSON_LOOKBACK = 1000  # ids; it keeps the lookup linear in a long video whose main person does not move


def _encode_name(name: str) -> bytes:
    # File names need not be valid UTF-8.
    return name.encode("utf-8", "surrogateescape")


def _decode_name(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def _insert_rows(db: sqlite3.Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    """Insert `rows` into `table`, many per statement: each statement releases and awaits the interpreter lock."""
    for batch in batched(rows, ROWS_PER_STATEMENT):
        placeholders = ", ".join([f"({', '.join('?' * len(batch[0]))})"] * len(batch))
        db.execute(f"INSERT INTO {table} VALUES {placeholders}", list(chain.from_iterable(batch)))


def _allocate_ids(db: sqlite3.Connection, table: str, count: int) -> range:
    """Return the ids of the next `count` rows of `table`."""
    [(first,)] = db.execute(f"SELECT ifnull(max(id), 0) + 1 FROM {table}")
    return range(first, first + count)


def _replace_photos(db: sqlite3.Connection, source: str, detector: str, results: Collection[IndexedPhoto]) -> range:
    """Insert the rows of `results`, replacing any photos of their names, which must differ. Return their ids."""
    names, encoded_source = [_encode_name(result.name) for result in results], _encode_name(source)
    for batch in batched(names, ROWS_PER_STATEMENT):
        db.execute(f"DELETE FROM photos WHERE name IN ({', '.join('?' * len(batch))})", batch)
    ids = _allocate_ids(db, "photos", len(results))
    rows = [
        (
            photo_id,
            name,
            encoded_source,
            result.fingerprint,
            result.digest,
            detector,
            replace_invalid_characters(result.error),
            *result.caption.to_row(),
        )
        for photo_id, name, result in zip(ids, names, results)
    ]
    _insert_rows(db, "photos", rows)
    return ids


def _add_people(db: sqlite3.Connection, people: Sequence[tuple[int, int, bytes, bytes]]) -> range:
    """Insert `people`, each a photo's id, an index in that photo, a record and a thumbnail. Return their ids."""
    ids = _allocate_ids(db, "people", len(people))
    rows = [(key, photo, index, zlib.crc32(record)) for key, (photo, index, record, _) in zip(ids, people)]
    _insert_rows(db, "people", rows)
    _insert_rows(db, "records", [(key, record) for key, (_, _, record, _) in zip(ids, people)])
    _insert_rows(db, "thumbnails", [(key, thumbnail) for key, (_, _, _, thumbnail) in zip(ids, people)])
    return ids


class Store(Database):
    """The open gallery file at `path`. With `create`, a missing file is created."""

    def __init__(self, path: Path, create: bool = False) -> None:
        if create and not path.exists():
            create_file(path)
        check_header(path)
        # Writable even for reading, so that SQLite can roll back the last transaction of a killed indexer.
        super().__init__(path, "rw")
        # The schema must match exactly, since triggers or views in an untrusted file would run on each read.
        with self.transaction(write=False):
            expected = SCHEMA + VIDEO_SCHEMA * self._has_videos()
            if sorted(self.fetch_column("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL")) != sorted(expected):
                raise CorruptDatabaseError(path, "its tables are not those of its gallery format")
        self.fetch_rows("PRAGMA secure_delete = ON")  # a removed photo leaves no thumbnail behind
        self._is_integrity_checked = False

    def _has_videos(self) -> bool:
        return self.fetch_column("PRAGMA user_version")[0] >= 2

    def get_metadata(self, key: str) -> str:
        """Return the value of `key`, or "". "generation" changes with every write; "features" is the feature space."""
        return "".join(self.fetch_column("SELECT value FROM meta WHERE key = ?", key))

    @contextmanager
    def _write_transaction(self, **metadata: str) -> Iterator[sqlite3.Connection]:
        if not self._is_integrity_checked and (problems := self.fetch_column("PRAGMA quick_check(1)")) != ["ok"]:
            raise CorruptDatabaseError(self.path, " ".join(problems[0].split()))
        self._is_integrity_checked = True
        with self.transaction() as db:
            db.executemany("REPLACE INTO meta VALUES (?, ?)", (metadata | {"generation": uuid.uuid4().hex}).items())
            yield db

    def set_feature_space(self, feature_space: str) -> None:
        """Record the `feature_space` of all the people's image features, or MIXED_FEATURES."""
        if self.get_metadata("features") != feature_space:
            with self._write_transaction(features=feature_space):
                pass

    def write_photos(self, source: str, detector: str, results: Sequence[IndexedPhoto]) -> None:
        """In one transaction, add or replace the photos `results` of `source`. `detector` is its cache key."""
        if not results:
            return
        with self._write_transaction() as db:
            latest = {result.name: result for result in results}.values()
            photos = zip(_replace_photos(db, source, detector, latest), latest)
            _add_people(
                db, [(photo, index, *person) for photo, result in photos for index, person in enumerate(result.people)]
            )

    def write_video(
        self,
        source: str,
        detector: str,
        result: IndexedPhoto,
        video: StoredVideo,
        keyframes: Sequence[StoredKeyframe],
        restart: bool,
    ) -> None:
        """Append `keyframes` to the video `result`, and store its state `video`. `restart` deletes its earlier ones."""
        with self._write_transaction() as db:
            if not self._has_videos():
                for statement in (*VIDEO_SCHEMA, "PRAGMA user_version = 2"):
                    db.execute(statement)
            photo_ids = (
                [] if restart else self.fetch_column("SELECT id FROM photos WHERE name = ?", _encode_name(result.name))
            )
            [photo] = photo_ids or _replace_photos(db, source, detector, [result])
            db.execute("REPLACE INTO videos VALUES (?, ?, ?, ?)", [photo, *video])
            ids = _add_people(db, [(photo, person, record, thumbnail) for _, person, record, thumbnail in keyframes])
            _insert_rows(db, "moments", [(key, keyframe.time) for key, keyframe in zip(ids, keyframes)])

    def list_videos(self) -> dict[str, StoredVideo]:
        """Return every video's state, by name."""
        sql = "SELECT name, read_until, state, damage FROM videos JOIN photos ON id = photo"
        rows = self.fetch_rows(sql) if self._has_videos() else []
        return {
            _decode_name(name): StoredVideo(until, VideoState(state), corruption)
            for name, until, state, corruption in rows
        }

    def get_keyframes(self, name: str) -> list[StoredKeyframe]:
        """Return the keyframes of the video `name`, in the order in which they were stored."""
        sql = (
            "SELECT time, person, record, jpeg FROM moments JOIN people USING (id) JOIN records USING (id)"
            " JOIN thumbnails USING (id) JOIN photos ON photos.id = photo WHERE name = ? ORDER BY people.id"
        )
        return [StoredKeyframe(*row) for row in self.fetch_rows(sql, _encode_name(name))]

    def find_finished_videos(self, detector: str, digest: str) -> list[tuple[str, str, StoredVideo]]:
        """Return the name, fingerprint and state of each video with `digest` that `detector` has fully indexed."""
        sql = (
            "SELECT name, stamp, read_until, damage FROM videos JOIN photos ON id = photo"
            " WHERE digest = ? AND detector = ? AND state = ?"
        )
        rows = self.fetch_rows(sql, digest, detector, VideoState.FINISHED) if self._has_videos() else []
        return [
            (_decode_name(name), fingerprint, StoredVideo(end, VideoState.FINISHED, corruption))
            for name, fingerprint, end, corruption in rows
        ]

    def _get_keyframe_times(self, ids: Sequence[int] | np.ndarray) -> dict[int, float]:
        sql = "SELECT id, time FROM moments WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self.fetch_rows(sql, encode_id_list(ids))) if self._has_videos() else {}

    def remove_photos(self, names: Sequence[str]) -> None:
        """Delete the photos `names` and their people."""
        if names:
            with self._write_transaction() as db:
                db.executemany("DELETE FROM photos WHERE name = ?", [[_encode_name(name)] for name in names])

    def update_captions(self, captions: dict[str, Caption]) -> None:
        """Store `captions`, which are keyed by photo name."""
        if captions:
            with self._write_transaction() as db:
                rows = [[*caption.to_row(), _encode_name(name)] for name, caption in captions.items()]
                db.executemany("UPDATE photos SET label = ?, credit = ?, link = ? WHERE name = ?", rows)

    def rename_photos(self, superseded: Collection[str], names: Mapping[str, str], sources: Mapping[str, str]) -> None:
        """In one transaction, delete the photos `superseded`, and apply the old-to-new maps `names` and `sources`."""
        if superseded or names or sources:
            with self._write_transaction() as db:
                db.executemany("DELETE FROM photos WHERE name = ?", [[_encode_name(name)] for name in superseded])
                for column, changes in (("name", names), ("source", sources)):
                    rows = [[_encode_name(new), _encode_name(old)] for old, new in changes.items()]
                    db.executemany(f"UPDATE photos SET {column} = ? WHERE {column} = ?", rows)

    def redact_photos(self, photos: Mapping[str, tuple[str, StoredPhoto]]) -> None:
        """Store the new name and fields in `photos`, keyed by old name, and erase the old values from the file."""
        if photos:
            with self._write_transaction(needs_vacuum="yes") as db:
                sql = "UPDATE OR REPLACE photos SET name = ?, stamp = ?, error = ?, label = ?, credit = ?, link = ?"
                for old, (name, photo) in photos.items():
                    db.execute(
                        f"{sql} WHERE name = ?",
                        [_encode_name(name), photo.fingerprint, photo.error, *photo.caption, _encode_name(old)],
                    )
        if self.get_metadata("needs_vacuum"):  # `secure_delete` misses the copies of a row that page splits left behind
            self.fetch_rows("VACUUM")
            self.fetch_rows("DELETE FROM meta WHERE key = 'needs_vacuum'")

    def publish(self, path: Path) -> None:
        """Write a copy to the new file `path`, with anonymized names and captions, and without the skipped photos."""
        if path.exists():
            raise GalleryError(f"{path} already exists; it was left as it is")
        # The private copy is never at `path`, nor beside it, even if this process is killed.
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as public, tempfile.TemporaryDirectory(prefix="posehub-") as directory:
                self.fetch_rows("VACUUM INTO ?", str(private := Path(directory) / "private.posehub"))
                with closing(Store(private)) as copy:
                    copy._anonymize()
                    copy.fetch_rows("VACUUM INTO ?", str(public))
        except OSError as error:
            raise GalleryError(f"cannot write {path}: {error.strerror}") from error
        except GalleryError as error:
            cause = error.__cause__
            if not getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise
            advice = f"Is its disk full, or that of {tempfile.gettempdir()}?"
            raise GalleryError(f"cannot write {path}: {cause}. {advice}") from error

    def _anonymize(self) -> None:
        with self._write_transaction() as db:
            db.execute("DELETE FROM photos WHERE error != ''")
            rows = self.fetch_rows("SELECT id, name, source, label, credit, link FROM photos ORDER BY id")
            photos = anonymize_photos(
                (_decode_name(name), _decode_name(source), Caption(*rest)) for _, name, source, *rest in rows
            )
            db.execute(
                "UPDATE photos SET name = CAST(char(0) || id AS BLOB)"
            )  # so that no new name collides with an old one
            sql = "UPDATE photos SET name = ?, source = ?, label = ?, credit = ?, link = ?, stamp = '' WHERE id = ?"
            for (key, *_), (name, source, caption) in zip(rows, photos):
                db.execute(sql, [_encode_name(name), _encode_name(source), *caption.to_row(), key])

    def list_photos(self) -> dict[str, StoredPhoto]:
        """Return every photo, by name."""
        sql = "SELECT name, source, stamp, digest, detector, error, label, credit, link FROM photos"
        return {
            _decode_name(name): StoredPhoto(
                _decode_name(source), fingerprint, digest, detector, error, (label, credit, link)
            )
            for name, source, fingerprint, digest, detector, error, label, credit, link in self.fetch_rows(sql)
        }

    def list_detectors(self) -> list[str]:
        """Return the cache keys of the detectors that indexed the photos."""
        return self.fetch_column("SELECT DISTINCT detector FROM photos")

    def find_by_digest(self, detector: str, digest: str) -> StoredPeople | None:
        """Return the people that `detector` found in a stored photo with the content hash `digest`, if there is one."""
        sql = "SELECT id FROM photos WHERE digest = ? AND detector = ? AND error = '' LIMIT 1"
        photo_ids = self.fetch_column(sql, digest, detector)
        sql = "SELECT record, jpeg FROM people JOIN records USING (id) JOIN thumbnails USING (id) WHERE photo = ?"
        return self.fetch_rows(f"{sql} ORDER BY person", photo_ids[0]) if photo_ids else None

    def count_photos_and_people(self) -> tuple[int, int]:
        """Return the number of usable photos and videos, and the number of people."""
        [(photos, people)] = self.fetch_rows(
            "SELECT count(*), (SELECT count(*) FROM people) FROM photos WHERE error = ''"
        )
        return photos - sum(video.state is VideoState.LIVE_PHOTO for video in self.list_videos().values()), people

    def get_state(self) -> StoreState:
        """Return the generation and every person's id and checksum, read in one transaction."""
        with self.transaction(write=False) as db:
            rows = db.execute("SELECT id, checksum FROM people ORDER BY id")
            return StoreState.from_pairs(self.get_metadata("generation"), np.fromiter(rows, np.dtype((np.int64, 2))))

    def get_records(self, ids: Sequence[int] | np.ndarray) -> dict[int, bytes]:
        """Return the records of those of `ids` that exist, by id."""
        return dict(
            self.fetch_rows(
                "SELECT id, record FROM records WHERE id IN (SELECT value FROM json_each(?))", encode_id_list(ids)
            )
        )

    def get_main_person_records(self, ids: Sequence[int] | np.ndarray) -> dict[int, bytes]:
        """Return, by id, the record of the photo's main person for those of `ids` who are not that person.

        In a video, that is the main person's latest keyframe up to then.
        """
        sql = (
            "SELECT other.id, record FROM people AS other JOIN records ON records.id = ("
            " SELECT id FROM people WHERE photo = other.photo AND person = 0 AND id BETWEEN other.id - ? AND other.id"
            " ORDER BY id DESC LIMIT 1) WHERE other.person > 0 AND other.id IN (SELECT value FROM json_each(?))"
        )
        return dict(self.fetch_rows(sql, MAIN_PERSON_LOOKBACK, encode_id_list(ids)))

    def get_entries(self, ids: Sequence[int] | np.ndarray) -> dict[int, Entry]:
        """Return the entries of those of `ids` that exist, by id."""
        rows = self.fetch_rows(
            f"SELECT people.id, name, person, record, jpeg, {_PERSON_LABEL}, credit, link FROM people"
            " JOIN records USING (id)"
            " JOIN thumbnails USING (id) JOIN photos ON photos.id = photo"
            " WHERE people.id IN (SELECT value FROM json_each(?))",
            encode_id_list(ids),
        )
        times = self._get_keyframe_times(ids)
        return {
            key: Entry(
                _decode_name(name),
                person,
                Caption(label, credit, link),
                record,
                b"" if is_placeholder(jpeg) else jpeg,
                times.get(key),
            )
            for key, name, person, record, jpeg, label, credit, link in rows
        }

    def list_main_people(self) -> list[tuple[str, str, int | None]]:
        """Return the name, label and main person's id (None if there is none) of each usable photo, sorted by name."""
        rows = self.fetch_rows(
            "SELECT name, label, people.id FROM photos LEFT JOIN people ON photo = photos.id AND person = 0"
            " WHERE error = '' ORDER BY name"
        )
        videos = self.list_videos()
        return [(_decode_name(name), label, key) for name, label, key in rows if _decode_name(name) not in videos]

    def list_labelled_photos(self) -> list[tuple[str, str, int | None]]:
        """Return the rows of `list_main_people` that have a label."""
        return [row for row in self.list_main_people() if row[1]]

    def list_people(self) -> list[tuple[str, int, str]]:
        """Return each person's photo name, index in that photo and label, sorted by id."""
        rows = self.fetch_rows(
            f"SELECT name, person, {_PERSON_LABEL} FROM people JOIN photos ON photos.id = photo ORDER BY people.id"
        )
        return [(_decode_name(name), person, label) for name, person, label in rows]

    def list_person_frames(self) -> list[tuple[int, int, float, int, str]]:
        """Return each person's id, photo id, time in the video (0 in a photo), index in the frame and label, by id."""
        time = "ifnull((SELECT time FROM moments WHERE moments.id = people.id), 0)" if self._has_videos() else "0"
        return self.fetch_rows(
            f"SELECT people.id, photo, {time}, person, label FROM people JOIN photos ON photos.id = photo"
            " ORDER BY people.id"
        )
