"""Measures of speech quality."""
