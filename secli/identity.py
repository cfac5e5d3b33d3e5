"""Short names for files and facts, by which caches and ledgers know their sources."""

import hashlib
import json
import os


def digest(*facts: object) -> str:
    return hashlib.blake2b(json.dumps(facts).encode(), digest_size=12).hexdigest()


def file_stamp(path: str | os.PathLike[str]) -> tuple[str, int, int, int]:
    """Changes whenever the file is changed or replaced, even by one with its size and date."""
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
