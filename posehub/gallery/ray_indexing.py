"""Indexing photos on a Ray cluster. The workers run `index_locally`, and only this process writes."""

import logging
import os
import pickle
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any

from posehub.errors import GalleryError, InputError
from posehub.gallery.photo_indexing import FindCopy, index_locally
from posehub.methods import Detector
from posehub.sources.listing import Item
from posehub.storage.rows import IndexedPhoto

BATCH_SIZE = 32
_LOCAL_TOKEN = secrets.token_hex(32)  # one for the process, since Ray keeps the first that it loads


class _Worker:
    def __init__(self, pickled_detector: bytes, cache_key: str, thread_count: int) -> None:
        detector_class, weights, device, settings = pickle.loads(pickled_detector)
        self.detector, self.thread_count = detector_class(weights, device, **settings), thread_count
        if self.detector.cache_key != cache_key:
            raise GalleryError(f"a worker has another version of {self.detector}; install the same everywhere")

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        items = [item for blob in batch["items"] for item in pickle.loads(blob)]
        return {"results": [pickle.dumps(list(index_locally(items, self.detector, lambda _: None, self.thread_count)))]}


@contextmanager
def _restrict_to_loopback() -> Iterator[None]:
    """Keep a cluster that is started in this context on loopback.

    By default on Linux, Ray listens on the network and writes a token to the home directory. Its API server queries
    the cloud providers' metadata addresses even with usage statistics disabled, and no option leaves that server out.
    """
    from unittest.mock import patch

    from ray._private import node, ray_constants

    variables = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}
    variables["RAY_AUTH_TOKEN"] = os.environ.get("RAY_AUTH_TOKEN") or _LOCAL_TOKEN
    with (
        patch.dict(os.environ, variables),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
    ):
        yield


@contextmanager
def _connect(address: str) -> Iterator[None]:
    """Join or start the cluster at `address`. The logs of a local cluster are kept only after a failure."""
    import ray

    is_local = address == "local"
    with redirect_stdout(sys.stderr), _restrict_to_loopback() if is_local else nullcontext():
        try:
            cluster = ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
        except (ConnectionError, ValueError) as error:
            raise GalleryError(f"cannot reach the Ray cluster {address!r}: {error}") from error
        try:
            yield
        finally:
            ray.shutdown()
        if is_local:
            shutil.rmtree(cluster.address_info["session_dir"], ignore_errors=True)


def index_on_ray(
    address: str, items: Sequence[Item], detector: Detector, find_copy: FindCopy, thread_count: int
) -> Iterator[IndexedPhoto]:
    """A PhotoIndexer on the cluster at `address`: "auto" for a running one, "local" to start one."""
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise InputError("--ray needs Ray: in PoseHub's directory, run pip install '.[ray]'") from error

    with _connect(address):
        try:
            context = ray.data.DataContext.get_current()
            context.enable_progress_bars = context.print_on_execution_start = False
            resources = ray.cluster_resources()
            gpu_count = 0 if detector.requested_device == "cpu" else int(resources.get("GPU", 0))
            blocks = [{"items": pickle.dumps(items[i : i + BATCH_SIZE])} for i in range(0, len(items), BATCH_SIZE)]
            pickled_detector = pickle.dumps(
                (type(detector), detector.requested_weights, detector.requested_device, detector.setting_values)
            )
            results = ray.data.from_items(blocks, override_num_blocks=len(blocks)).map_batches(
                _Worker,
                fn_constructor_args=(pickled_detector, detector.cache_key, thread_count),
                batch_size=1,
                compute=ray.data.ActorPoolStrategy(size=min(len(blocks), gpu_count or int(resources["CPU"]))),
                num_cpus=1,
                num_gpus=min(gpu_count, 1),
            )
            for row in results.iter_rows():
                yield from pickle.loads(row["results"])
        except ray.exceptions.RayError as error:
            raise GalleryError(f"the Ray cluster failed; what was read so far is saved: {error}") from error
