"""Corpora, and the mixing of speech with noise."""

CORPUS_RATE = 16_000
"""Unless another is asked for."""
