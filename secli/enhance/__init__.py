"""Running models over audio: streams, files and batches."""
