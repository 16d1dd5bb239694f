"""The `blend` matcher, PoseHub's default."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

import posehub
from posehub import skeleton
from posehub.weights import Weights, bundled
from posehub_blend import appearance, gram_embedding, packing, pose_geometry
from posehub_blend.pose_geometry import PoseGeometry
from posehub_blend.ranker import INPUT_NAMES, Ranker

DEFAULT_GEOMETRY_WEIGHT = 0.3
# The geometry's weight in a shortlist vector, where the appearance has 1, as a function of the query's uprightness.
SHORTLIST_UPRIGHTNESS, SHORTLIST_GEOMETRY_WEIGHT = (0.3, 0.55, 0.65), (0.36, 1.8, 4)
# The legs' own geometry, relative to that weight: in a query of the whole body, where the ranker rewards legs that
# agree closely, and in one of the legs, whose appearance alone is a poor guide.
SHORTLIST_LEG_WEIGHTS = 0.5, 4


def split_embeddings(embeddings: np.ndarray) -> tuple[PoseGeometry, np.ndarray]:
    """Split the result of `Blend.embed` [N, C] into the geometry and the appearance embeddings."""
    return PoseGeometry.from_rows(embeddings[:, : pose_geometry.ROW_WIDTH]), embeddings[:, pose_geometry.ROW_WIDTH :]


class Blend(posehub.Matcher):
    """3D geometry and image features, combined by a small learned ranker; geometry alone for bare keypoints."""

    name = "blend"
    version = "3"
    default_weights = bundled("blend")
    invariances = ("shift", "scale")
    feature_detector = "dino"
    shortlist, shortlist_share, byte_vectors = 3072, 0.1, True
    geometry = posehub.Setting(
        DEFAULT_GEOMETRY_WEIGHT, "The weight of the 3D geometry.", low=0, high=4, recompute=False
    )
    features = posehub.Setting(1.0, "The weight of the image features.", low=0, high=4, recompute=False)

    @cached_property
    def projections(self) -> list[appearance.JointGroupProjection]:
        """The appearance projections of each group of joints."""
        return appearance.load_projections(self.weights)

    @cached_property
    def ranker(self) -> Ranker:
        """The ranker of these weights, or the bundled one if they hold only projections."""
        return Ranker.load(self.weights if "ranker" in self.weights.config else Weights.find(bundled("blend")))

    def embed(self, people: posehub.Keypoints, poses: posehub.Poses) -> np.ndarray:
        """Return [N, C]: the `PoseGeometry` rows, then each projection's appearance embedding."""
        people = self.filter_features(people)
        rows = PoseGeometry.from_poses(people, poses).to_rows()
        return np.hstack([rows, *(projection.embed(people) for projection in self.projections)])

    def compute_pair_inputs(self, queries: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the ranker's `INPUT_NAMES` [11, Q, G] for the joints in `weights` [19]; NaN where one is undefined."""
        (query_poses, query_appearance), (poses, gallery_appearance) = map(split_embeddings, (queries, codes))
        inputs = pose_geometry.compare_poses(query_poses, poses, weights)
        inputs |= appearance.compare_appearance(self.projections, query_appearance, gallery_appearance, weights)
        return np.stack([inputs[name] for name in INPUT_NAMES], dtype=np.float32)

    def distances(self, queries: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return [Q, G]: the negative log of the ranker's probability that the poses are the same."""
        inputs = self.compute_pair_inputs(queries, codes, weights)
        return np.logaddexp(0, -self.ranker.predict(inputs, self.geometry / DEFAULT_GEOMETRY_WEIGHT, self.features))

    def probability(self, distances: np.ndarray) -> np.ndarray:
        return np.exp(-distances)

    def vectors(self, codes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray | None:
        poses, embeddings = split_embeddings(codes)
        short_embeddings = appearance.truncate_embeddings(self.projections, embeddings)
        leg_root = gram_embedding.compute_gram_root(poses, gram_embedding.LEG_ROWS)
        if weights is None:
            return packing.pack_gallery([*gram_embedding.encode_gallery(poses), leg_root, *short_embeddings])
        uprightness = poses.compute_uprightness()
        group_weights = appearance.compute_shortlist_weights(self.projections, embeddings, uprightness, weights)
        group_weights = group_weights * self.features
        pose_weight = np.interp(uprightness, SHORTLIST_UPRIGHTNESS, SHORTLIST_GEOMETRY_WEIGHT)[:, None]
        if group_weights.any():
            pose_weight *= self.geometry / DEFAULT_GEOMETRY_WEIGHT
        elif not weights.all():
            return None
        is_whole = bool(weights.all())
        is_legs = not is_whole and bool(weights[skeleton.LEGS].all())
        pose_weights = pose_weight * np.array([is_whole, is_whole, np.dot(SHORTLIST_LEG_WEIGHTS, [is_whole, is_legs])])
        segments = [*gram_embedding.encode_query(poses), leg_root, *short_embeddings]
        return packing.pack_query(segments, np.hstack([pose_weights, group_weights]))


@posehub.hookimpl
def register_matchers(register: Callable[[type[posehub.Matcher]], None]) -> None:
    register(Blend)
