"""The ranker: a one-hidden-layer network from the distances between two people to the logit of their poses' match."""

from dataclasses import dataclass, fields

import numpy as np

from posehub.geometry import sigmoid
from posehub.weights import Weights

GEOMETRY_INPUTS = ("pose", "arm_pose", "leg_pose", "contacts", "hand_contacts", "gaze")
APPEARANCE_INPUTS = ("arm_appearance", "leg_appearance", "body_appearance")
INPUT_NAMES = (*GEOMETRY_INPUTS, *APPEARANCE_INPUTS, "view_angle", "uprightness")
GEOMETRY_ROWS = slice(len(GEOMETRY_INPUTS))
APPEARANCE_ROWS = slice(GEOMETRY_ROWS.stop, GEOMETRY_ROWS.stop + len(APPEARANCE_INPUTS))
# Training pairs rarely lie beyond this many standard deviations, so there the network's inputs are clipped. The logit
# continues linearly in the pose distance, which ranks an identical pose first and a very different one last.
INPUT_LIMIT, EXTRAPOLATION_SLOPE = 2.5, 3.0
# Nor do they show one standing person in several poses from one camera, as a video does, and there the network ignores
# the geometry. These bound that region, in standard deviations; see `compute_same_person_penalty`.
SAME_PERSON_APPEARANCE, MIN_UPRIGHTNESS, NEUTRAL_POSE_DISTANCE = -1.0, 0.4, -1.2
SAME_PERSON_SLOPE = 1.5  # logits per standard deviation of the pose distance


def standardize_inputs(
    inputs: np.ndarray, mean: np.ndarray, std: np.ndarray, geometry_gain: float = 1, appearance_gain: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return the network's inputs [12, N] and the extrapolation term [N], for `inputs` [11, N] with `mean` and `std`.

    An undefined (NaN) input takes the mean of the others of its kind. The gains scale the inputs of their kind. The
    last row is 1 where the pair has an appearance distance and `appearance_gain` is not 0.
    """
    scores = (inputs - mean[:, None]) / std[:, None]
    has_appearance = np.isfinite(scores[APPEARANCE_ROWS]).any(0) & (appearance_gain > 0)
    for rows, gain in ((GEOMETRY_ROWS, geometry_gain), (APPEARANCE_ROWS, appearance_gain)):
        is_defined = np.isfinite(scores[rows])
        defined = np.where(is_defined, scores[rows], 0)
        scores[rows] = np.where(is_defined, defined, defined.sum(0) / is_defined.sum(0).clip(1)) * gain
    clipped = scores.clip(-INPUT_LIMIT, INPUT_LIMIT)
    return np.vstack([clipped, has_appearance], dtype=np.float32), EXTRAPOLATION_SLOPE * (clipped[0] - scores[0])


def compute_same_person_penalty(scores: np.ndarray) -> np.ndarray:
    """Return logits [N] to subtract, linear in the pose distance, for upright look-alikes in `scores` [12, N]."""
    likeness = (SAME_PERSON_APPEARANCE - scores[APPEARANCE_ROWS].mean(0)).clip(0, 1)
    is_upright = scores[INPUT_NAMES.index("uprightness")] > MIN_UPRIGHTNESS
    return SAME_PERSON_SLOPE * likeness * is_upright * (scores[0] - NEUTRAL_POSE_DISTANCE)


@dataclass(frozen=True)
class Ranker:
    """Input `mean` and `std` [11], and the layers: `hidden_weight` [H, 12], `hidden_bias` and `output_weight` [H]."""

    mean: np.ndarray
    std: np.ndarray
    hidden_weight: np.ndarray
    hidden_bias: np.ndarray
    output_weight: np.ndarray
    output_bias: np.ndarray

    @classmethod
    def load(cls, weights: Weights) -> "Ranker":
        """Read the ranker from the `config.json` of `weights`."""
        with weights.fitting():
            return cls(*(np.array(weights.config["ranker"][field.name], np.float32) for field in fields(cls)))

    def to_config(self) -> dict[str, object]:
        """Return the value to store under "ranker" in `config.json`."""
        return {name: array.astype(float).round(4).tolist() for name, array in vars(self).items()}

    def predict(self, inputs: np.ndarray, geometry_gain: float = 1, appearance_gain: float = 1) -> np.ndarray:
        """Return the logits [...] for `inputs` [11, ...]; see `standardize_inputs` for the gains."""
        flat = inputs.reshape(len(inputs), -1)
        scores, extrapolation = standardize_inputs(flat, self.mean, self.std, geometry_gain, appearance_gain)
        hidden = self.hidden_weight @ scores + self.hidden_bias[:, None]
        logits = self.output_weight @ (hidden * sigmoid(hidden)) + self.output_bias + extrapolation
        return (logits - compute_same_person_penalty(scores)).reshape(inputs.shape[1:])
