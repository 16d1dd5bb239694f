"""Splitting English text into content words, with the grammar that a sentence embedding does not preserve.

Sides, quantifiers and negation become attributes of the neighbouring content word, and omitted limbs are restored.
"""

import itertools
import re
import unicodedata
from dataclasses import dataclass, field, replace

_NOUNS_BY_LIMB = {
    "arm": "arm hand elbow wrist forearm palm fist finger thumb",
    "leg": "leg foot knee ankle thigh heel toe shin",
    "head": "head face chin neck eye cheek",
    "torso": "shoulder hip waist chest torso spine",
}
LIMB_BY_NOUN = {noun: limb for limb, nouns in _NOUNS_BY_LIMB.items() for noun in nouns.split()}
_SINGULARS = {f"{noun}s": noun for noun in [*LIMB_BY_NOUN, "side", "pocket"]} | {"feet": "foot"}
_SIDES = {"left": "left", "right": "right", "one": "one", "single": "one", "1": "one", "other": "other"}
_SIDES |= {"another": "other", "opposite": "other", "both": "both", "two": "both", "2": "both", "each": "both"}
_NEGATIONS = frozenset({"not", "no", "without", "never", "neither", "nor", "non", "except", "excluding", "cannot"})
_NEGATED_WORDS = {"uncrossed": "crossed", "unfolded": "folded", "unbent": "bent", "unclasped": "clasped"}
_CONJUNCTIONS = frozenset({"and", "with", "while", "whilst", "but", "or", "then", "as", "plus", "&", "+"})
_STOP_WORD_TEXT = """
    a an the his her their its my your our whose is are am was were be being been has have having had do does who that
    which he she they it i me we you this these those some any either only just very slightly quite really completely
    fully tightly firmly gently lightly loosely casually neatly simply directly naturally proudly politely deeply
    widely closely comfortably please show find want search person people someone somebody anyone figure subject photo
    photos picture pictures image images position posture him them himself herself themselves
"""
_STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())
_PREDICATE_TEXT = """
    raised lowered lifted bent straight extended stretched outstretched spread crossed folded up down out apart
    together wide forward back overhead hanging relaxed clasped high to side sideways behind
"""
# A clause that consists of these words alone continues the preceding limb, as in "legs straight and apart".
_LIMB_PREDICATES = frozenset(_PREDICATE_TEXT.split())
_TOKEN_PATTERN = re.compile(r"[^\W_]+(?:['\u2019][^\W_]+)?|[,.;:!?()/&+\n\u2013\u2014\u3001\uff0c]|\s-\s")


@dataclass(frozen=True)
class Word:
    """A content word in lower case. `start` and `end` delimit it in the text, together with its modifiers.

    side: "left", "right", "one", "other", "both" or None. is_negated: a negation precedes it.
    """

    text: str
    start: int
    end: int
    side: str | None = None
    is_negated: bool = False

    @property
    def singular(self) -> str:
        """The word, in the singular if it is a body part."""
        return _SINGULARS.get(self.text, self.text)

    @property
    def is_plural(self) -> bool:
        """Whether the word is a body part in the plural."""
        return self.text in _SINGULARS

    @property
    def limb(self) -> str | None:
        """The key of `_NOUNS_BY_LIMB` that the word belongs to, if any."""
        return LIMB_BY_NOUN.get(self.singular)


@dataclass
class Clause:
    """The `words` between two separators. `separator` is the preceding conjunction or punctuation mark."""

    separator: str
    words: list[Word] = field(default_factory=list)

    @property
    def subject(self) -> Word | None:
        """The first word that names a body part."""
        return next((word for word in self.words if word.limb), None)


def _split_clauses(text: str) -> list[Clause]:
    """Split `text` at punctuation and conjunctions, and drop stop words."""
    clauses = [Clause("")]
    for match in _TOKEN_PATTERN.finditer(text):
        token = unicodedata.normalize("NFKC", match[0]).casefold().replace("\u2019", "'")
        token = "not" if token.endswith("n't") else token.partition("'")[0]
        if token in _CONJUNCTIONS or not token[0].isalnum():
            clauses.append(Clause(token))
        elif token not in _STOP_WORDS:
            if token == "nor":
                clauses.append(Clause("and"))
            clauses[-1].words.append(Word(token, *match.span()))
    return [clause for clause in clauses if clause.words]


def _attach_modifiers(words: list[Word], previous_subject: Word | None) -> list[Word]:
    """Merge each side and negation in `words` into the next content word. `previous_subject` fills in an ellipsis."""
    content: list[Word] = []
    side, is_negated, start = None, False, None
    for word, following in zip(words, [*words[1:], None]):
        start = word.start if start is None else start
        if word.text in _NEGATIONS:
            is_negated = True
            continue
        if word.text in _SIDES and not (following and following.text in ("angle", "angles")):
            side = side if word.text == "one" and side else _SIDES[word.text]
            if following and (following.limb or following.text in _SIDES or following.singular == "side"):
                continue
            if not content and previous_subject:  # "one arm raised, the other lowered"
                word = replace(word, text=previous_subject.singular)
            elif not following and side in ("left", "right"):  # "leaning to the left"
                word = replace(word, text="side")
            elif not following and side == "other" and (subject := Clause("", content).subject):  # "over the other"
                word = replace(word, text=subject.singular)
            else:
                continue
        is_negated ^= word.text in _NEGATED_WORDS
        content.append(Word(_NEGATED_WORDS.get(word.text, word.text), start, word.end, side, is_negated))
        side, is_negated, start = None, False, None
    return content


def tokenize(text: str) -> list[Clause]:
    """Split `text` into clauses of content words."""
    clauses: list[Clause] = []
    subject = None
    for clause in _split_clauses(text):
        words = _attach_modifiers(clause.words, subject)
        if not words:
            continue
        is_torso_bend = words[0].text in ("bent", "folded") and words[-1].text in (
            "forward",
            "back",
            "down",
            "sideways",
        )
        if subject and not is_torso_bend and all(word.singular in _LIMB_PREDICATES for word in words):
            words.insert(0, replace(subject, start=words[0].start, end=words[0].start, is_negated=False))
        elif subject and len(words) == 1 and words[0].is_negated and words[0].limb == subject.limb:
            # "the left arm raised, but not the right"
            limb = words[0]
            words = [limb if word is subject else Word(word.text, limb.start, limb.end) for word in clauses[-1].words]
        clauses.append(Clause(clause.separator, words))
        subject = clauses[-1].subject
    return clauses


def distribute_predicates(clauses: list[Clause]) -> None:
    """Complete each clause that is only a limb from the next one, in place: "arms and legs spread"."""
    for clause, following in reversed(list(itertools.pairwise(clauses))):
        if len(clause.words) == 1 and clause.subject and following.separator == "and" and following.words[0].limb:
            clause.words += following.words[1:]
