"""Parsing a text into conditions on pose codes, and into the phrases that were understood and ignored."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from posehub import geometry
from posehub.errors import InputError
from posehub.retrieval.text.codes import PoseCode
from posehub.retrieval.text.phrases import PhraseMatch, get_phrase_classifier
from posehub.retrieval.text.scoring import Condition
from posehub.retrieval.text.tokens import Clause, Word, distribute_predicates, tokenize

MAX_TEXT_LENGTH = 300  # characters
MAX_PHRASE_WORDS = 7
MIN_SIMILARITY = 0.7  # the cosine to the nearest example, below which a phrase is ignored
# A phrase gains (cosine - NEUTRAL_SIMILARITY) for each word and costs PHRASE_COST, which favours long, close phrases.
NEUTRAL_SIMILARITY, PHRASE_COST = 0.45, 0.34
UNRELATED_WEIGHT = 0.6  # of the gain of a phrase that is not about a pose, so that it does not split one that is
# The weight of a condition by its cosine, so that a doubtful phrase cannot veto the certain ones.
WEIGHT_BY_SIMILARITY = (MIN_SIMILARITY, 0.92), (0.6, 1.0)
_PREPOSITIONS = frozenset({"in", "on", "at", "of", "to", "for", "by", "from", "into", "like", "doing"})
_FILLERS = _PREPOSITIONS | {"pose", "poses", "posing", "body", "stance", "view", "own", "there", "seen", "neutral"}


@dataclass(frozen=True)
class TextQuery:
    """A parsed text. `understood` and `ignored` are phrases of the text as typed, in order.

    A person must satisfy all `conditions`, except that one with `is_alternative` may replace the one before it.
    """

    conditions: tuple[Condition, ...]
    understood: tuple[str, ...]
    ignored: tuple[str, ...]


@dataclass(frozen=True)
class _Phrase:
    """Consecutive `words` of a clause, and their match, which is None if no example is near."""

    words: Sequence[Word]
    match: PhraseMatch | None


def _is_example(words: Sequence[Word], code_name: str) -> bool:
    match = get_phrase_classifier().find_exact(words)
    return bool(match and match.code and match.code.name == code_name)


def _merge_fixed_expressions(clauses: list[Clause]) -> list[Clause]:
    """Join clauses whose conjunction is inside a phrase: "on hands and knees", "reaching up with both hands"."""
    merged = clauses[:1]
    for clause in clauses[1:]:
        first_word = clause.words[0]
        is_instrument = clause.separator == "with" and len(clause.words) == 1 and first_word.limb
        is_pair = clause.separator == "and" and first_word.limb and merged[-1].words[-1].limb
        if is_instrument or (is_pair and _is_example([*merged[-1].words[-2:], first_word], "is_on_all_fours")):
            merged[-1] = Clause(merged[-1].separator, merged[-1].words + clause.words)
        else:
            merged.append(clause)
    return merged


def _match_spans(words: Sequence[Word]) -> dict[tuple[int, int], PhraseMatch]:
    """Match every span (start, end) of `words` that is near an example."""
    classifier = get_phrase_classifier()
    if exact := classifier.find_exact(words):
        return {(0, len(words)): exact}
    spans = [span for span in itertools.combinations(range(len(words) + 1), 2) if span[1] - span[0] <= MAX_PHRASE_WORDS]
    matches = {(start, end): match for start, end in spans if (match := classifier.find_exact(words[start:end]))}
    inexact = [(start, end) for start, end in spans if (start, end) not in matches]
    matches |= zip(inexact, classifier.find_nearest([words[start:end] for start, end in inexact]))
    return {span: match for span, match in matches.items() if match.similarity >= MIN_SIMILARITY}


def _segment(words: Sequence[Word]) -> list[_Phrase]:
    """Partition `words` into the phrases with the largest total gain, by dynamic programming."""
    matches = _match_spans(words)
    best: list[tuple[float, list[_Phrase]]] = [(0, [])]
    for end in range(1, len(words) + 1):
        candidates = [(best[-1][0], [*best[-1][1], _Phrase(words[end - 1 : end], None)])]
        for start in range(end):
            if match := matches.get((start, end)):
                gain = (match.similarity - NEUTRAL_SIMILARITY) * (end - start) - PHRASE_COST
                if match.code is None:
                    gain = gain * UNRELATED_WEIGHT if end - start > 1 else geometry.TINY
                candidates.append((best[start][0] + gain, [*best[start][1], _Phrase(words[start:end], match)]))
        best.append(max(candidates, key=lambda candidate: candidate[0]))
    return best[-1][1]


def _resolve_side(code: PoseCode, words: Sequence[Word]) -> str:
    """Return the `Condition.side` of a phrase: that of its subject, or else of any of its `words`."""
    subject = Clause("", list(words)).subject
    stated = next((word.side for word in [subject, *words] if word and word.side), None)
    if code.sides == "direction":
        return stated if stated in ("left", "right") else "any"
    if code.sides is None:
        return "any"
    if subject and subject.is_plural and not subject.side:
        return "both"
    return stated or "any"


def _read_clause(clause: Clause, previous: Condition | None) -> Iterator[tuple[Sequence[Word], Condition | None]]:
    """Yield each phrase of `clause` with its condition, which is None if the phrase is ignored."""
    is_alternative = clause.separator == "or" and previous is not None
    is_negated = is_alternative and previous is not None and previous.is_negated  # "not sitting or kneeling"
    is_alternative &= not is_negated
    for phrase in _segment(clause.words):
        is_negated |= any(word.is_negated for word in phrase.words)
        condition = None
        if phrase.match and (code := phrase.match.code):
            side, first_word = _resolve_side(code, phrase.words), phrase.words[0]
            if code.sides == "limb" and first_word.is_negated and first_word.side == "both":
                side = "one"  # "not both arms raised"
            weight = float(np.interp(phrase.match.similarity, *WEIGHT_BY_SIMILARITY))
            condition = Condition(code, side, is_negated, is_alternative, weight)
            is_alternative = False
        # A negation reaches past words that mean nothing here, as in "not currently sitting".
        is_negated &= phrase.match is None
        yield phrase.words, condition


def _quote(text: str, words: Sequence[Word]) -> str:
    return text[words[0].start : max(word.end for word in words)]


@lru_cache(maxsize=256)
def parse_text(text: str) -> TextQuery:
    """Parse an English description of a pose, such as "kneeling, both arms raised".

    Raises InputError if `text` is blank or longer than `MAX_TEXT_LENGTH`.
    """
    if not text.strip():
        raise InputError('text is empty; describe a pose, such as "kneeling, both arms raised"')
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH}")
    clauses = _merge_fixed_expressions(tokenize(text))
    distribute_predicates(clauses)
    conditions: list[Condition] = []
    understood, ignored = [], []
    for clause in clauses:
        phrases = list(_read_clause(clause, conditions[-1] if conditions else None))
        for is_ignored, group in itertools.groupby(phrases, lambda phrase: phrase[1] is None):
            if is_ignored:
                words = [word for phrase_words, _ in group for word in phrase_words]
                if any(word.text not in _FILLERS for word in words):
                    words = list(itertools.dropwhile(lambda word: word.text in _PREPOSITIONS, words))
                    ignored.append(_quote(text, words))
                continue
            for phrase_words, condition in group:
                conditions += [condition] if condition else []
                has_dangling_preposition = len(phrase_words) > 1 and phrase_words[-1].text in _PREPOSITIONS
                understood.append(_quote(text, phrase_words[:-1] if has_dangling_preposition else phrase_words))
    if not understood and not ignored:
        ignored.append(text.strip())
    return TextQuery(tuple(conditions), tuple(understood), tuple(ignored))
