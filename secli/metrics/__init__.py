"""Scores of an estimate of speech. Every function takes one channel at 16 kHz."""


class UnscorableError(Exception):
    """These signals have no such score. The message says why."""
