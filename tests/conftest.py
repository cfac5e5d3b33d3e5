import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Test processes run side by side, so each keeps to one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# As pyproject.toml does here, for the processes that tests start. This variable takes no pattern.
_ROOT = Path(__file__).parents[1]
_MODULES = (x.relative_to(_ROOT).with_suffix("").parts for x in _ROOT.glob("secli/**/*.py"))
os.environ["PYTHONWARNINGS"] = ",".join(
    f"error::{category}:{'.'.join(parts)}".removesuffix(".__init__")
    for parts in _MODULES
    for category in ("DeprecationWarning", "FutureWarning")
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECLI_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def secli():
    """Run a command in this process. The result has `exit_code`, `stderr` and `records`."""
    from click.testing import CliRunner

    from secli.cli import main

    def run(*arguments, stdin=None):
        result = CliRunner().invoke(main, map(str, arguments), stdin, catch_exceptions=False)
        lines = result.stdout_bytes.splitlines()
        result.records = [json.loads(line) for line in lines if line.startswith(b'{"')]
        return result

    return run


@pytest.fixture(scope="session")
def spawn():
    """Start a command as a process of its own, for tests of pipes and signals."""

    def start(*arguments, **options):
        return subprocess.Popen([sys.executable, "-m", "secli", *map(str, arguments)], **options)

    return start
