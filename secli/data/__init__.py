"""Corpora, and the mixing of speech with noise."""
