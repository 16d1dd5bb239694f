"""Sentence embeddings from all-MiniLM-L6-v2, which is downloaded from the Hugging Face Hub on first use."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from posehub import geometry
from posehub.devices import cache_folder
from posehub.files import atomic_write
from posehub.weights import download

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from tokenizers import CompiledTokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL_FILE, MODEL_SHA256 = (
    "onnx/model_quantized.onnx",
    "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
)
TOKENIZER_FILE, TOKENIZER_SHA256 = "tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
EMBEDDING_WIDTH = 384
BATCH_SIZE = 128


@cache
def _load_encoder() -> tuple["CompiledTokenizer", "InferenceSession"]:
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(download(REPOSITORY, TOKENIZER_FILE, TOKENIZER_SHA256))
    tokenizer.padding = None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model_file = download(REPOSITORY, MODEL_FILE, MODEL_SHA256)
    return tokenizer.compile(), onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])


def embed_phrases(phrases: Sequence[str]) -> np.ndarray:
    """Return unit-length embeddings [len(phrases), 384] of `phrases`."""
    tokenizer, session = _load_encoder()
    token_ids = [tokenizer.encode(phrase).ids for phrase in phrases]
    indices_by_length = defaultdict(list)  # batches of one length need no padding
    for index, ids in enumerate(token_ids):
        indices_by_length[len(ids)].append(index)
    embeddings = np.zeros((len(phrases), EMBEDDING_WIDTH), np.float32)
    for indices in indices_by_length.values():
        for start in range(0, len(indices), BATCH_SIZE):
            batch_indices = indices[start : start + BATCH_SIZE]
            batch = np.array([token_ids[index] for index in batch_indices], np.int64)
            inputs = {"input_ids": batch, "attention_mask": np.ones_like(batch), "token_type_ids": np.zeros_like(batch)}
            embeddings[batch_indices] = session.run(["last_hidden_state"], inputs)[0].mean(1)
    return geometry.unit(embeddings)


def embed_phrases_cached(phrases: Sequence[str]) -> np.ndarray:
    """Return `embed_phrases(phrases)` through a file in the cache directory. A corrupt file is replaced."""
    digest = hashlib.sha256("\n".join([MODEL_SHA256, *phrases]).encode()).hexdigest()[:16]
    cache_file = cache_folder("networks") / f"phrases-{digest}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(cache_file)
    embeddings = embed_phrases(phrases)
    with suppress(OSError), atomic_write(cache_file) as temporary_file:  # a full disk only costs time
        np.save(temporary_file, embeddings)
    return embeddings
