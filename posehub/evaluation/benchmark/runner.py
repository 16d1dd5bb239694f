"""Running the tasks for one combination of methods."""

import os
import platform
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from posehub.devices import cores, one_thread
from posehub.errors import InputError
from posehub.evaluation.benchmark.dataset import Dataset
from posehub.evaluation.benchmark.predictions import Lifted, Predictor
from posehub.evaluation.benchmark.runs import Run, TaskResult
from posehub.evaluation.benchmark.tasks import TASKS
from posehub.gallery import Progress
from posehub.inference import Pipeline
from posehub.methods import Detector, Lifter, Matcher, Method, registry


def _format_method(method: Method) -> str:
    """Return the spec of `method`, with its weights' hash in place of their path, which may be private."""
    if not method.requested_weights:
        return method.spec
    return method.spec.replace(f"@{method.requested_weights}", f"@{method.weights.digest[:8]}", 1)


class Benchmark:
    """The tasks on one data set. Detections are cached on disk, and consecutive runs with one lifter share poses."""

    def __init__(
        self,
        data: str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
        max_queries: int | None = None,
    ) -> None:
        """Open the data set file `data`; by default the built-in synthetic one.

        `progress(title, done, total)` is called during runs. With `max_queries`, only that many samples of the first
        camera are queries: they have the same outcomes as in a full run, but the two runs cannot be merged.
        """
        self.dataset, self._progress = Dataset(data), progress or (lambda title, done, total: None)
        views = self.dataset.views
        self._views = views if max_queries is None else [replace(views[0], indices=views[0].indices[:max_queries])]
        self._poses: dict[Any, Lifted] = {}
        self._last_lifter: Lifter | None = None

    def _run_task(self, name: str, predictor: Predictor) -> TaskResult | None:
        batches = list(TASKS[name].run(predictor, self._views))
        metrics = [metric for metric in batches[0][1] if all(metric in v for _, v in batches)] if batches else []
        if not metrics:
            return None
        queries = np.concatenate([indices for indices, _ in batches])
        # Samples of one class are each other's correct answers, so their outcomes are not independent.
        groups = self.dataset.ids["label" if name == "classes" else "group"][queries]
        values = {m: np.concatenate([v[m] for _, v in batches]).astype(float).round(2).tolist() for m in metrics}
        return TaskResult(version=TASKS[name].version, queries=queries.tolist(), groups=groups.tolist(), values=values)

    def run(
        self,
        detector: str | Detector | None = None,
        lifter: str | Lifter | None = None,
        matcher: str | Matcher | None = None,
        tasks: Collection[str] | None = None,
        device: str | None = None,
    ) -> Run:
        """Run `tasks` (by default all that apply) with three methods, each by default PoseHub's own."""
        tasks = tasks or TASKS
        if unknown := [name for name in tasks if name not in TASKS]:
            raise InputError(f"there is no task {unknown[0]!r}; choose from: {', '.join(TASKS)}")
        pipeline = Pipeline(detector, lifter, matcher, device)
        detector, lifter, matcher = pipeline.detector, pipeline.lifter, pipeline.matcher
        if lifter is not self._last_lifter:
            self._poses, self._last_lifter = {}, lifter
        methods: list[Method] = [detector, lifter, matcher] if self.dataset.has_images else [lifter, matcher]
        is_default = {method.kind: method.spec == registry.DEFAULTS[method.kind] for method in methods}
        title = " + ".join(_format_method(m) for m in methods if m is not detector or not is_default["detector"])
        predictor, results = Predictor(self.dataset, detector, lifter, matcher, self._progress, self._poses), {}
        names = [name for name in TASKS if name in tasks]
        with one_thread():
            for done, name in enumerate(names, 1):
                if result := self._run_task(name, predictor):
                    results[name] = result
                self._progress(f"Benchmarking {title}", done, len(names))
        if not results:
            raise InputError(f"none of the tasks {', '.join(names)} applies to {title} on {self.dataset.name}")
        environment = {"posehub": version("posehub"), "python": platform.python_version(), "device": detector.device}
        return Run(
            title=title,
            is_default=all(is_default.values()),
            dataset=self.dataset.name,
            dataset_sha256=self.dataset.digest,
            methods={method.kind: method.get_provenance() for method in methods},
            environment=environment | {"system": platform.system(), "machine": platform.machine(), "cores": cores()},
            tasks=results,
        )
