"""Loads, saves and uploads model weights: bundled, in a directory, or in a Hub repository.

Only safetensors files are read, and no code from a repository is run.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from posehub.errors import WeightsError
from posehub.files import atomic_write

if TYPE_CHECKING:
    import torch

__all__ = [
    "CARD",
    "CONFIG",
    "MODEL",
    "Weights",
    "bundled",
    "download",
    "hub_errors",
    "is_repository",
    "push",
    "save",
    "sha256",
]

CONFIG, MODEL, CARD = "config.json", "model.safetensors", "README.md"
_HTTP_STATUS_HINTS = dict.fromkeys([401, 403], "check your token with `hf auth login`")
_HTTP_STATUS_HINTS[402] = "it needs a paid plan. A free account can host a Space only on ZeroGPU: --hardware zero-a10g"


def bundled(name: str) -> Path:
    """Return the directory of the weights `name` that are installed with PoseHub."""
    return Path(str(files("posehub_weights"))) / name


@dataclass(frozen=True)
class Weights:
    """The local `config.json` and `model.safetensors` of a model. `source` is where they came from."""

    source: str
    config_file: Path
    model_file: Path

    @classmethod
    def find(cls, source: str | Path) -> "Weights":
        """Locate the weights at `source`: a directory, or `org/repo[@revision]`, which is downloaded from the Hub."""
        directory, text = Path(source).expanduser(), str(source)
        if directory.is_dir():
            if missing := [name for name in (CONFIG, MODEL) if not (directory / name).is_file()]:
                raise WeightsError(f"the weights directory {text} has no {' and no '.join(missing)}")
            return cls(text, directory / CONFIG, directory / MODEL)
        if isinstance(source, Path) or not is_repository(text):
            raise WeightsError(f"no weights at {text}: it is neither a directory nor a Hub name such as org/repo")
        config = download(text, CONFIG)
        # The snapshot directory is named after its commit, so both files come from the same revision.
        return cls(text, config, download(f"{text.partition('@')[0]}@{config.parent.name}", MODEL))

    @cached_property
    def config(self) -> dict[str, Any]:
        """The content of `config.json`."""
        try:
            return dict(json.loads(self.config_file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise WeightsError(f"{CONFIG} of {self.source} is corrupt: {error}") from error

    @cached_property
    def digest(self) -> str:
        """The SHA-256 digest that identifies the content of both files."""
        return hashlib.sha256((sha256(self.config_file) + sha256(self.model_file)).encode()).hexdigest()

    def _read(self, load_file: Callable[[Path], dict[str, Any]], isfinite: Callable[[Any], Any]) -> dict[str, Any]:
        from safetensors import SafetensorError

        try:
            tensors = load_file(self.model_file)
        except (SafetensorError, OSError) as error:
            raise WeightsError(f"{MODEL} of {self.source} is corrupt or is not safetensors: {error}") from error
        if non_finite := [name for name, tensor in tensors.items() if not isfinite(tensor).all()]:
            raise WeightsError(f"{MODEL} of {self.source} is corrupt: {non_finite[0]} holds NaN or infinity")
        return tensors

    def tensors(self) -> dict[str, "torch.Tensor"]:
        """Load the tensors, by name, on the CPU."""
        import torch
        from safetensors.torch import load_file

        return self._read(load_file, torch.isfinite)

    def arrays(self) -> dict[str, np.ndarray]:
        """Load the tensors, by name, as numpy arrays, without importing torch."""
        from safetensors.numpy import load_file

        return self._read(load_file, np.isfinite)

    @contextmanager
    def fitting(self) -> Iterator[None]:
        """Return a context that converts errors from building or loading a network into a WeightsError."""
        try:
            yield
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            raise WeightsError(f"the weights at {self.source} do not fit this method ({cause})") from error

    def load[Network: "torch.nn.Module"](self, build: Callable[..., Network], device: str = "cpu") -> Network:
        """Call `build(**config["network"])`, load the tensors strictly, and return it on `device` in eval mode."""
        with self.fitting():
            network = build(**self.config["network"])
            network.load_state_dict(self.tensors(), strict=True)
        return network.to(device).eval().requires_grad_(False)


def save(folder: Path, tensors: Mapping[str, "torch.Tensor"], config: Mapping[str, Any]) -> None:
    """Write `tensors`, with floats in half precision, and `config` to the weights directory `folder`."""
    from safetensors.torch import save as serialize

    (folder := folder.expanduser()).mkdir(parents=True, exist_ok=True)
    halved = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).detach().cpu().contiguous()
        for name, tensor in tensors.items()
    }
    with atomic_write(folder / CONFIG) as config_file, atomic_write(folder / MODEL) as model_file:
        config_file.write_text(json.dumps(config, indent=2) + "\n")
        model_file.write_bytes(serialize(halved))


def sha256(file: Path) -> str:
    """Return the SHA-256 digest of `file`, in hexadecimal."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_repository(text: str) -> bool:
    """Return whether `text` has the form `org/repo` or `org/repo@revision`."""
    from huggingface_hub.utils import validate_repo_id

    name = text.partition("@")[0]
    try:
        validate_repo_id(name)
    except ValueError:
        return False
    return "/" in name


