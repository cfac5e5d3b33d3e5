"""Reading, writing and framing audio."""
