"""Scores of an estimate of speech. Every function takes one channel at 16 kHz."""

SCORING_RATE = 16_000


class UnscorableError(Exception):
    """These signals have no such score. The message says why."""
