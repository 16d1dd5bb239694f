"""Candidates, ranking, scores, filters, text queries and clusters. Arrays in, arrays out."""

from posehub.retrieval.query import ANGLES, Options
from posehub.retrieval.scores import MIN_MATCH_SCORE
from posehub.retrieval.text import MAX_TEXT_LENGTH
from posehub.retrieval.views import VIEWS

__all__ = ["ANGLES", "MAX_TEXT_LENGTH", "MIN_MATCH_SCORE", "VIEWS", "Options"]
