"""Where compiled models and decoded corpora are kept. Anything in it can be deleted."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("SECLI_CACHE") or user_cache_path("secli"))
