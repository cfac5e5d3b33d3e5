"""A file for each architecture. Its `ARCHITECTURES` is all that secli needs to know of it."""
