"""Per-photo inference logic as coroutines, so that the network calls and array operations of many photos are batched.

An `InferenceTask` is a generator. It yields a `Request`, and is sent the decoded outputs: `Proposals` or a
`PersonPrediction`. A task itself only compares scalars, since an array operation for one photo costs as much as one
for a hundred.
"""

from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

from PIL import Image

from posehub_dino.boxes import Box
from posehub_dino.onnx_engine import Engine
from posehub_dino.predictions import PersonPrediction, build_predictions
from posehub_dino.proposals import ProposalBatch, Proposals
from posehub_dino.windows import Window


class Request(NamedTuple):
    """A call of the `Network` method named `method` on `windows` of one photo. `box` is the person's, if any."""

    method: str
    windows: list[Window]
    box: Box = ()


type InferenceTask[Result] = Generator[Request, Any, Result]


def propose_boxes(windows: list[Window]) -> InferenceTask[Proposals]:
    """Run the box head on `windows`."""
    return (yield Request("detect_boxes", windows))


def predict_in_box(box: Box, prune: bool = True) -> InferenceTask[PersonPrediction]:
    """Predict the person in `box`, in the photo's pixels. With `prune` false, every patch is kept."""
    method = "predict_keypoints" if prune else "predict_keypoints_unpruned"
    return (yield Request(method, [Window.from_person_box(box)], box))


def _run_requests(
    engine: Engine, images: Sequence[Image.Image], requests: Sequence[Request]
) -> Sequence[Proposals | PersonPrediction]:
    """Return the response to each of `requests`, which have one method, on its image in `images`."""
    jobs = [(image, window) for image, request in zip(images, requests) for window in request.windows]
    outputs = engine(requests[0].method, jobs)
    if requests[0].box:
        return build_predictions([request.box for request in requests], [window for _, window in jobs], outputs)
    batch = ProposalBatch(jobs, outputs, [len(request.windows) for request in requests])
    return [Proposals(batch, index) for index in range(len(requests))]


def run_batched[Result](
    engine: Engine, images: Sequence[Image.Image], tasks: Sequence[InferenceTask[Result]]
) -> list[Result]:
    """Run each of `tasks` on its image, with one `engine` call for the requests of one method and window shape.

    The longest queue runs first, so that the others fill up: on a GPU, a call costs the same for 1 window as for 50.
    """
    results: dict[int, Result] = {}
    queues: dict[tuple[str, int, int], dict[int, Request]] = defaultdict(dict)

    def resume_task(index: int, response: object) -> None:
        try:
            request = tasks[index].send(response)
        except StopIteration as stop:
            results[index] = stop.value
        else:
            queues[request.method, request.windows[-1].rows, request.windows[-1].columns][index] = request

    for index in range(len(tasks)):
        resume_task(index, None)
    while queues:
        queue = queues.pop(max(queues, key=lambda key: len(queues[key])))
        responses = _run_requests(engine, [images[index] for index in queue], list(queue.values()))
        for index, response in zip(queue, responses, strict=True):
            resume_task(index, response)
    return [results[index] for index in range(len(tasks))]
