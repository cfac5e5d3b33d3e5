"""Short names for files and facts, by which caches and ledgers know their sources."""

import hashlib
import json
import os
import sys


def digest(*facts: object) -> str:
    return hashlib.blake2b(json.dumps(facts).encode(), digest_size=12).hexdigest()


def file_stamp(path: str | os.PathLike[str]) -> tuple[str, int, int, int]:
    """Changes whenever the file is changed or replaced, even by one with its size and date."""
    status = os.stat(path)
    # Windows gives the time of creation there, which a file inherits from the one that it replaces.
    change = status.st_ino if sys.platform == "win32" else status.st_ctime_ns
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, change
