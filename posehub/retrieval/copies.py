"""Recognition of thumbnails that are one picture: resized, cropped, recompressed, recoloured or mirrored.

The correlation of coarse edges proposes pairs. It also proposes different people who stand alike before a plain
backdrop, so each pair is then aligned and verified: first in the coarse images, which are computed once for a gallery,
and only then in the decoded thumbnails.
"""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from posehub import geometry, skeleton
from posehub.retrieval.registration import compute_aligned_edges, refine_warps
from posehub.structures import Keypoints

COARSE_SIDE, FINE_SIDE, BLOCK_SIDE = 24, 64, 6  # pixels
# A pair is verified if its coarse edges agree closely, or if they agree loosely and so do its keypoints.
CLOSE_CORRELATION, LOOSE_CORRELATION = 0.7, 0.3
MAX_KEYPOINT_DISTANCE = 0.06  # root mean square, as a fraction of the body's radius
MIN_COARSE_CORRELATION, MIN_FINE_CORRELATION = 0.93, 0.92  # after alignment; a copy's coarse one is over 0.96
MIN_OVERLAP = 0.7
MIN_RELATED_CORRELATION = 0.8  # below this fine correlation, the remaining candidates are not tried
MAX_BLOCK_ERROR = 0.3  # the most that one block's edges may differ, relative to the picture's own
COARSE_ALIGNMENT_STEPS, FINE_ALIGNMENT_STEPS = 1, 3
COARSE_BATCH_SIZE, FINE_BATCH_SIZE = 64, 8  # pairs whose arrays fit into the CPU's cache
MAX_THUMBNAIL_SIDE = 1024  # pixels; a gallery file may be untrusted
MAX_PICTURE_COUNT = 2048  # to compare at once
MAX_CANDIDATES = 6  # earlier pictures that one is verified against

# What `find_originals` needs of a thumbnail. A signature of zeros matches nothing.
SIGNATURE_DTYPE = np.dtype(
    [
        ("image", "u1", (COARSE_SIDE, COARSE_SIDE)),
        # The person's body joints and their mirror image, each centred and at unit length.
        ("joints", "<f4", (2, 2 * len(skeleton.BODY))),
        # The body's centre, measured from the thumbnail's centre, and its radius, as fractions of the width and height.
        ("centre", "<f4", 2),
        ("radius", "<f4", 2),
    ]
)
# From the indices [K] of some signatures to their JPEG thumbnails.
ThumbnailLoader = Callable[[np.ndarray], Sequence[bytes]]


def _decode_grey(jpeg: bytes, side: int) -> np.ndarray:
    """Decode `jpeg` as [side, side]. A corrupt one is blank, and so matches nothing."""
    with suppress(OSError, Image.DecompressionBombError):
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        if max(image.size) <= MAX_THUMBNAIL_SIDE:
            image.draft("L", (side, side))
            return np.asarray(image.convert("L").resize((side, side), Image.Resampling.BILINEAR))
    return np.zeros((side, side), np.uint8)


def compute_signatures(images: Sequence[Image.Image], people: Keypoints) -> np.ndarray:
    """Return the signatures [N] of the greyscale thumbnails `images`, in whose pixels `people` are."""
    visible, sizes = people.visible[..., None], np.array([image.size for image in images])
    centroids = (people.xy * visible).sum(1, keepdims=True) / visible.sum(1, keepdims=True).clip(1)
    xy = np.where(visible, people.xy, centroids)
    joints = geometry.body(np.stack([xy, geometry.mirror(xy)], 1))
    signatures = np.zeros(len(images), SIGNATURE_DTYPE)
    size, resampling = (COARSE_SIDE, COARSE_SIDE), Image.Resampling.BILINEAR
    signatures["image"] = [np.asarray(image.resize(size, resampling, reducing_gap=2)) for image in images]
    signatures["joints"] = geometry.unit((joints - joints.mean(2, keepdims=True)).reshape(len(images), 2, -1))
    signatures["centre"] = joints[:, 0].mean(1) / sizes - 0.5
    signatures["radius"] = (np.linalg.norm(joints[:, 0].std(1), axis=1, keepdims=True) + 1) / sizes
    return signatures


