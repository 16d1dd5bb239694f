"""Poses in words: parsing a text into conditions on pose codes, scoring people against them, and describing a pose."""

from posehub.retrieval.text.description import describe_pose
from posehub.retrieval.text.editing import find_changes, score_unchanged_parts
from posehub.retrieval.text.parsing import MAX_TEXT_LENGTH, TextQuery, parse_text
from posehub.retrieval.text.scoring import Condition, compute_salience, score_conditions

__all__ = [
    "MAX_TEXT_LENGTH",
    "Condition",
    "TextQuery",
    "compute_salience",
    "describe_pose",
    "find_changes",
    "parse_text",
    "score_conditions",
    "score_unchanged_parts",
]
