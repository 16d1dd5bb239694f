"""Classification of short phrases as pose codes, by the nearest example wording."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from posehub.retrieval.text.codes import PoseCode, expand_alternatives, load_pose_codes, load_unrelated_examples
from posehub.retrieval.text.encoder import embed_phrases, embed_phrases_cached
from posehub.retrieval.text.tokens import Word, tokenize

VOTE_TEMPERATURE = 0.025  # the decrease in cosine that divides the vote of an example by e
# Opposites that the encoder barely separates. A phrase never matches an example that has only the opposite words.
_ANTONYMS = [
    ("up upward upwards high raised raising lifted above overhead", "down downward low lowered lowering below under"),
    ("bent bending flexed folded", "straight straightened extended outstretched stretched"),
    ("together closed", "apart spread wide open"),
    ("forward forwards front ahead", "back backward backwards behind"),
]
_ANTONYM_SETS = [(frozenset(first.split()), frozenset(second.split())) for first, second in _ANTONYMS]


@dataclass(frozen=True)
class PhraseMatch:
    """The `code` of a phrase, or None if it is unrelated to poses, and its cosine with that code's nearest example."""

    code: PoseCode | None
    similarity: float


def _join_singular(words: Sequence[Word]) -> str:
    return " ".join(word.singular for word in words)


def _join_literal(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)


def _get_limb(words: Sequence[Word]) -> str:
    """Return the first limb that `words` name, or an empty string."""
    return next((word.limb for word in words if word.limb), "")


def _compute_polarities(texts: Sequence[str]) -> np.ndarray:
    """Return [len(texts), len(_ANTONYMS)]: 1 or -1 where a text has words of only one side of a pair, else 0."""
    word_sets = [set(text.split()) for text in texts]
    return np.array([[bool(words & a) - bool(words & b) for a, b in _ANTONYM_SETS] for words in word_sets], np.int8)


class PhraseClassifier:
    """The example wordings of all pose codes, and their embeddings."""

    def __init__(self) -> None:
        labelled: list[tuple[str, PoseCode | None]] = [(text, None) for text in load_unrelated_examples()]
        for code in load_pose_codes().values():
            descriptions = [code.description.format(side="left"), code.both_description]
            labelled += [(text, code) for text in expand_alternatives([*code.examples, *descriptions]) if text]
        examples = [([word for clause in tokenize(text) for word in clause.words], code) for text, code in labelled]
        # The number matters in a few wordings: "foot off ground" is a raised leg, and "feet off ground" a jump.
        self._codes_by_literal = {_join_literal(words): code for words, code in examples}
        self._codes_by_singular = {_join_singular(words): code for words, code in examples}
        self._codes: list[PoseCode | None] = [None, *load_pose_codes().values()]
        code_indices = [self._codes.index(code) for code in self._codes_by_singular.values()]
        self._membership = np.eye(len(self._codes), dtype=np.float32)[code_indices]
        limbs_by_singular = {_join_singular(words): _get_limb(words) for words, _ in examples}
        self._limbs = np.array(list(limbs_by_singular.values()))
        self._polarities = _compute_polarities(list(self._codes_by_singular))

    @cached_property
    def _embeddings(self) -> np.ndarray:
        return embed_phrases_cached(list(self._codes_by_singular))

    def find_exact(self, words: Sequence[Word]) -> PhraseMatch | None:
        """Return the match if `words` are one of the examples."""
        for codes, key in (self._codes_by_literal, _join_literal), (self._codes_by_singular, _join_singular):
            if key(words) in codes:
                return PhraseMatch(codes[key(words)], 1.0)
        return None

    def find_nearest(self, phrases: Sequence[Sequence[Word]]) -> list[PhraseMatch]:
        """Match each of `phrases` to a code by the vote of the nearest examples about the same limb."""
        texts = [_join_singular(words) for words in phrases]
        similarities = embed_phrases(texts) @ self._embeddings.T
        similarities[(_compute_polarities(texts)[:, None] * self._polarities < 0).any(-1)] = -1
        # The encoder puts "arm raised" near "leg raised", so the limb is compared separately.
        similarities[np.array([_get_limb(words) for words in phrases])[:, None] != self._limbs] = -1
        best = similarities.max(1, keepdims=True)
        votes = np.exp((similarities - best) / VOTE_TEMPERATURE) @ self._membership
        return [
            PhraseMatch(self._codes[winner], float(row[self._membership[:, winner] > 0].max()))
            for row, winner in zip(similarities, votes.argmax(1))
        ]


@cache
def get_phrase_classifier() -> PhraseClassifier:
    """Return the process's one classifier."""
    return PhraseClassifier()