@contextmanager
def hub_errors(repository: str, kind: type[Exception] = WeightsError) -> Iterator[None]:
    """Return a context that re-raises Hub errors about `repository` as `kind`, with a hint on how to fix each."""
    import httpx2
    from huggingface_hub import constants, errors

    # The constant misses `disable_telemetry` if the host program imported huggingface_hub before PoseHub.
    if os.environ.get("HF_HUB_DISABLE_TELEMETRY", "").upper() in constants.ENV_VARS_TRUE_VALUES:
        constants.HF_HUB_DISABLE_TELEMETRY = True
    # Some mirrors have this set to years, which overflows httpcore2's wait for a connection.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    try:
        yield
    except errors.GatedRepoError as error:
        raise kind(f"{repository} is gated: ask for access on its Hub page, then run `hf auth login`") from error
    except errors.RepositoryNotFoundError as error:
        raise kind(f"{repository} was not found on the Hub; if it is private, run `hf auth login`") from error
    except errors.RevisionNotFoundError as error:
        raise kind(f"{repository}: the repository has no such revision") from error
    except errors.RemoteEntryNotFoundError as error:
        raise kind(f"{repository} has no {error.response.url.path.rpartition('/')[2]}") from error
    except (OSError, httpx2.HTTPError, errors.HFValidationError) as error:
        http_error = next((e for e in (error, error.__cause__) if isinstance(e, errors.HfHubHTTPError)), None)
        if http_error is not None:
            status = http_error.response.status_code
            hint = _HTTP_STATUS_HINTS.get(status, "try again later")
            raise kind(f"the Hub refused {repository} (HTTP {status}); {hint}") from error
        if isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled | httpx2.HTTPError):
            raise kind(f"the Hub cannot be reached (offline?), and {repository} needs it") from error
        raise kind(f"{repository}: {error}") from error


def download(repository: str, name: str, digest: str | None = None) -> Path:
    """Download the file `name` of `repository` (`org/repo[@revision]`) to the Hub's cache, and return its path.

    If `digest` is given, the file must have that SHA-256, and a matching cached copy is used without the network.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repo, _, revision = repository.partition("@")
    cached = try_to_load_from_cache(repo, name, revision=revision or None)
    if digest and isinstance(cached, str) and sha256(Path(cached)) == digest:
        return Path(cached)
    with hub_errors(repository):
        is_cache_stale = bool(digest) and isinstance(cached, str)
        file = Path(hf_hub_download(repo, name, revision=revision or None, force_download=is_cache_stale))
    if digest and sha256(file) != digest:
        raise WeightsError(f"{name} of {repository} is not the file that these weights were trained on")
    return file


def push(folder: Path, repository: str, private: bool = True) -> str:
    """Upload the config, model and card in `folder` to `repository`, and return the commit's URL.

    `private` applies only if the repository is new.
    """
    from huggingface_hub import HfApi

    weights = Weights.find(folder := folder.expanduser())
    if not (folder / CARD).is_file():
        raise WeightsError(f"{folder} has no model card: write a {CARD} that gives its data and licence")
    _ = weights.config, weights.tensors()  # reject corrupt files before creating the repository
    with hub_errors(repository):
        api = HfApi()
        repo = api.create_repo(repository, private=private, exist_ok=True).repo_id
        return api.upload_folder(repo_id=repo, folder_path=folder, allow_patterns=[CONFIG, MODEL, CARD]).commit_url
