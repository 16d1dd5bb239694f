"""Indexing photos: from a source's items to their records and thumbnails.

Batches pass through three stages that run at the same time: loading, detection and serialization.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import copy_context
from dataclasses import dataclass
from itertools import batched, chain

from PIL import Image

from posehub.errors import PhotoError
from posehub.formats.skeleton_images import read_skeletons
from posehub.gallery import serialization, workers
from posehub.gallery.serialization import DecodingFailure, DetectedPhoto, PhotoFile, compute_digest, serialize_photos
from posehub.media.photos import MAX_PIXELS, Jpeg, Photo, read_photo
from posehub.methods import Detector, SupportsJpegDecoding, validation
from posehub.sources.listing import Item
from posehub.storage.rows import IndexedPhoto, StoredPeople
from posehub.structures import Keypoints

MAX_BATCH_BYTES = 2 * 2**30  # of files and pixels; a batch of large photos ends early
MAX_LOAD_COUNT = 128  # the items that are loaded, and decoded by the detector, at once
MAX_CHUNK_SIZE = 32  # the photos in one task of a thread or a process
MIN_WORKER_ITEM_COUNT = 1000  # fewer items are serialized in threads, since processes take about a second to start
MAX_STICK_FIGURE_ITEM_COUNT = 5000  # with more, stick figures are drawn on demand; they are most of the work
KEYPOINT_BATCH_SIZE = 64  # of items that need no detector

# Returns the people of a stored photo with the given content hash, if there is one.
FindCopy = Callable[[str], StoredPeople | None]
# Indexes items, in any order. The last argument is the number of threads that load them.
PhotoIndexer = Callable[[Sequence[Item], Detector, FindCopy, int], Iterable[IndexedPhoto]]


@dataclass(slots=True)
class _Job:
    """An `item` being indexed. It is complete once it has a `result`.

    photo: decoded in this process. jpeg: left for the detector to decode.
    image: the detector's input, until it has run. scale: from the pixels of `people` to full-size ones.
    """

    item: Item
    digest: str = ""
    photo: Photo | None = None
    jpeg: Jpeg | None = None
    image: Image.Image | None = None
    people: Keypoints | None = None
    scale: float = 1
    result: StoredPeople | DecodingFailure | None = None

    def count_bytes(self) -> int:
        """Return the approximate memory that this job holds, on the host and on the device."""
        if self.jpeg:
            return len(self.jpeg.data) + 3 * self.jpeg.pixels // self.jpeg.factor**2
        return 4 * self.photo.image.width * self.photo.image.height if self.photo else 0

    def decode_photo(self, data: bytes) -> None:
        """Decode the file `data` in this thread. A skeleton image needs no detector."""
        self.jpeg = None
        try:
            self.photo = read_photo(data, self.item.name)
        except PhotoError as error:
            self.result = DecodingFailure.from_error(error)
            return
        self.scale, self.people = self.photo.scale, read_skeletons(self.photo.image) or None
        self.image = None if self.people else self.photo.image

    def to_detected_photo(self) -> DetectedPhoto:
        """Return the input of `serialize_photos`, once this job has its `people`."""
        assert self.people is not None
        if self.jpeg is None:
            return DetectedPhoto(self.people, self.scale, self.photo)
        path = self.item.path
        return DetectedPhoto(self.people, self.scale, PhotoFile(path, self.digest) if path else self.jpeg.data)

    def to_indexed_photo(self) -> IndexedPhoto:
        """Return the complete job's `result` as a row."""
        item, result = self.item, self.result
        assert result is not None
        if isinstance(result, DecodingFailure):
            return IndexedPhoto(
                item.name, item.fingerprint, item.caption, self.digest, result.reason, [], result.retryable
            )
        return IndexedPhoto(item.name, item.fingerprint, item.caption, self.digest, "", result)


