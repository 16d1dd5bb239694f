"""The torch engine: half precision on a GPU, and float32 on a CPU."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn

from posehub.devices import cores
from posehub_dino import device_pixels
from posehub_dino.device_pixels import DeviceImage
from posehub_dino.network import Network
from posehub_dino.onnx_engine import Job, Outputs, list_output_names
from posehub_dino.windows import get_position_indices

MAX_BATCH_SIZE = 128  # windows


class TorchEngine:
    """Batches windows of the same shape, and halves `batch_size` when the device runs out of memory."""

    def __init__(self, network: Network, device: str) -> None:
        weight, bias = network.fold_patch_embedding()
        network.projection = nn.Linear(weight.shape[1], len(weight)).requires_grad_(False)
        network.projection.load_state_dict({"weight": weight, "bias": bias})
        self.network, self.device = network.to(device, torch.float32 if device == "cpu" else torch.float16), device
        self.output_names = list_output_names(network.heads.pose is not None)
        self.batch_size, self.pool = MAX_BATCH_SIZE, ThreadPoolExecutor(cores())

    def _extract_patches(self, jobs: Sequence[Job]) -> Tensor:
        """Return the patches [B, R, C, 588] on the device. The `jobs` with a DeviceImage must come first."""
        photos = [image.pixels for image, _ in jobs if isinstance(image, DeviceImage)]
        parts = [device_pixels.extract_patches(photos, [window for _, window in jobs[: len(photos)]])] if photos else []
        if host_jobs := jobs[len(photos) :]:
            patches = (self.pool.map if len(jobs) > 1 else map)(lambda job: job[1].extract_patches(job[0]), host_jobs)
            parts.append(torch.from_numpy(np.stack(list(patches))).to(self.device))
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def forward(self, method: str, patches: Tensor) -> dict[str, Tensor]:
        """Return the outputs of the network's `method` for `patches` [B, R, C, 588], in float32 on the device."""
        positions = torch.from_numpy(get_position_indices(*patches.shape[1:3])).to(self.device)
        outputs = getattr(self.network, method)(patches, positions)
        return {name: outputs[name].float() for name in self.output_names[method]}

    def _run_batch(self, method: str, jobs: Sequence[Job]) -> list[Outputs]:
        with torch.inference_mode():
            tensors = self.forward(method, self._extract_patches(jobs))
            arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        return [dict(zip(arrays, values)) for values in zip(*arrays.values())]

    def __call__(self, method: str, jobs: Sequence[Job]) -> list[Outputs]:
        indices_by_shape = defaultdict(list)
        for index in sorted(range(len(jobs)), key=lambda index: not isinstance(jobs[index][0], DeviceImage)):
            window = jobs[index][1]
            indices_by_shape[window.rows, window.columns].append(index)
        results: dict[int, Outputs] = {}
        for pending in indices_by_shape.values():
            while batch := pending[: self.batch_size]:
                try:
                    results.update(zip(batch, self._run_batch(method, [jobs[index] for index in batch])))
                except torch.OutOfMemoryError:
                    if len(batch) == 1:
                        raise
                    self.batch_size = len(batch) // 2
                else:
                    pending = pending[len(batch) :]
        return [results[index] for index in range(len(jobs))]