_DERIVATIVE = np.gradient(np.eye(COARSE_SIDE, dtype=np.float32), axis=0)
# [2, 24, 12]: maps a row of pixels to the left half of its symmetric and of its antisymmetric part.
_FOLDS = np.stack([np.eye(COARSE_SIDE) + sign * np.eye(COARSE_SIDE)[::-1] for sign in (1, -1)], dtype=np.float32)
_FOLDS = _FOLDS[..., : COARSE_SIDE // 2]


def _describe_edges(images: np.ndarray) -> np.ndarray:
    """Return [2, N, D] for the coarse `images` [N, 24, 24]; see `compute_edge_descriptors`."""
    pixels = images.astype(np.float32)
    gradients = np.stack([_DERIVATIVE @ pixels, pixels @ _DERIVATIVE.T], 1).reshape(-1, COARSE_SIDE)
    # Mirroring negates the horizontal gradient, which exchanges its symmetric and antisymmetric parts.
    parts = (gradients @ _FOLDS).reshape(2, len(images), 2, -1)
    parts[:, :, 1] = parts[::-1, :, 1]
    parts = parts.reshape(2, len(images), -1)
    return parts / (np.sqrt(np.einsum("knd,knd->n", parts, parts))[:, None] + geometry.TINY)


def compute_edge_descriptors(thumbnails: Sequence[bytes]) -> np.ndarray:
    """Return [2, N, D] for the JPEG `thumbnails`: unit-length coarse gradients, split by their symmetry.

    The first part is unchanged by mirroring and the second is negated, so one product gives both correlations.
    """
    return _describe_edges(np.array([_decode_grey(jpeg, COARSE_SIDE) for jpeg in thumbnails]))


def correlate_edges(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compare `compute_edge_descriptors` results: the better correlation [A, B], and whether it is the mirrored one."""
    symmetric, antisymmetric = first @ second.mT
    return symmetric + np.abs(antisymmetric), antisymmetric < 0


def _align_pairs(
    images: np.ndarray, is_mirrored: np.ndarray, warps: np.ndarray, step_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Align the pairs `images` [2, P, S, S] from `warps`, after mirroring the second image where `is_mirrored` [P].

    Return the refined warps, the aligned edges [2, P, D], and their correlations [P], 0 if they overlap too little.
    """
    first, second = images.astype(np.float32)
    second[is_mirrored] = second[is_mirrored, :, ::-1]
    warps = refine_warps(first, second, warps, step_count)
    edges, overlap = compute_aligned_edges(first, second, warps)
    return warps, edges, np.vecdot(edges[0], edges[1]) * (overlap >= MIN_OVERLAP)


def _compute_block_errors(edges: np.ndarray) -> np.ndarray:
    """Return [P]: the largest relative error of a block between the aligned fine `edges` [2, P, D]."""
    block_count = round((edges.shape[2] / 2) ** 0.5) // BLOCK_SIDE
    summation = np.eye(block_count, dtype=np.float32).repeat(BLOCK_SIDE, 1)
    errors, energies = (
        summation @ squares.reshape(len(squares), 2, summation.shape[1], -1).sum(1) @ summation.T
        for squares in (np.square(edges[0] - edges[1]), np.square(edges).sum(0))
    )
    return (errors / (energies + energies.mean((1, 2), keepdims=True) / 2 + geometry.TINY)).max((1, 2))


def _estimate_warps(signatures: np.ndarray, is_mirrored: np.ndarray, keypoints_agree: np.ndarray) -> np.ndarray:
    """Return the initial warps of the pairs `signatures` [2, P]: by the keypoints where they agree, else the identity.

    Each thumbnail is framed on its own detection, so a copy's may be scaled and shifted.
    """
    centres, radii = signatures["centre"].copy(), signatures["radius"]
    centres[1, is_mirrored, 0] *= -1
    warps = np.stack([scales := radii[1] / radii[0], centres[1] - scales * centres[0]], 1)
    warps[~keypoints_agree] = [[1], [0]]
    return warps


def _verify_pairs(
    signatures: np.ndarray,
    pairs: np.ndarray,
    is_mirrored: np.ndarray,
    keypoints_agree: np.ndarray,
    load_thumbnails: ThumbnailLoader,
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each of the `pairs` [2, P] of indices into `signatures` is related, and whether it is a copy."""
    warps = _estimate_warps(signatures[pairs], is_mirrored, keypoints_agree)
    warps, _, correlations = _align_pairs(signatures["image"][pairs], is_mirrored, warps, COARSE_ALIGNMENT_STEPS)
    is_related, is_copy = np.zeros((2, len(warps)), bool)
    remaining = np.flatnonzero(correlations > MIN_COARSE_CORRELATION)
    for start in range(0, len(remaining), FINE_BATCH_SIZE):
        rows = remaining[start : start + FINE_BATCH_SIZE]
        indices, inverse = np.unique(pairs[:, rows], return_inverse=True)
        images = np.array([_decode_grey(jpeg, FINE_SIDE) for jpeg in load_thumbnails(indices)])[inverse]
        _, edges, correlations = _align_pairs(images, is_mirrored[rows], warps[rows], FINE_ALIGNMENT_STEPS)
        is_related[rows] = correlations >= MIN_RELATED_CORRELATION
        # Two exposures from a tripod share the background, and differ only where a limb has moved.
        is_copy[rows] = (correlations > MIN_FINE_CORRELATION) & (_compute_block_errors(edges) < MAX_BLOCK_ERROR)
    return is_related, is_copy


def find_originals(signatures: np.ndarray, load_thumbnails: ThumbnailLoader) -> np.ndarray:
    """Return for each of `signatures` [N] the index [N] of the first one that shows the same picture.

    Time and memory are quadratic in N, so pass `MAX_PICTURE_COUNT` at most.
    """
    originals = np.arange(len(signatures))
    if len(signatures) < 2:
        return originals
    descriptors, joints = _describe_edges(signatures["image"]), signatures["joints"]
    correlations, is_mirrored = correlate_edges(descriptors, descriptors)
    cosines = np.maximum(joints[:, 0] @ joints[:, 0].T, joints[:, 0] @ joints[:, 1].T)
    keypoints_agree = cosines > 1 - MAX_KEYPOINT_DISTANCE**2 / 2
    is_proposed = (correlations > CLOSE_CORRELATION) | (keypoints_agree & (correlations > LOOSE_CORRELATION))
    correlations *= is_proposed & (originals[:, None] > originals)
    # In each round, a picture is verified against the best earlier one that it has not been verified against.
    active = np.flatnonzero(correlations.any(1))
    for _ in range(MAX_CANDIDATES):
        if not len(active):
            break
        pairs = np.stack([active, correlations[active].argmax(1)])
        correlations[*pairs] = 0
        is_active = originals[pairs[0]] == originals[pairs[1]]
        unverified = np.flatnonzero(~is_active)
        for start in range(0, len(unverified), COARSE_BATCH_SIZE):
            rows = unverified[start : start + COARSE_BATCH_SIZE]
            batch = pairs[:, rows]
            is_active[rows], is_copy = _verify_pairs(
                signatures, batch, is_mirrored[*batch], keypoints_agree[*batch], load_thumbnails
            )
            for pair in batch.T[is_copy]:
                first, second = sorted(originals[pair])
                originals[originals == second] = first
        active = active[is_active]
        active = active[correlations[active].any(1)]
    return originals