def _split_into_chunks[Value](values: Sequence[Value], worker_count: int) -> Iterator[tuple[Value, ...]]:
    """Split `values` into several tasks for each of `worker_count` workers. Each task has an overhead."""
    return batched(values, max(1, min(MAX_CHUNK_SIZE, len(values) // (2 * worker_count))))


@dataclass
class _Loader:
    """Reads, hashes and decodes items in the `thread_count` threads of `pool`. `decoder` decodes the JPEG files."""

    find_copy: FindCopy
    decoder: SupportsJpegDecoding | None
    pool: Executor
    thread_count: int

    def _load_item(self, item: Item) -> _Job:
        job = _Job(item)
        if item.people is not None:
            job.people = item.people()
            with suppress(PhotoError):  # without their photo, people are drawn as stick figures
                job.photo = read_photo(item.load(), item.name)
            return job
        try:
            data = item.load()
        except PhotoError as error:
            job.result = DecodingFailure(error.reason, retryable=True)
            return job
        job.digest = compute_digest(data)
        job.result = self.find_copy(job.digest)
        if job.result is None:
            job.jpeg = Jpeg.from_bytes(data) if self.decoder else None
            if job.jpeg is None:
                job.decode_photo(data)
        return job

    def _decode_jpegs(self, jobs: list[_Job], decoder: SupportsJpegDecoding) -> None:
        """Set the `image` of each of `jobs` that has a `jpeg`, in batches of at most MAX_PIXELS."""
        pending = [(job, job.jpeg) for job in jobs if job.jpeg]
        largest = max((jpeg.pixels for _, jpeg in pending), default=MAX_PIXELS)
        for batch in batched(pending, min(len(jobs), MAX_PIXELS // largest)):
            try:
                images = decoder.decode([jpeg for _, jpeg in batch])
            except RuntimeError:  # one corrupt file fails the whole batch
                list(self.pool.map(lambda pair: pair[0].decode_photo(pair[1].data), batch))
                continue
            for (job, jpeg), image in zip(batch, images, strict=True):
                job.image, job.scale = image, jpeg.factor

    def load_batches(self, items: Sequence[Item], batch_size: int) -> Iterator[list[_Job]]:
        """Yield the jobs of `items` in batches of `batch_size`, or of about MAX_BATCH_BYTES if that is less."""
        for batch in batched(items, batch_size):
            jobs, byte_count = list[_Job](), 0
            for group in batched(batch, MAX_LOAD_COUNT):
                if byte_count > MAX_BATCH_BYTES:
                    yield jobs
                    jobs, byte_count = [], 0
                chunks = _split_into_chunks(group, self.thread_count)
                loaded = list(chain(*self.pool.map(lambda chunk: list(map(self._load_item, chunk)), chunks)))
                if self.decoder:
                    self._decode_jpegs(loaded, self.decoder)
                jobs += loaded
                byte_count += sum(job.count_bytes() for job in loaded)
            yield jobs


def _detect_people(jobs: list[_Job], detector: Detector) -> None:
    """Set the `people` of each of `jobs` that has an `image`, and release that."""
    if pending := [(job, job.image) for job in jobs if job.image is not None]:
        for (job, _), people in zip(pending, validation.detect_many(detector, [image for _, image in pending])):
            job.people, job.image = people, None


type _Serialization = tuple[Sequence[_Job], Future[list[StoredPeople | DecodingFailure]]]


def _start_serialization(
    jobs: list[_Job], pool: Executor, worker_count: int, draws_figures: bool
) -> Iterator[_Serialization]:
    """Submit `jobs`, which have their `people`, to `pool`, and yield each chunk with its future."""
    for chunk in _split_into_chunks(jobs, worker_count):
        photos = [job.to_detected_photo() for job in chunk]
        for job in chunk:
            job.people = job.photo = job.jpeg = None
        yield chunk, pool.submit(serialize_photos, photos, draws_figures)


def _collect_results(jobs: list[_Job], serializations: list[_Serialization]) -> Iterator[IndexedPhoto]:
    for chunk, future in serializations:
        for job, result in zip(chunk, future.result(), strict=True):
            job.result = result
    return map(_Job.to_indexed_photo, jobs)


def index_locally(
    items: Sequence[Item], detector: Detector, find_copy: FindCopy, thread_count: int
) -> Iterator[IndexedPhoto]:
    """A PhotoIndexer on this machine. It yields the results in the order of `items`."""
    needs_detector = any(item.people is None for item in items)
    decoder = (
        detector if needs_detector and isinstance(detector, SupportsJpegDecoding) and detector.decodes_jpeg else None
    )
    draws_figures = len(items) <= MAX_STICK_FIGURE_ITEM_COUNT
    call_count = validation.get_max_concurrent_calls(detector)
    with ExitStack() as stack:
        pool, loader_thread, detector_pool = map(ThreadPoolExecutor, (thread_count, 1, call_count))
        process_pool: Executor = pool
        if decoder and len(items) >= MIN_WORKER_ITEM_COUNT and workers.can_start_processes():
            process_pool = stack.enter_context(workers.start_processes(serialization.__name__))
        for executor in (loader_thread, detector_pool, pool):  # they are shut down in the reverse order
            stack.callback(executor.shutdown, cancel_futures=True)

        def process_batch(jobs: list[_Job]) -> tuple[list[_Job], list[_Serialization]]:
            _detect_people(jobs, detector)
            # Sending decoded pixels to a process would cost more than making their thumbnails here.
            encoded = [job for job in jobs if job.result is None and job.jpeg]
            others = [job for job in jobs if job.result is None and not job.jpeg]
            return jobs, [
                *_start_serialization(encoded, process_pool, thread_count, draws_figures),
                *_start_serialization(others, pool, thread_count, draws_figures),
            ]

        batch_size = detector.batch_size if needs_detector else KEYPOINT_BATCH_SIZE
        batches = _Loader(find_copy, decoder, pool, thread_count).load_batches(items, batch_size)
        futures: deque[Future[tuple[list[_Job], list[_Serialization]]]] = deque()
        loading = loader_thread.submit(next, batches, None)
        while jobs := loading.result():
            # On ZeroGPU, the context says whose quota the work counts against.
            futures.append(detector_pool.submit(copy_context().run, process_batch, jobs))
            previous = futures.popleft().result() if len(futures) > 1 else None
            loading = loader_thread.submit(next, batches, None)
            if previous:
                yield from _collect_results(*previous)
        for future in futures:
            yield from _collect_results(*future.result())
